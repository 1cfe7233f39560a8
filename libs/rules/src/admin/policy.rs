//! Applying, proposing and showing the policy.

use std::time::Duration;

use outlay_api::{
    Reason, Refusal, Result,
    internal::Row,
    time::{self, DAY, Micros, SECOND},
    v1::{
        self, ApplyPolicyRequest, CheckPolicyRequest, CheckPolicyResponse, ConfirmPolicyRequest,
        FormerCalendar, GetPolicyRequest, ListPolicyVersionsRequest, ListPolicyVersionsResponse,
        PolicyVersion, Role, ShadowPolicyRequest,
        change::{Action, Subject},
        entry::Fact,
        get_policy_request::Which,
    },
};
use similar::TextDiff;

use super::{Edit, misspellings::misspellings};
use crate::{
    Caller, Config, Draft,
    config::PolicyRecord,
    entry, page,
    policy::{Policy, file, loosening},
    yaml,
};

/// Each spend visits every meter, so their number bounds the cost of a decision. That of grants is
/// one more.
const METERS_MAX: usize = 200;
const WINDOW_MAX: Micros = 367 * DAY;

/// Reads a file as this workspace would apply it.
pub fn read(config: &Config, source: &str) -> Result<v1::Policy> {
    let units: Vec<_> = config.policy.operators_units().cloned().collect();
    let terms = file::parse(source, &units, &|email| config.emails.get(email).cloned())?;
    if bare(&terms)?.meters.len() > METERS_MAX + 1 {
        return Err(Refusal::invalid(
            "policy",
            format!("it has over {METERS_MAX} combinations of scope, window, unit and tools"),
        ));
    }
    Ok(terms)
}

pub fn check(
    config: &Config,
    request: &CheckPolicyRequest,
    now: Micros,
) -> Result<CheckPolicyResponse> {
    let terms = read(config, &request.source)?;
    let document: Option<serde_json::Value> = yaml::read(&request.source)?;
    Ok(CheckPolicyResponse {
        document: document.map_or("{}".into(), |document| document.to_string()),
        diff: diff(
            config.policy_record.as_ref().map_or("", |record| &record.source),
            &request.source,
            ["in force", "draft"],
        ),
        loosens: loosening::loosens(&bare(&config.policy.terms)?, &bare(&terms)?, now)?,
        warnings: misspellings(config, &terms),
        policy: Some(terms),
    })
}

/// A unified diff of two files, under their names.
pub fn diff(old: &str, new: &str, [old_name, new_name]: [&str; 2]) -> String {
    // Past the deadline the diff is still right, and only less tight.
    let lines = TextDiff::configure().timeout(Duration::from_millis(200)).diff_lines(old, new);
    lines.unified_diff().missing_newline_hint(false).header(old_name, new_name).to_string()
}

/// If it writes an entry, the answer's version is 0: it is that entry's sequence, not yet known.
pub fn apply(
    config: &Config,
    caller: &Caller,
    request: &ApplyPolicyRequest,
    now: Micros,
) -> Result<Edit<PolicyVersion>> {
    let in_force = &config.policy;
    if request.base_version.is_some_and(|base| base != in_force.version) {
        let message =
            format!("Version {} of the policy is in force. Start from it.", in_force.version);
        return Err(Refusal::new(Reason::StaleVersion, message));
    }
    let terms = read(config, &request.source)?;
    if let Some(record) =
        config.policy_record.as_ref().filter(|record| record.source == request.source)
    {
        return Ok(Edit::unchanged(shown(config, record, Vec::new())));
    }
    check_role(config, caller, &terms)?;
    let author = caller.actor().member_id;
    let record = PolicyRecord {
        terms,
        source: request.source.clone(),
        author,
        time: now,
        ..PolicyRecord::default()
    };
    match loosens(config, &record.terms, now)? {
        ways if ways.is_empty() => Ok(put_in_force(config, caller, record, now)),
        ways => Ok(edit(config, caller, Action::Created, Subject::ProposedPolicy, record, ways)),
    }
}

