//! How long a decision takes: alone, under a steady load, and beside a flood.

use std::{
    path::Path,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use anyhow::{Result, ensure};
use futures_util::{FutureExt, future::try_join};
use http::uri::PathAndQuery;
use outlay_api::{
    Rpc, State,
    v1::{RequestSpendRequest, Spend},
};
use outlay_client::{AgentClient, Decision};
use tonic::{client::Grpc, transport::Channel};

use super::in_turns;
use crate::{
    bench::{Bench, Costed, IN_FLIGHT, costed},
    drive::{Caller, Load, Run, drive},
    outlay::{Flooder, Tenants, request},
    report::{self, Report},
    workload::{Ask, Workload},
};

/// Enough that a call seldom waits for its caller's last one.
const OPEN_CALLERS: usize = 1024;
const QUIET_RATE: u64 = 200;

struct Sdk(Arc<Tenants>);
struct Stub(Arc<Tenants>, Grpc<Channel>);

pub async fn alone(bench: &Bench, report: &mut Report) -> Result<()> {
    let (lone, load) = (bench.lone().await?, bench.warm_up());
    let [four, one, opa] = in_turns(
        "alone",
        bench.rounds,
        median,
        [
            ("Outlay", &|| bench.run_outlay(&bench.spread, 1, 1, load).boxed_local()),
            ("outlay up", &|| lone.run(1, load).boxed_local()),
            ("OPA", &|| bench.run_opa(1, load).boxed_local()),
        ],
    )
    .await?;
    report.ratio("p50_vs_opa", four, opa)?;
    report.ratio("sqlite_p50_vs_opa", one, opa)
}

pub async fn sdk(bench: &Bench, report: &mut Report) -> Result<()> {
    let (tenants, load) = (&bench.spread, bench.warm_up());
    let stub = Grpc::new(Channel::from_shared(tenants.url.clone())?.connect().await?);
    let [sdk, stub] = in_turns(
        "sdk",
        bench.rounds,
        median,
        [
            ("the Rust SDK", &|| {
                costed(Vec::new(), drive(vec![Sdk(Arc::clone(tenants))], load)).boxed_local()
            }),
            ("a bare tonic call", &|| {
                costed(Vec::new(), drive(vec![Stub(Arc::clone(tenants), stub.clone())], load))
                    .boxed_local()
            }),
        ],
    )
    .await?;
    report.ratio("sdk_vs_stub", sdk, stub)
}

pub async fn steady(bench: &Bench, report: &mut Report) -> Result<()> {
    let load = Load {
        rate: Some(opas_best(bench).await? / 2),
        length: 18 * bench.load.length,
        ..bench.load
    };
    let Costed(run, costs) = bench.run_outlay(&bench.spread, OPEN_CALLERS, 1, load).await?;
    report::row("steady", "Outlay", &run, &costs);
    report.ratio("steady_p99_vs_p50", run.percentile(99.0), median(&run))
}

pub async fn curve(bench: &Bench, file: &Path) -> Result<()> {
    let (best, mut curves) =
        (opas_best(bench).await?, [("Outlay", Vec::new()), ("OPA", Vec::new())]);
    for tenths in [1, 2, 4, 6, 8, 10, 12, 15, 20] {
        let rate = best * tenths / 10;
        let load = Load { rate: Some(rate), ..bench.warm_up() };
        for (name, points) in &mut curves {
            // Once it is a tenth of a second behind, it has found its limit.
            if points.last().is_none_or(|&(_, p99)| p99 < 100_000) {
                let run = if *name == "OPA" {
                    bench.run_opa(OPEN_CALLERS, load).await?.0
                } else {
                    drive(bench.spread.callers(OPEN_CALLERS, 1).await?, load).await?
                };
                report::row("curve", &format!("{name} at {rate}"), &run, "");
                points.push((rate, run.percentile(99.0)));
            }
        }
    }
    eprintln!("the chart is in {}", file.display());
    Ok(std::fs::write(file, report::chart(&curves)?)?)
}

pub async fn flood(bench: &Bench, report: &mut Report) -> Result<()> {
    let loud = Tenants::set_up(&bench.deployment, Workload::Hot, 1).await?;
    let (quiet_load, flood_load) = (
        Load { rate: Some(QUIET_RATE), ..bench.load },
        Load { rate: Some(opas_best(bench).await?), ..bench.load },
    );
    let quiet = async || drive(bench.spread.callers(16, 1).await?, quiet_load).await;
    let beside = async || {
        let flooders = loud.callers(IN_FLIGHT, 1).await?.into_iter().map(Flooder).collect();
        let (run, flood) = try_join(quiet(), drive(flooders, flood_load)).await?;
        Ok(Costed(run, format!("the flood made {} calls a second", flood.per_second())))
    };
    let [alone, flooded] = in_turns(
        "flood",
        bench.rounds,
        |run| run.percentile(99.0),
        [
            ("quiet, alone", &|| costed(Vec::new(), quiet()).boxed_local()),
            ("quiet, beside a flood", &|| beside().boxed_local()),
        ],
    )
    .await?;
    loud.check_ledgers().await?;
    report.ratio("flooded_p99_vs_alone", flooded, alone)
}

async fn opas_best(bench: &Bench) -> Result<u64> {
    Ok(bench.run_opa(IN_FLIGHT, bench.warm_up()).await?.0.per_second())
}

fn median(run: &Run) -> u64 {
    run.percentile(50.0)
}

impl Caller for Sdk {
    async fn decide(&mut self, ask: Ask) -> Result<u64> {
        let decision =
            AgentClient::new(self.0.agents[ask.agent].0.clone()).request(request(ask)).await?;
        ensure!(matches!(decision, Decision::Authorized(_)), "a wrong answer: {decision:?}");
        self.0.answered.fetch_add(1, Relaxed);
        Ok(1)
    }
}

impl Caller for Stub {
    async fn decide(&mut self, ask: Ask) -> Result<u64> {
        let authorization = self.0.agents[ask.agent].1.as_bytes().try_into()?;
        let (mut call, path) = (
            tonic::Request::new(request(ask)),
            PathAndQuery::from_static(RequestSpendRequest::METHOD.path),
        );
        call.metadata_mut().insert("authorization", authorization);
        self.1.ready().await?;
        let spend: Spend =
            self.1.unary(call, path, tonic_prost::ProstCodec::default()).await?.into_inner();
        ensure!(spend.state() == State::Authorized, "a wrong answer: {spend:?}");
        self.0.answered.fetch_add(1, Relaxed);
        Ok(1)
    }
}
