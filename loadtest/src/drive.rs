//! Driving callers for a fixed time: as fast as they are answered, or at a fixed rate.

use std::time::{Duration, Instant};

use anyhow::Result;
use hdrhistogram::Histogram;
use tokio::task::JoinSet;

use crate::workload::Ask;

/// One of a contender's callers. It returns how many decisions it got, and fails on a wrong one.
pub trait Caller: Send + 'static {
    fn decide(&mut self, ask: Ask) -> impl Future<Output = Result<u64>> + Send;
}

#[derive(Clone, Copy)]
pub struct Load {
    pub agents: usize,
    pub length: Duration,
    /// Calls a second. A call is then timed from when it should have been sent.
    pub rate: Option<u64>,
}

pub struct Run {
    pub decisions: u64,
    pub elapsed: Duration,
    /// In microseconds.
    pub latency: Histogram<u64>,
}

impl Run {
    pub fn per_second(&self) -> u64 {
        per_second(self.decisions, self.elapsed)
    }

    pub fn percentile(&self, percent: f64) -> u64 {
        self.latency.value_at_percentile(percent)
    }
}

pub fn per_second(count: u64, elapsed: Duration) -> u64 {
    u64::try_from(u128::from(count) * 1_000_000 / elapsed.as_micros().max(1)).unwrap_or(u64::MAX)
}

pub async fn drive(callers: Vec<impl Caller>, Load { agents, length, rate }: Load) -> Result<Run> {
    let (start, count, mut loops) = (Instant::now(), u64::try_from(callers.len())?, JoinSet::new());
    for (mut caller, first) in callers.into_iter().zip(0..) {
        loops.spawn(async move {
            let (mut latencies, mut decisions) = (Vec::new(), 0);
            for call in (0..).map(|turn| first + turn * count) {
                let mut sent = Instant::now();
                if let Some(rate) = rate {
                    // Timers tick each millisecond, so a call is meant for a tick and not charged for the rounding.
                    let due = start + Duration::from_millis(call * 1000 / rate);
                    if sent < due {
                        tokio::time::sleep_until(due.min(start + length).into()).await;
                    }
                    sent = if sent < due {
                        Instant::now().min(due + Duration::from_millis(1))
                    } else {
                        due
                    };
                }
                if start.elapsed() >= length {
                    break;
                }
                decisions += caller.decide(Ask::random(agents)).await?;
                latencies.push(sent.elapsed());
            }
            anyhow::Ok((latencies, decisions))
        });
    }
    let loops = loops.join_all().await;
    let mut run = Run { decisions: 0, elapsed: start.elapsed(), latency: Histogram::new(3)? };
    for (latencies, decisions) in loops.into_iter().collect::<Result<Vec<_>>>()? {
        run.decisions += decisions;
        latencies
            .into_iter()
            .try_for_each(|taken| anyhow::Ok(run.latency.record(taken.as_micros().try_into()?)?))?;
    }
    Ok(run)
}