/// A proposal lasts until the policy changes, so it is always one on the version in force.
pub fn confirm(
    config: &Config,
    caller: &Caller,
    request: &ConfirmPolicyRequest,
    now: Micros,
) -> Result<Edit<PolicyVersion>> {
    let proposed = config
        .proposed_policy
        .as_ref()
        .filter(|record| record.version == request.version)
        .ok_or_else(|| {
            Refusal::new(
                Reason::StaleVersion,
                "That is not the proposal that waits. Read the one that does, if any.",
            )
        })?;
    let was_here =
        |id: &str| config.member(id).filter(|record| record.admission < proposed.version);
    let confirmer = caller.actor().member_id;
    let not_allowed = |message| Refusal::new(Reason::NotAllowed, message);
    if confirmer == proposed.author || was_here(&confirmer).is_none() {
        return Err(not_allowed(
            "Someone other than its author must confirm it, who was a member when it was proposed.",
        ));
    }
    let author = was_here(&proposed.author)
        .map(|record| Caller::member(&record.member.id, record.member.role()));
    let author = author.filter(|author| author.is_at_least(Role::Admin));
    check_role(
        config,
        &author.ok_or_else(|| not_allowed("Its author is no longer an admin. Apply it afresh."))?,
        &proposed.terms,
    )?;
    Ok(put_in_force(
        config,
        caller,
        PolicyRecord { version: 0, confirmer, time: now, ..proposed.clone() },
        now,
    ))
}

pub fn shadow(
    config: &Config,
    caller: &Caller,
    request: &ShadowPolicyRequest,
    now: Micros,
) -> Result<Edit<PolicyVersion>> {
    if request.source.is_empty() {
        let stopped =
            config.shadow_policy.clone().ok_or_else(|| missing("No draft is in shadow mode."))?;
        return Ok(edit(
            config,
            caller,
            Action::Removed,
            Subject::ShadowPolicy,
            stopped,
            Vec::new(),
        ));
    }
    let terms = read(config, &request.source)?;
    let source = request.source.clone();
    let author = caller.actor().member_id;
    let record = PolicyRecord { terms, source, author, time: now, ..PolicyRecord::default() };
    Ok(edit(config, caller, Action::Created, Subject::ShadowPolicy, record, Vec::new()))
}

/// An earlier version is read from its entry, which is `row`.
pub fn show(
    config: &Config,
    request: &GetPolicyRequest,
    row: Option<&Row>,
    now: Micros,
) -> Result<PolicyVersion> {
    let earlier = row
        .map(entry::open)
        .transpose()?
        .and_then(|(entry, details)| PolicyRecord::of(&entry, details));
    let (record, lack) = match request.which {
        None => (
            config.policy_record.as_ref(),
            "The workspace has no policy, so it denies everything. Apply one.",
        ),
        Some(Which::Proposed(_)) => {
            (config.proposed_policy.as_ref(), "No policy waits for a second person.")
        }
        Some(Which::Shadow(_)) => (config.shadow_policy.as_ref(), "No draft is in shadow mode."),
        Some(Which::Version(version)) => {
            let was_in_force = config.policy_version(version).is_some();
            (
                earlier.as_ref().filter(|_| was_in_force),
                "No such version was in force. List the versions.",
            )
        }
    };
    let record = record.ok_or_else(|| missing(lack))?;
    let ways = if matches!(request.which, Some(Which::Proposed(_))) {
        loosens(config, &record.terms, now)?
    } else {
        Vec::new()
    };
    Ok(shown(config, record, ways))
}

pub fn versions(
    config: &Config,
    request: &ListPolicyVersionsRequest,
) -> Result<ListPolicyVersionsResponse> {
    let first = page::position(&request.page_token)?.unwrap_or(0);
    let size = page::size(request.page_size)?;
    let mut records = config.policy_versions.iter().filter(|record| record.version >= first);
    let versions = records
        .by_ref()
        .take(size)
        .map(|record| PolicyVersion { policy: None, ..shown(config, record, Vec::new()) })
        .collect();
    Ok(ListPolicyVersionsResponse {
        versions,
        next_page_token: records
            .next()
            .map(|record| page::token(record.version))
            .unwrap_or_default(),
    })
}

