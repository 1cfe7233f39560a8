//! Outlay as a contender, set up and called through its public API.

use std::{
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering::Relaxed},
    },
    time::Instant,
};

use anyhow::{Result, ensure};
use bytes::BufMut;
use futures_util::{StreamExt, TryStreamExt, future::try_join_all, stream};
use http::HeaderValue;
use outlay_api::{Rpc, State, v1::*};
use outlay_client::{Client, money};
use prost::Message;

use crate::{
    drive::{Caller, Load, Run, drive},
    wire::Wire,
    workload::{Ask, PAYEE, TOOL, Workload},
};

const SET_UP_IN_FLIGHT: usize = 64;
/// The workspaces whose index a run waits for. In more, it has too few entries to be written yet.
const AWAITED_MAX: usize = 100;

/// Four running caps, too large to fill.
pub const POLICY: &str = "\
caps:
  - { scope: agent, per: hour, limit: 1000000000 USD }
  - { scope: agent, per: day, limit: 1000000000 USD }
  - { scope: agent, per: month, limit: 1000000000 USD }
  - { scope: workspace, per: month, limit: 1000000000 USD }
";

#[derive(Clone)]
pub struct Deployment {
    pub url: String,
    pub operator_key: String,
}

/// A workload's workspaces and agents.
pub struct Tenants {
    pub url: String,
    pub owners: Vec<Client>,
    pub owner_tokens: Vec<String>,
    /// Agent N is in workspace N modulo their number.
    pub agents: Vec<(Client, HeaderValue)>,
    /// How many new spends have been answered.
    pub answered: AtomicU64,
}

pub struct Agents {
    tenants: Arc<Tenants>,
    /// The generator's own wire has no TLS, so with that it calls through the SDK.
    wire: Option<Wire>,
    batch: usize,
}

/// What is checked of an answer. The rest is skipped, as OPA's has no more.
#[derive(prost::Message)]
struct Verdict {
    #[prost(int32, tag = 2)]
    state: i32,
    #[prost(message, tag = 9)]
    amount: Option<Money>,
    #[prost(bool, tag = 28)]
    replayed: bool,
}

#[derive(prost::Message)]
struct Verdicts {
    #[prost(message, repeated, tag = 1)]
    answers: Vec<Answered>,
}

#[derive(prost::Message)]
struct Answered {
    #[prost(message, tag = 1)]
    spend: Option<Verdict>,
}

impl Tenants {
    pub async fn set_up(
        Deployment { url, operator_key }: &Deployment,
        workload: Workload,
        agents: usize,
    ) -> Result<Arc<Self>> {
        eprintln!("setting up {}", workload.name());
        let operator = Client::new(url, operator_key)?;
        let create = async |_| {
            let invite = operator
                .call_with_retries(CreateWorkspaceRequest {
                    name: format!("load test: {}", workload.name()),
                    owner: "owner@example.com".into(),
                })
                .await?
                .invite;
            let token =
                operator.with_credential(&invite)?.call(LoginRequest::default()).await?.token;
            let owner = operator.with_credential(&token)?;
            owner
                .call(AddPayeeRequest {
                    name: PAYEE.into(),
                    destinations: vec!["acct_0001".into()],
                    ..Default::default()
                })
                .await?;
            owner.call(ApplyPolicyRequest { source: POLICY.into(), base_version: None }).await?;
            anyhow::Ok((owner, token))
        };
        let (owners, owner_tokens): (Vec<_>, _) = stream::iter(0..workload.workspaces(agents))
            .map(create)
            .buffered(8)
            .try_collect()
            .await?;
        let create = async |index: usize| {
            let create = CreateAgentRequest {
                name: format!("agent-{index}"),
                tools: vec![TOOL.into()],
                ..Default::default()
            };
            let key = owners[index % owners.len()].call(create).await?.key;
            anyhow::Ok((operator.with_credential(&key)?, format!("Bearer {key}").try_into()?))
        };
        let agents =
            stream::iter(0..agents).map(create).buffered(SET_UP_IN_FLIGHT).try_collect().await?;
        Ok(Arc::new(Self { url: url.clone(), owners, owner_tokens, agents, answered: 0.into() }))
    }

