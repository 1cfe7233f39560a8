//! `outlay doctor`: checks the keys, stores and clocks that a server would be given.

use std::{collections::HashMap, os::unix::fs::PermissionsExt};

use anyhow::{Context, Result, ensure};
use outlay_api::time::{Micros, SECOND};
use outlay_counters::Counters;
use outlay_ledger::Store;
use outlay_runtime::Clock;
use serde_json::json;

use super::{DataFolder, options};
use crate::output::Output;

/// Decisions are made again past 30 s. Well before that, something is wrong with time-keeping.
const SKEW_MAX: Micros = 2 * SECOND;

#[derive(clap::Args)]
pub struct Doctor {
    #[command(flatten)]
    data: DataFolder,
    /// Check this PostgreSQL database, not the data folder; it is migrated if it is behind
    #[arg(long, env = "OUTLAY_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    database_url: Option<String>,
    /// Check this Redis
    #[arg(long, env = "OUTLAY_REDIS_URL", hide_env_values = true, value_name = "URL")]
    redis_url: Option<String>,
}

impl Doctor {
    pub async fn run(self, output: Output) -> Result<()> {
        let store = self.data.existing_store(self.database_url.as_deref()).await;
        let mut checks =
            vec![("keys", self.keys(store.as_ref().ok().and_then(Option::as_ref)).await)];
        match store {
            Ok(Some(store)) if self.database_url.is_some() => match store.settings().await {
                Ok(settings) => checks.extend(postgres(&settings.into_iter().collect())),
                Err(error) => checks.push(("database", Err(error))),
            },
            Ok(Some(store)) => store.close().await,
            Ok(None) => {}
            Err(error) => checks.push(("database", Err(error))),
        }
        if self.database_url.is_none() {
            checks.push(("data folder", self.folder()));
        }
        if let Some(url) = &self.redis_url {
            let writing = async {
                holds(
                    Counters::connect(url).await?.is_ready().await,
                    "it refuses writes: it is a replica, or out of memory",
                )
            };
            checks.push(("Redis", writing.await));
        }
        for (name, outcome) in &checks {
            let problem = outcome.as_ref().err().map(|error| format!("{error:#}"));
            let line = problem
                .as_ref()
                .map_or(format!("ok      {name}"), |problem| format!("FAILED  {name}: {problem}"));
            output.either(&json!({ "check": name, "problem": problem }), &[line])?;
        }
        holds(checks.iter().all(|(_, outcome)| outcome.is_ok()), "some checks failed")
    }

    async fn keys(&self, store: Option<&Store>) -> Result<()> {
        let root = self.data.known_root_key()?;
        options::keys(&root)?;
        match store {
            Some(store) => store.check_claim(&root).await,
            None => Ok(()),
        }
    }

    fn folder(&self) -> Result<()> {
        let folder = self.data.path()?;
        for file in std::fs::read_dir(&folder)
            .with_context(|| format!("cannot read {}", folder.display()))?
        {
            let path = file?.path();
            ensure!(
                path.metadata()?.permissions().mode() & 0o077 == 0,
                "other users can read or write {}; chmod it to 600",
                path.display()
            );
        }
        Ok(())
    }
}

fn postgres(settings: &HashMap<String, String>) -> [(&'static str, Result<()>); 5] {
    let is = |name: &str, value: &str| settings.get(name).is_some_and(|setting| setting == value);
    let skew = settings
        .get("time")
        .and_then(|time| time.parse::<Micros>().ok())
        .map(|time| (time - Clock::default().now()).abs());
    [
        ("database", holds(is("transaction_read_only", "off"), "it is read-only")),
        (
            "durability",
            holds(
                is("fsync", "on") && is("full_page_writes", "on"),
                "turn on fsync and full_page_writes, or a crash can lose answered spends",
            ),
        ),
        (
            "replication",
            holds(
                is("standbys", "0") || !is("synchronous_standby_names", ""),
                "no standby is synchronous, so a failover can lose answered spends",
            ),
        ),
        (
            "append-only",
            holds(is("triggers", "2"), "a trigger that guards the entries was dropped or disabled"),
        ),
        (
            "clock",
            holds(
                skew.is_some_and(|skew| skew < SKEW_MAX),
                "this machine's clock and the database's are more than 2 s apart",
            ),
        ),
    ]
}

fn holds(is_sound: bool, problem: &'static str) -> Result<()> {
    is_sound.then_some(()).context(problem)
}
