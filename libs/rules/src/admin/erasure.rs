//! Erasing the details that sit beside entries. The entries stay, and the erasure is one more.

use outlay_api::{
    Reason, Refusal, Result, State,
    internal::{Row, Rows},
    v1::{
        Details, EraseDetailsResponse, Erasure, Member,
        change::{Action, Subject},
    },
};

use super::Edit;
use crate::{Caller, Config, Draft, entry, text};

pub const SPENDS_MAX: usize = 100;

/// The member whose details are to go, if they may.
pub fn former_member(config: &Config, email: &str) -> Result<Member> {
    let id = config.member_filter(&text::email("email", email)?)?;
    let member = config.members.get(&id).map(|record| record.member.clone()).unwrap_or_default();
    let policies = [&config.policy_record, &config.proposed_policy, &config.shadow_policy];
    let cure = if !member.removed {
        "is a member. Remove them first"
    } else if policies.into_iter().flatten().any(|policy| mentions(&policy.source, &member)) {
        "is named in the policy in force, proposed or in shadow mode. Replace that first"
    } else {
        return Ok(member);
    };
    Err(Refusal::new(Reason::WrongState, format!("{} {cure}.", member.email)))
}

/// The sequence of a row whose details are this member's address or note, or mention the address.
pub fn personal(member: &Member, row: &Row) -> Result<Option<i64>> {
    let (entry, details) = entry::open(row)?;
    let Details { arguments, preview, memo, policy_source, symptom, cause, fix, .. } = &details;
    let is_theirs = match entry::subject(&entry) {
        None => entry.actor.as_ref().is_some_and(|actor| actor.member_id == member.id),
        Some(Subject::Member(subject)) => subject.id == member.id,
        Some(_) => [arguments, preview, memo, policy_source, symptom, cause, fix]
            .iter()
            .any(|text| mentions(text, member)),
    };
    Ok((is_theirs && !row.details.is_empty()).then_some(entry.sequence))
}

/// `sequences` are all that are [`personal`].
pub fn of_member(
    config: &Config,
    caller: &Caller,
    email: &str,
    sequences: &[i64],
) -> Result<Edit<EraseDetailsResponse>> {
    let member_id = former_member(config, email)?.id;
    Ok(edit(
        caller,
        Erasure { member_id, sequences: sequences.into(), ..Erasure::default() },
        Vec::new(),
    ))
}

/// A spend that may still be paid needs its arguments, and is left.
pub fn of_spends(
    config: &Config,
    caller: &Caller,
    spends: &[Rows],
) -> Result<Edit<EraseDetailsResponse>> {
    let (mut erasure, mut open) = (Erasure::default(), Vec::new());
    let is_whole = |sequence: &i64| {
        config.erasures.iter().all(|(_, erased)| erased.binary_search(sequence).is_err())
    };
    let mut seen = foldhash::HashSet::default();
    for Rows { rows } in spends {
        let Some(last) = rows.last() else { continue };
        let spend = entry::into_step(entry::decode(&last.entry)?)?.spend.unwrap_or_default();
        if !seen.insert(spend.id.clone()) {
            continue;
        } else if entry::due(&spend).is_some() || spend.state() == State::Redeemed {
            open.push(spend.id);
            continue;
        }
        let before = erasure.sequences.len();
        for row in rows.iter().filter(|row| !row.details.is_empty()) {
            erasure.sequences.push(entry::decode(&row.entry)?.sequence);
        }
        erasure.sequences.extend(
            config
                .incidents
                .get(&spend.id)
                .into_iter()
                .flat_map(|record| record.reports.iter().copied())
                .filter(is_whole),
        );
        erasure.spend_ids.extend((erasure.sequences.len() > before).then_some(spend.id));
    }
    Ok(edit(caller, erasure, open))
}

fn edit(
    caller: &Caller,
    mut erasure: Erasure,
    open_spend_ids: Vec<String>,
) -> Edit<EraseDetailsResponse> {
    erasure.sequences.sort_unstable();
    erasure.sequences.dedup();
    let draft = Draft::change(caller.actor(), Action::Created, Subject::Erasure(erasure.clone()));
    let drafts = if erasure.sequences.is_empty() { Vec::new() } else { vec![draft] };
    Edit {
        drafts,
        answer: EraseDetailsResponse {
            erasure: Some(erasure),
            open_spend_ids,
            next_page_token: String::new(),
        },
    }
}

/// Whether the whole address is in a text. `ana@example.com` is not in `diana@example.com`, nor in
/// `maria.ana@example.com`.
fn mentions(text: &str, member: &Member) -> bool {
    let text = text.to_lowercase();
    let goes_on = |letter: char| letter.is_alphanumeric() || "_-+".contains(letter);
    text.match_indices(&member.email).any(|(start, email)| {
        let (before, after) = (&text[..start], &text[start + email.len()..]);
        // These marks are part of an address only between its letters.
        let before = before.strip_suffix(['.', '\'']).unwrap_or(before);
        let after = after.strip_prefix('.').unwrap_or(after);
        !before.ends_with(goes_on) && !after.starts_with(goes_on)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_address_that_holds_a_members_is_no_mention_of_them() {
        let member = Member { email: "neil@example.com".into(), ..Member::default() };
        for text in ["Ask Neil@example.com.", "name: 'neil@example.com'", "so...neil@example.com"] {
            assert!(mentions(text, &member), "{text}");
        }
        for text in [
            "oneil@example.com",
            "sam.neil@example.com",
            "o'neil@example.com",
            "neil@example.com.au",
        ] {
            assert!(!mentions(text, &member), "{text}");
        }
    }
}