    /// `batch` is how many spends each call has.
    pub async fn callers(self: &Arc<Self>, count: usize, batch: usize) -> Result<Vec<Agents>> {
        let mut wire = None;
        if self.url.starts_with("http:") {
            let path = if batch > 1 {
                RequestSpendsRequest::METHOD.path
            } else {
                RequestSpendRequest::METHOD.path
            };
            wire = Some(Wire::connect(&format!("{}{path}", self.url), "application/grpc").await?);
        }
        Ok((0..count)
            .map(|index| Agents {
                tenants: Arc::clone(self),
                wire: wire.as_ref().map(|wire| wire.for_caller(index)),
                batch,
            })
            .collect())
    }

    /// It lasts until the index and the tree, which are written behind, have caught up.
    pub async fn run(self: &Arc<Self>, in_flight: usize, batch: usize, load: Load) -> Result<Run> {
        let run = drive(self.callers(in_flight, batch).await?, load).await?;
        let waiting = Instant::now();
        try_join_all(
            self.owners
                .iter()
                .take(AWAITED_MAX)
                .map(|owner| owner.call_with_retries(GetCheckpointRequest {})),
        )
        .await?;
        Ok(Run { elapsed: run.elapsed + waiting.elapsed(), ..run })
    }

    /// Fails unless the ledgers hold a request for each answer.
    pub async fn check_ledgers(&self) -> Result<()> {
        let totals = stream::iter(&self.owners)
            .map(|owner| owner.call(ListTotalsRequest::default()))
            .buffer_unordered(4);
        let stored = totals
            .try_fold(0, async |sum, page| {
                Ok(sum + page.totals.iter().map(|total| total.requests).sum::<i64>())
            })
            .await?;
        let answered = self.answered.load(Relaxed);
        ensure!(
            u64::try_from(stored)? == answered,
            "Outlay gave {answered} answers, and its ledger holds {stored}"
        );
        eprintln!("the ledger holds all {answered} answers");
        Ok(())
    }
}

pub fn request(Ask { key, cents, arguments, .. }: Ask) -> RequestSpendRequest {
    let amount = money(&format!("{}.{:02}", cents / 100, cents % 100), "USD");
    RequestSpendRequest {
        idempotency_key: key,
        tool: TOOL.into(),
        amount,
        payee: PAYEE.into(),
        arguments,
        ..Default::default()
    }
}

impl Agents {
    pub async fn call<R: Rpc, T: Message + Default>(
        &mut self,
        agent: usize,
        request: R,
    ) -> Result<Option<T>> {
        let (client, authorization) = &self.tenants.agents[agent];
        let Some(wire) = &mut self.wire else {
            return Ok(Some(T::decode(&*client.call(request).await?.encode_to_vec())?));
        };
        let mut body = Vec::with_capacity(5 + request.encoded_len());
        body.put_u8(0);
        body.put_u32(request.encoded_len().try_into()?);
        request.encode(&mut body)?;
        // A refusal has no body.
        Ok(wire.post(Some(authorization), body).await?.get(5..).map(T::decode).transpose()?)
    }
}

impl Caller for Agents {
    async fn decide(&mut self, ask: Ask) -> Result<u64> {
        let agent = ask.agent;
        let mut requests: Vec<_> =
            [ask].into_iter().chain((1..self.batch).map(|_| Ask::random(1))).map(request).collect();
        let amounts: Vec<_> = requests.iter().map(|request| request.amount.clone()).collect();
        let verdicts: Vec<Option<Verdict>> = match self.batch {
            1 => vec![self.call(agent, requests.remove(0)).await?],
            _ => self
                .call(agent, RequestSpendsRequest { requests })
                .await?
                .into_iter()
                .flat_map(|all: Verdicts| all.answers)
                .map(|answer| answer.spend)
                .collect(),
        };
        let is_right = |(verdict, amount): (&Option<Verdict>, _)| {
            verdict.as_ref().is_some_and(|it| {
                it.state == i32::from(State::Authorized) && it.amount == amount && !it.replayed
            })
        };
        ensure!(
            verdicts.len() == self.batch && verdicts.iter().zip(amounts).all(is_right),
            "a wrong answer, or a refusal: {verdicts:?}"
        );
        self.tenants.answered.fetch_add(self.batch.try_into()?, Relaxed);
        Ok(self.batch.try_into()?)
    }
}

/// An agent that asks without end, and does not mind being refused.
pub struct Flooder(pub Agents);

impl Caller for Flooder {
    async fn decide(&mut self, ask: Ask) -> Result<u64> {
        let verdict: Option<Verdict> = self.0.call(0, request(ask)).await?;
        self.0.tenants.answered.fetch_add(verdict.is_some().into(), Relaxed);
        Ok(1)
    }
}
