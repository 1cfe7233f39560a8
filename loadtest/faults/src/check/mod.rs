//! Judges what the clients saw against the ledger, as the public API gives it.
//!
//! It shares no rule or sum with the server.

mod answers;
mod caps;
mod ledger;

use std::{collections::BTreeMap, path::Path, pin::pin, time::Duration};

use anyhow::{Result, ensure};
use futures_util::TryStreamExt;
use ledger::Ledger;
use outlay_api::v1::ListEntriesRequest;
use outlay_testbed::Outlay;

use crate::{
    schedule::Injected,
    workload::{Tenant, Workload},
};

const RECOVERY_MAX: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Violation {
    CapPassed,
    /// The ledger lacks something that a client was told, or has it otherwise.
    AnswerLost,
    /// A key named two spends, a step was taken twice, or two attempts were let pay.
    PaidTwice,
    AuthorizedAfterBlock,
    DeniedWithRoom,
    SlowRecovery,
    /// It cannot be read, is out of order, or fails `outlay ledger verify`.
    LedgerUnsound,
    UnexplainedRefusal,
}

#[derive(Default)]
pub struct Violations(pub BTreeMap<Violation, Vec<String>>);

/// What the ledgers hold, to show that there was something to judge.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub entries: u64,
    pub authorized: u64,
    pub denied: u64,
    pub settled: u64,
    pub blocks: u64,
    pub window_edges: u64,
}

#[derive(Default)]
pub struct Verdict {
    pub violations: Violations,
    pub tally: Tally,
}

impl Violations {
    fn add(&mut self, violation: Violation, case: String) {
        self.0.entry(violation).or_default().push(case);
    }
}

pub async fn judge(workload: &Workload, injected: &[Injected], binary: &Path) -> Verdict {
    let mut verdict = Verdict::default();
    for (index, Injected { kind, recovery }) in injected.iter().enumerate() {
        if *recovery > RECOVERY_MAX {
            let case = format!("{recovery:.1?} after fault {}, {kind}", index + 1);
            verdict.violations.add(Violation::SlowRecovery, case);
        }
    }
    for tenant in workload.tenants.iter() {
        let (judged, verified) =
            tokio::join!(judge_one(tenant, &mut verdict), verify(tenant, binary));
        for error in [judged, verified].into_iter().filter_map(Result::err) {
            verdict.violations.add(Violation::LedgerUnsound, format!("{}: {error:#}", tenant.id));
        }
    }
    verdict
}

async fn judge_one(tenant: &Tenant, verdict: &mut Verdict) -> Result<()> {
    let mut ledger = Ledger::default();
    let mut records = pin!(tenant.owner[0].list(ListEntriesRequest::default()));
    while let Some(record) = records.try_next().await? {
        ledger.replay(record, verdict)?;
    }
    answers::compare(&tenant.history.lock(), &ledger, &mut verdict.violations);
    Ok(())
}

/// The verifier that users get.
async fn verify(tenant: &Tenant, binary: &Path) -> Result<()> {
    let mut command = Outlay::command(binary);
    command.env("OUTLAY_URL", &tenant.urls[0]).env("OUTLAY_TOKEN", &tenant.owner_token);
    let ran = tokio::process::Command::from(command).args(["ledger", "verify"]).output().await?;
    ensure!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr).trim());
    Ok(())
}
