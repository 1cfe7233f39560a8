//! What a replica keeps of one workspace, and how it confirms a proposal against that.

use std::collections::VecDeque;

use foldhash::HashSet;
use outlay_api::{
    Refusal, Result, SpendId, State, WorkspaceId,
    internal::{
        AppendRequest, AppendResponse, Draft, Findings, ReadTotalsRequest, ReadTotalsResponse,
        Snapshot, Verdict, append_response::Outcome,
    },
    time::Micros,
    v1::{Entry, Step, change::Subject},
};
use outlay_proof::tree::{self, Hash};
use outlay_rules::{
    History, References, Totals,
    entry::{self, Touched},
};
use prost::Message;

use crate::store::{ALLOWANCE_STATE, Head, NewRow};

/// A proposal that is more changes behind than this is simply decided again.
const RECENT_CHANGES_MAX: usize = 256;
/// Loading a workspace replays the entries since its snapshot: this many, or four for each counter.
const SNAPSHOT_ENTRIES_MIN: usize = 2000;

/// A spend and a step's number.
pub type StepKey = (SpendId, i64);

/// What a round has looked up about its spends, and has staged since.
#[derive(Default)]
pub struct Known {
    pub steps: HashSet<StepKey>,
    pub references: References,
}

pub struct Book {
    pub workspace: WorkspaceId,
    pub head: Head,
    pub totals: Totals,
    pub history: History,
    /// The stored entries do not hash to the head. They can be read, and nothing is added to them.
    pub is_damaged: bool,
    /// The time of an entry that this replica saw committed, if the database has since lost it.
    pub witnessed: Micros,
    /// What each change after `recent_since` touched.
    pub recent: VecDeque<(i64, Touched)>,
    pub recent_since: i64,
    /// Entries that a load would have to read again.
    pub unsaved: usize,
}

/// Entries that are counted in a book's totals, and not yet committed.
pub struct Staged {
    pub head: Head,
    pub rows: Vec<NewRow>,
    pub entries: Vec<Entry>,
    pub leaves: Vec<Hash>,
    changes: Vec<(i64, Touched)>,
}

impl Book {
    pub fn new(workspace: WorkspaceId, head: Head, totals: Totals, version: i64) -> Self {
        let history = History::default();
        Self {
            workspace,
            head,
            totals,
            history,
            is_damaged: false,
            witnessed: 0,
            recent: VecDeque::new(),
            recent_since: version,
            unsaved: 0,
        }
    }

    /// Whether the totals are those of the policy in force.
    pub fn is_counted(&self) -> bool {
        self.head.is_under(self.totals.policy())
    }

    pub fn read(&self, request: &ReadTotalsRequest) -> ReadTotalsResponse {
        let counters = request
            .counters
            .iter()
            .map(|counter| self.totals.counter(counter.meter, &counter.subject))
            .collect();
        let waiting = self.history.waiting_in(request.waiting_in());
        ReadTotalsResponse {
            counters,
            waiting,
            time: self.totals.time(),
            version: self.head.version,
        }
    }

    pub fn begin(&self) -> Staged {
        let head = Head { time: self.totals.time(), ..self.head.clone() };
        Staged {
            head,
            rows: Vec::new(),
            entries: Vec::new(),
            leaves: Vec::new(),
            changes: Vec::new(),
        }
    }

    /// Confirms a proposal and stages its entries. The answer holds only if the batch then commits.
    pub fn stage(
        &mut self,
        staged: &mut Staged,
        request: &AppendRequest,
        known: &mut Known,
    ) -> Result<AppendResponse> {
        let time = staged.head.time;
        let mut response =
            AppendResponse { time, version: staged.head.version, ..AppendResponse::default() };
        if self.is_damaged {
            response.set_outcome(Outcome::Refused);
            let cause = format!("the entries of {} do not hash to its head", self.workspace);
            return Ok(AppendResponse { refusal: Some(Refusal::internal(cause)), ..response });
        }
        if self.head.sequence > 0
            && self.head.time < request.witnessed.max(self.witnessed)
            && !request.records_loss
        {
            response.set_outcome(Outcome::Rewound);
            return Ok(response);
        }
        let key = step_key(request)?;
        if key.is_some_and(|key| known.steps.contains(&key)) {
            response.set_outcome(Outcome::Taken);
            return Ok(response);
        }
        if !(request.valid_from..request.valid_until).contains(&time)
            || self.is_stale(staged, request)
        {
            response.set_outcome(Outcome::Stale);
            return Ok(response);
        }
        let spend = first_step(request).map(entry::spend).transpose()?;
        let is_duplicate =
            spend.is_some_and(|spend| known.references.has_another(self.workspace, spend));
        if let Some(readings) = self.totals.contradict(&request.assumptions, is_duplicate) {
            response.set_outcome(Outcome::Stale);
            return Ok(AppendResponse { readings, ..response });
        }
        let mut findings = Findings::default();
        if let Some(step) =
            first_step(request).filter(|_| request.verdict() != Verdict::Unspecified)
        {
            let judgement = self.totals.judge(entry::spend(step)?)?;
            let verdict = if judgement.over.is_some() { Verdict::Over } else { Verdict::Fits };
            if request.verdict() != verdict {
                response.set_outcome(Outcome::Disagreed);
                response.totals = judgement.totals;
                return Ok(response);
            }
            match self.history.examine(&self.totals, &staged.entries, step, judgement)? {
                Ok(found) => findings = found,
                Err(refusal) => {
                    response.set_outcome(Outcome::Refused);
                    return Ok(AppendResponse { refusal: Some(refusal), ..response });
                }
            }
        }

        if !request.dry_run {
            for draft in &request.drafts {
                self.add(staged, draft, key, &findings, &mut known.references)?;
            }
            known.steps.extend(key);
        }
        response.findings = Some(findings);
        response.set_outcome(Outcome::Confirmed);
        response.version = staged.head.version;
        Ok(response)
    }

