//! Whole lives of spends. Every call counts as a decision, and a whole life is timed.

use std::sync::{Arc, atomic::Ordering::Relaxed};

use anyhow::{Result, ensure};
use futures_util::FutureExt;
use outlay_api::{State, v1::*};
use outlay_client::{Client, ExecutorClient, money};

use super::in_turns;
use crate::{
    bench::{Bench, IN_FLIGHT, costed},
    drive::{Caller, Run, drive},
    outlay::{POLICY, Tenants, request},
    workload::{Ask, TOOL, Workload},
};

#[derive(Clone)]
struct Life {
    tenants: Arc<Tenants>,
    executors: Arc<[Client]>,
}

pub async fn run(bench: &Bench) -> Result<()> {
    let (tenants, mut executors) = (
        Tenants::set_up(&bench.deployment, Workload::Spread, bench.load.agents).await?,
        Vec::new(),
    );
    for owner in &tenants.owners {
        owner.call(policy()).await?;
        executors.push(
            owner.with_credential(
                &owner
                    .call(CreateExecutorRequest { name: "bank".into(), tools: vec![TOOL.into()] })
                    .await?
                    .key,
            )?,
        );
    }
    let life = Life { tenants: Arc::clone(&tenants), executors: executors.into() };
    in_turns(
        "mixed",
        bench.rounds,
        Run::per_second,
        [("Outlay", &|| {
            costed(Vec::new(), drive(vec![life.clone(); IN_FLIGHT], bench.load)).boxed_local()
        })],
    )
    .await?;
    tenants.check_ledgers().await
}

fn policy() -> ApplyPolicyRequest {
    ApplyPolicyRequest {
        source: format!("{POLICY}review: [{{ above: 10 USD }}]\n# {}\n", rand::random::<u64>()),
        base_version: None,
    }
}

impl Caller for Life {
    async fn decide(&mut self, ask: Ask) -> Result<u64> {
        let place = ask.agent % self.executors.len();
        let (agent, owner, executor) = (
            &self.tenants.agents[ask.agent].0,
            &self.tenants.owners[place],
            &self.executors[place],
        );
        let (kind, usual) = (rand::random_range(0..1000), request(ask));
        let (asked, expected) = match kind {
            0 => return Ok(owner.call(policy()).await.map(|_| 1)?),
            1..100 => (RequestSpendRequest { payee: "A stranger".into(), ..usual }, State::Denied),
            100..150 => {
                (RequestSpendRequest { amount: money("20", "USD"), ..usual }, State::Pending)
            }
            _ => (usual, State::Authorized),
        };
        let (Spend { id, state, card, .. }, mut calls) = (agent.call(asked.clone()).await?, 1);
        ensure!(state == i32::from(expected), "{id} is not {expected:?}");
        self.tenants.answered.fetch_add(1, Relaxed);
        if kind >= 950 {
            ensure!(agent.call(asked).await?.replayed, "{id} was decided twice");
            calls += 1;
        } else if let Some(card) = card {
            owner
                .call(ApproveSpendRequest {
                    id: id.clone(),
                    card_digest: card.digest,
                    ..Default::default()
                })
                .await?;
            calls += 1;
        }
        if expected != State::Denied {
            let (_, attempt_id) = ExecutorClient::new(executor.clone()).redeem(&id, "").await?;
            ensure!(
                executor
                    .call(SettleSpendRequest { id, attempt_id, ..Default::default() })
                    .await?
                    .state()
                    == State::Settled,
                "a spend was not settled"
            );
            calls += 2;
        }
        Ok(calls)
    }
}
