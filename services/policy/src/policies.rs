//! Applying, confirming and showing policies.

use std::sync::Arc;

use outlay_api::{
    Result,
    internal::ScanEntriesRequest,
    time::{self, Micros},
    v1::{get_policy_request::Which, *},
};
use outlay_rules::{
    Caller, Config,
    admin::{Edit, policy},
    entry,
    rehearsal::Retrial,
};
use outlay_runtime::{Context, Router};
use tokio::time::{Duration, Instant};

use crate::{Author, workspace::admit};

/// After this long, an incident whose caps have not been counted in full is said to be a "may".
const RETRIALS_DEADLINE: Duration = Duration::from_secs(3);

/// Serves a method with a rule that writes a policy.
macro_rules! write_policy {
    ($request:ty, $rule:expr) => {
        |author: Arc<Author>, call: Context, request: $request| async move {
            write(&author, &call, |config, caller, now| $rule(config, caller, &request, now)).await
        }
    };
}

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(write_policy!(ApplyPolicyRequest, policy::apply))
        .on(write_policy!(ConfirmPolicyRequest, policy::confirm))
        .on(write_policy!(ShadowPolicyRequest, policy::shadow))
        .on(show)
}

async fn write(
    author: &Arc<Author>,
    call: &Context,
    rule: impl Fn(&Config, &Caller, Micros) -> Result<Edit<PolicyVersion>>,
) -> Result<PolicyVersion> {
    let admitted = |config: &Config, now| rule(config, &admit(config, call, now)?, now);
    let (mut answer, written) = author.commit(call.workspace, admitted).await?;
    if let Some(written) = written {
        (answer.version, answer.create_time) =
            (written.sequence, Some(time::timestamp(written.time)));
    }
    if author.workspace(call.workspace).config.read().policy.version == answer.version {
        // It is in force, so a failure here must not read as a refusal.
        let unchecked = |refusal: Refusal| {
            vec![format!("Fixed incidents were not checked: {}", refusal.message)]
        };
        answer.warnings.extend(retry_incidents(author, call).await.unwrap_or_else(unchecked));
    }
    Ok(answer)
}

async fn retry_incidents(author: &Author, call: &Context) -> Result<Vec<String>> {
    let workspace = author.workspace(call.workspace);
    let deadline = Instant::now() + RETRIALS_DEADLINE;
    let mut warnings = Vec::new();
    let retrials = Retrial::of_fixed_incidents(&workspace.config.read())?;
    for mut retrial in retrials {
        let mut after = 0;
        while let Some(since) = retrial.needs_entries_since().filter(|_| Instant::now() < deadline)
        {
            let filter = Some(EntryFilter {
                since_time: Some(time::timestamp(since)),
                ..Default::default()
            });
            let scan =
                ScanEntriesRequest { filter, after, limit: 1000, bare: true, ..Default::default() };
            let scanned = author.parts.ledger.call(call.workspace, &scan).await?;
            scanned.rows.iter().try_for_each(|row| retrial.read(&entry::decode(&row.entry)?))?;
            after = scanned.reached;
            if !scanned.more {
                break;
            }
        }
        warnings.extend(retrial.warning(&workspace.config.read())?);
    }
    Ok(warnings)
}

async fn show(
    author: Arc<Author>,
    call: Context,
    request: GetPolicyRequest,
) -> Result<PolicyVersion> {
    let mut row = None;
    if let Some(Which::Version(version)) = request.which {
        author.admit(&call).await?;
        row = author.entries(call.workspace, &[version]).await?.pop();
    }
    author
        .read(&call, |config, _| {
            policy::show(config, &request, row.as_ref(), author.parts.clock.now())
        })
        .await
}