    pub fn commit(&mut self, staged: Staged) -> Result<()> {
        if !staged.entries.is_empty() {
            self.head = staged.head;
            self.unsaved += staged.entries.len();
            staged
                .changes
                .into_iter()
                .for_each(|(sequence, touched)| self.remember(sequence, touched));
        }
        let mut steps =
            staged.entries.iter().filter_map(|entry| Some((entry::step(entry)?, entry.sequence)));
        steps.try_for_each(|(step, sequence)| self.history.add(step, sequence, self.head.time))
    }

    pub fn abandon(&mut self, staged: &Staged) -> Result<()> {
        staged
            .entries
            .iter()
            .filter_map(entry::step)
            .try_for_each(|step| self.totals.take_back(step))
    }

    pub fn remember(&mut self, sequence: i64, touched: Touched) {
        self.recent.push_back((sequence, touched));
        if self.recent.len() > RECENT_CHANGES_MAX
            && let Some((forgotten, _)) = self.recent.pop_front()
        {
            self.recent_since = self.recent_since.max(forgotten);
        }
    }

    /// A snapshot to write, once writing one is cheaper than replaying what it would save.
    pub fn take_snapshot(&mut self) -> Option<Snapshot> {
        let size = self.totals.counters() + self.history.size();
        if self.is_damaged || self.unsaved < SNAPSHOT_ENTRIES_MIN.max(4 * size) {
            return None;
        }
        self.unsaved = 0;
        let (sequence, hash) = (self.head.sequence, self.head.hash.clone().into());
        Some(self.history.save_into(Snapshot { sequence, hash, ..self.totals.snapshot() }))
    }

    fn is_stale(&self, staged: &Staged, request: &AppendRequest) -> bool {
        let changes = self.recent.iter().chain(&staged.changes).rev();
        let mut unseen = changes.take_while(|(sequence, _)| *sequence > request.version);
        let drafts = || request.drafts.iter().filter_map(|draft| draft.entry.as_ref());
        !(self.recent_since..=self.head.version).contains(&request.version)
            || unseen.any(|(_, touched)| drafts().any(|draft| touched.was_read_for(draft)))
    }

    fn add(
        &mut self,
        staged: &mut Staged,
        draft: &Draft,
        key: Option<StepKey>,
        findings: &Findings,
        references: &mut References,
    ) -> Result<()> {
        let head = &mut staged.head;
        head.sequence += 1;
        let mut entry = Entry {
            workspace_id: self.workspace.to_string(),
            sequence: head.sequence,
            previous_hash: std::mem::take(&mut head.hash).into(),
            details_digest: entry::details_digest(&draft.details).into(),
            ..draft.entry.clone().unwrap_or_default()
        };
        entry::stamp(&mut entry, head.time, findings);
        let mut row = NewRow {
            sequence: head.sequence,
            step: None,
            state: None,
            due: None,
            spend: None,
            reference: None,
            attempt: entry::attempt_made(&entry),
            entry: entry.encode_to_vec(),
            details: draft.details.clone(),
            ticket: None,
            erases: entry::erased(&entry).into(),
            is_webhook: matches!(entry::subject(&entry), Some(Subject::Webhook(_))),
        };
        head.hash = staged.leaves.push_mut(tree::leaf(&row.entry)).0.into();

        if let Some(change) = entry::change(&entry) {
            head.version = head.sequence;
            if matches!(change.subject, Some(Subject::Policy(_))) {
                head.policy_version = head.sequence;
            } else if entry::is_allowance(&entry) {
                (head.allowance, row.state) = (head.sequence, Some(ALLOWANCE_STATE));
            }
            staged.changes.push((head.sequence, Touched::by(&entry)));
        } else if let Some(step) = entry::step(&entry) {
            let spend = entry::spend(step)?;
            (row.spend, row.step) = key.map(|(spend, number)| (spend.0, number)).unzip();
            (row.state, row.due) = (Some(spend.state.into()), entry::due(spend));
            // A request that the findings turned into a denial must not keep its ticket.
            let keeps_ticket = !draft.ticket.is_empty() && spend.state() != State::Denied;
            row.ticket = keeps_ticket.then(|| draft.ticket.clone());
            row.reference = References::key(self.workspace, spend)
                .inspect(|&key| references.set(key, &spend.id, spend.state()));
            self.totals.add(step)?;
        }
        staged.entries.push(entry);
        staged.rows.push(row);
        Ok(())
    }
}

pub fn step_key(request: &AppendRequest) -> Result<Option<StepKey>> {
    let Some(step) = first_step(request) else { return Ok(None) };
    Ok(Some((entry::spend(step)?.id.parse()?, step.number.into())))
}

/// Refuses a proposal that this release could not stage whole, before it can spoil a batch.
pub fn check_form(request: &AppendRequest) -> Result<()> {
    for (index, draft) in request.drafts.iter().enumerate() {
        let known = draft
            .entry
            .as_ref()
            .filter(|entry| entry.format <= entry::FORMAT && entry.fact.is_some());
        if known.is_none_or(|entry| index > 0 && entry::step(entry).is_some()) {
            return Err(Refusal::internal("a draft is malformed, or of a newer format"));
        }
    }
    step_key(request).map(drop)
}

pub fn first_step(request: &AppendRequest) -> Option<&Step> {
    entry::step(request.drafts.first()?.entry.as_ref()?)
}