fn put_in_force(
    config: &Config,
    caller: &Caller,
    mut record: PolicyRecord,
    now: Micros,
) -> Edit<PolicyVersion> {
    // Without these, moving to a zone where it is already tomorrow would refill every cap.
    let old = &config.policy.terms;
    let left =
        FormerCalendar { calendar: old.calendar.clone(), change_time: Some(time::timestamp(now)) };
    let binds = |former: &FormerCalendar| {
        former.calendar.is_some()
            && former.calendar != record.terms.calendar
            && former.change_time.map_or(0, time::micros) + WINDOW_MAX > now
    };
    record.terms.former_calendars =
        old.former_calendars.iter().cloned().chain([left]).filter(binds).collect();
    let action = if config.policy.version == 0 { Action::Created } else { Action::Updated };
    edit(config, caller, action, Subject::Policy, record, Vec::new())
}

fn edit(
    config: &Config,
    caller: &Caller,
    action: Action,
    subject: fn(v1::Policy) -> Subject,
    record: PolicyRecord,
    loosens: Vec<String>,
) -> Edit<PolicyVersion> {
    let answer = shown(config, &record, loosens);
    let mut draft = Draft::change(caller.actor(), action, subject(record.terms));
    draft.details.policy_source = record.source;
    if let Some(Fact::Change(change)) =
        draft.entry.fact.as_mut().filter(|_| !record.confirmer.is_empty())
    {
        change.author_id = record.author;
    }
    Edit::new(draft, answer)
}

fn shown(config: &Config, record: &PolicyRecord, loosens: Vec<String>) -> PolicyVersion {
    PolicyVersion {
        version: record.version,
        source: record.source.clone(),
        policy: Some(record.terms.clone()),
        author: config.email(&record.author),
        confirmer: config.email(&record.confirmer),
        warnings: misspellings(config, &record.terms),
        create_time: Some(time::timestamp(record.time)),
        loosens,
    }
}

/// An admin sets the budgets. Who must look at a spend, and at a change, is for an owner.
fn check_role(config: &Config, caller: &Caller, terms: &v1::Policy) -> Result<()> {
    let owners_part = |terms: &v1::Policy| {
        let v1::Policy {
            review_rules,
            conditions,
            open_cards_per_agent,
            ask_again_after_seconds,
            loosening_needs_second_person,
            ..
        } = terms.clone();
        (
            review_rules,
            conditions,
            open_cards_per_agent,
            ask_again_after_seconds,
            loosening_needs_second_person,
        )
    };
    let unset = (
        Vec::new(),
        Vec::new(),
        file::OPEN_CARDS_DEFAULT.into(),
        file::ASK_AGAIN_AFTER_DEFAULT / SECOND,
        false,
    );
    let before = if config.policy.version == 0 { unset } else { owners_part(&config.policy.terms) };
    if owners_part(terms) == before || caller.is_at_least(Role::Owner) {
        return Ok(());
    }
    let fields = "`review`, `conditions`, `open_cards_per_agent`, `ask_again_after` or `loosening_needs_second_person`";
    Err(Refusal::new(Reason::NotAllowed, format!("Only an owner may change {fields}.")))
}

/// Why these terms need a second person, if they do.
fn loosens(config: &Config, terms: &v1::Policy, now: Micros) -> Result<Vec<String>> {
    if !config.policy.terms.loosening_needs_second_person {
        return Ok(Vec::new());
    }
    loosening::loosens(&bare(&config.policy.terms)?, &bare(terms)?, now)
}

fn bare(terms: &v1::Policy) -> Result<Policy> {
    Policy::compile(
        0,
        v1::Policy { former_calendars: Vec::new(), ..terms.clone() },
        Default::default(),
    )
}

fn missing(message: &str) -> Refusal {
    Refusal::new(Reason::NotFound, message)
}
