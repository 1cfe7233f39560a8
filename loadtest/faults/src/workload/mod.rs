//! The clients: agents, an approver, executors and an admin in each of several workspaces.

mod admin;
mod calls;
mod spends;
mod tenant;

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use anyhow::Result;
use futures_util::future::{join_all, try_join_all};
use rand::{RngExt, SeedableRng, rngs::StdRng};
pub use tenant::{CAPPED_TOOL, DESTINATION, Tenant, agent_name};
use tokio::{task::JoinHandle, time::timeout};

use crate::{history::Operation, site::Entrance};

const WORKSPACES: usize = 6;

pub struct Workload {
    pub tenants: Arc<[Tenant]>,
    is_over: Arc<AtomicBool>,
}

impl Workload {
    pub async fn set_up(entrance: Entrance) -> Result<Self> {
        let is_over = Arc::default();
        let tenants = (0..WORKSPACES).map(|_| Tenant::set_up(&entrance, Arc::clone(&is_over)));
        Ok(Self { tenants: try_join_all(tenants).await?.into(), is_over })
    }

    pub fn start(&self, clients: u16, random: &mut StdRng) -> Vec<JoinHandle<()>> {
        let client = |_| {
            let (tenants, is_over) = (Arc::clone(&self.tenants), Arc::clone(&self.is_over));
            let mut random = StdRng::from_rng(random);
            tokio::spawn(async move {
                while !is_over.load(SeqCst) {
                    let tenant = &tenants[random.random_range(..tenants.len())];
                    match random.random_range(0..100) {
                        0..2 => tenant.edit_policy(&mut random).await,
                        2 => tenant.block_for_a_while(&mut random).await,
                        _ => tenant.buy(&mut random).await,
                    };
                }
            })
        };
        (0..clients).map(client).collect()
    }

    pub async fn stop(&self, clients: Vec<JoinHandle<()>>) -> Result<()> {
        self.is_over.store(true, SeqCst);
        Ok(try_join_all(clients).await.map(drop)?)
    }

    /// How long it takes from now until every workspace has approved a spend through every gateway.
    pub async fn time_recovery(&self, patience: Duration) -> Duration {
        let began = Instant::now();
        let probes = self
            .tenants
            .iter()
            .flat_map(|tenant| (0..tenant.urls.len()).map(|gateway| tenant.probe(gateway)));
        drop(timeout(patience, join_all(probes)).await);
        began.elapsed()
    }

    pub fn operations(&self) -> u64 {
        self.counts().0.values().sum()
    }

    /// How many of each operation were answered, and how many tries were not.
    pub fn counts(&self) -> (BTreeMap<Operation, u64>, u64) {
        let mut answered = BTreeMap::new();
        for tenant in self.tenants.iter() {
            for (&operation, count) in tenant.answered.lock().iter() {
                *answered.entry(operation).or_default() += count;
            }
        }
        (answered, self.tenants.iter().map(|tenant| tenant.retries.load(SeqCst)).sum())
    }
}
