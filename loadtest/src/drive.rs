//! The closed loop: a fixed number of requests in flight, for a fixed time.

use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use crate::workload::Ask;

/// One of a contender's callers. It fails unless the answer is the right one.
pub trait Caller: Send + 'static {
    fn decide(&mut self, ask: Ask) -> impl Future<Output = Result<()>> + Send;
}

pub struct Run {
    pub decisions: u64,
    pub per_second: u64,
    /// In microseconds.
    pub latency: Histogram<u64>,
}

pub async fn drive(callers: Vec<impl Caller>, agents: usize, length: Duration) -> Result<Run> {
    let start = Instant::now();
    let mut loops = JoinSet::new();
    for mut caller in callers {
        loops.spawn(async move {
            let mut latencies = Vec::new();
            while start.elapsed() < length {
                let (ask, sent) = (Ask::random(agents), Instant::now());
                caller.decide(ask).await?;
                latencies.push(sent.elapsed());
            }
            anyhow::Ok(latencies)
        });
    }
    let loops = loops.join_all().await;
    let elapsed = u64::try_from(start.elapsed().as_micros())?;
    let mut latency = Histogram::new(3)?;
    for latencies in loops {
        for taken in latencies? {
            latency.record(taken.as_micros().try_into()?)?;
        }
    }
    Ok(Run { decisions: latency.len(), per_second: latency.len() * 1_000_000 / elapsed, latency })
}
