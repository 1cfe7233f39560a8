//! Two replicas of each service, PostgreSQL and Redis, with a proxy on every link.

use std::{path::Path, thread::sleep, time::Duration};

use anyhow::{Result, bail};
use outlay_testbed::Outlay;
use rand::{RngExt, rngs::StdRng};

use super::{
    Entrance, Fault, Site,
    clocks::Clocks,
    output_of,
    replica::Replica,
    stores::{Database, Redis},
    wait_for_bite,
};
use crate::{
    proxy::{Mode, Proxy},
    workload::DESTINATION,
};

const REPLICAS: usize = 2;

pub struct Cluster {
    gateways: Vec<Replica>,
    approvals: Vec<Replica>,
    policies: Vec<Replica>,
    ledgers: Vec<Replica>,
    database: Database,
    database_links: Vec<Proxy>,
    redis: Redis,
    redis_links: Vec<Proxy>,
    clocks: Clocks,
    operator_key: String,
}

impl Cluster {
    pub fn start(binary: &Path, logs: &Path) -> Result<Self> {
        let mut clocks = Clocks::new(logs)?;
        let (database, redis) = (Database::start()?, Redis::start()?);
        let root_key = format!("{:032x}{:032x}", rand::random::<u128>(), rand::random::<u128>());
        let command = || {
            let mut command = Outlay::command(binary);
            command.env("OUTLAY_ROOT_KEY", &root_key);
            command
        };
        let mut serve = |role: &str, index: usize, links: &[(&str, String)]| {
            let (mut command, name) = (command(), format!("{role}-{index}"));
            clocks.add(&name)?.give_to(command.args(["serve", role]).envs(links.iter().cloned()));
            Replica::start(command, logs.join(format!("{name}.log")))
        };
        let link_store =
            |links: &mut Vec<Proxy>, url: &str| links.push_mut(Proxy::to(url)?).reroute(url);
        let link_all = |replicas: &mut [Replica]| -> Result<String> {
            Ok(replicas.iter_mut().map(Replica::link).collect::<Result<Vec<_>>>()?.join(","))
        };

        let (mut database_links, mut redis_links) = Default::default();
        let [mut ledgers, mut policies, mut approvals, mut gateways] = [(); 4].map(|()| Vec::new());
        for index in 0..REPLICAS {
            let url = link_store(&mut database_links, &database.url)?;
            ledgers.push(serve("ledger", index, &[("OUTLAY_DATABASE_URL", url)])?);
        }
        // Spelt the same for both callers, so two ledgers race for a workspace only around a fault.
        let to_ledgers = ("OUTLAY_LEDGER_URL", link_all(&mut ledgers)?);
        let mut to_redis =
            || link_store(&mut redis_links, &redis.url()).map(|url| ("OUTLAY_REDIS_URL", url));
        for index in 0..REPLICAS {
            policies.push(serve("policy", index, &[to_ledgers.clone(), to_redis()?])?);
        }
        // Each caller has links of its own, so both policy replicas decide for most workspaces.
        let mut to_policies = || link_all(&mut policies).map(|urls| ("OUTLAY_POLICY_URL", urls));
        for index in 0..REPLICAS {
            approvals.push(serve("approval", index, &[to_policies()?, to_redis()?])?);
        }
        for index in 0..REPLICAS {
            let to_approvals = ("OUTLAY_APPROVAL_URL", link_all(&mut approvals)?);
            gateways.push_mut(serve("gateway", index, &[to_policies()?, to_approvals])?).link()?;
        }
        let operator_key = output_of(command().arg("operator-key"))?;
        Ok(Self {
            gateways,
            approvals,
            policies,
            ledgers,
            database,
            database_links,
            redis,
            redis_links,
            clocks,
            operator_key,
        })
    }

    /// Each link by a chance of one in three, and one of the clients' own.
    fn some_links(&self, random: &mut StdRng) -> Vec<Proxy> {
        let inner = [&self.approvals, &self.policies, &self.ledgers].into_iter().flatten();
        let stores = self.database_links.iter().chain(&self.redis_links);
        let links = inner.flat_map(|replica| &replica.links).chain(stores);
        let door = &self.gateways[random.random_range(..REPLICAS)].links;
        links.filter(|_| random.random_ratio(1, 3)).chain(door).cloned().collect()
    }
}

impl Site for Cluster {
    fn entrance(&self) -> Entrance {
        let urls = self.gateways.iter().flat_map(|gateway| &gateway.links).map(Proxy::url);
        Entrance { urls: urls.collect(), operator_key: self.operator_key.clone() }
    }

    fn inject(&mut self, fault: Fault, hold: Duration, random: &mut StdRng) -> Result<()> {
        let victim = random.random_range(..REPLICAS);
        match fault {
            Fault::GatewayKilled => self.gateways[victim].kill_for(hold),
            Fault::ApprovalKilled => self.approvals[victim].kill_for(hold),
            Fault::PolicyKilled => self.policies[victim].kill_for(hold),
            Fault::LedgerKilled => self.ledgers[victim].kill_for(hold),
            Fault::PostgresRestarted => self.database.crash_for(hold),
            Fault::PostgresReadOnly => self.database.refuse_writes_for(hold),
            // An append is one statement that has the spends in it, and its reply follows its commit.
            Fault::CommitReplyLost => {
                disturb(&self.database_links, Mode::LoseRepliesTo(DESTINATION.as_bytes()), hold)
            }
            Fault::RedisKilled => self.redis.kill_for(hold),
            Fault::RedisFlushed => self.redis.flush(),
            Fault::RedisOutOfMemory => self.redis.run_out_of_memory_for(hold),
            Fault::RedisKeyMissing => self.redis.lose_a_key(random),
            Fault::RedisRestored => self.redis.go_back(hold),
            Fault::LinksCut => disturb(&self.some_links(random), Mode::Cut, hold),
            Fault::LinksDelayed => {
                disturb(&self.some_links(random), Mode::Slow(hold / 2), 2 * hold)
            }
            Fault::RepliesLost => disturb(&self.some_links(random), Mode::LoseReplies, hold),
            Fault::ClocksApart => self.clocks.cross_an_edge_apart(random),
            Fault::UpKilled | Fault::DiskFull | Fault::SecondProcess => bail!("it needs --sqlite"),
        }
    }
}

fn disturb(links: &[Proxy], mode: Mode, hold: Duration) -> Result<()> {
    let lost = || links.iter().map(Proxy::lost).sum::<u64>();
    let before = lost();
    links.iter().for_each(|link| link.set(mode));
    if matches!(mode, Mode::LoseReplies | Mode::LoseRepliesTo(_)) {
        wait_for_bite(|| Ok(lost() > before))?;
    }
    sleep(hold);
    links.iter().for_each(|link| link.set(Mode::Open));
    Ok(())
}
