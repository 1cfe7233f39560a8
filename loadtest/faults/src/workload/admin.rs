//! What the admin does meanwhile: moves the caps, and blocks agents.

use std::time::{Duration, Instant};

use futures_util::future::{join, join_all};
use outlay_api::{State, v1::*};
use rand::{RngExt, rngs::StdRng};

use super::{
    Tenant, agent_name,
    spends::AMOUNT_MAX,
    tenant::{AGENTS, CAPPED_TOOL, PROBE_TOOL},
};
use crate::history::{Block, Limits, Operation, cents, decimal};

pub const FIRST_LIMITS: Limits = Limits {
    workspace_total: 10 * AMOUNT_MAX,
    agent_hour: 2 * AMOUNT_MAX,
    workspace_hour_count: 25,
};
/// Longer than a call whose caller gave up can live on in the servers.
const STRAGGLER_LIFETIME: Duration = Duration::from_secs(30);
const ASKS_BESIDE_A_BLOCK: usize = 4;

impl Tenant {
    /// Sets each cap a little above what is used, or now and then below, so that caps fill however
    /// fast the machine is.
    pub(super) async fn edit_policy(&self, random: &mut StdRng) -> Option<()> {
        let (listed, _) =
            self.call(Operation::ReadUsage, &self.owner, ListUsageRequest::default()).await?;
        let taken = |scope, per| {
            let caps = listed.usage.iter().filter(|cap| (cap.scope(), cap.per()) == (scope, per));
            caps.filter_map(|cap| Some(cents(&cap.used).ok()? + cents(&cap.held).ok()?))
                .sum::<i64>()
        };
        let mut near =
            |taken: i64, room: i64| (taken + random.random_range(-room / 10..room)).max(0);
        let agents = i64::try_from(AGENTS).ok()?;
        let limits = Limits {
            workspace_total: near(taken(Scope::Workspace, Window::Total), 40 * AMOUNT_MAX),
            agent_hour: near(taken(Scope::Agent, Window::Hour) / agents, 5 * AMOUNT_MAX),
            workspace_hour_count: near(taken(Scope::Workspace, Window::Hour) / 100, 120),
        };
        let (applied, _) = self.call(Operation::EditPolicy, &self.owner, policy(limits)).await?;
        self.history.lock().policies.push((applied.version, limits));
        Some(())
    }

    /// The agent spends through every gateway as it is blocked. Once the block has returned it tries
    /// again, and an executor tries to redeem an older spend.
    pub(super) async fn block_for_a_while(&self, random: &mut StdRng) -> Option<()> {
        let agent = random.random_range(..AGENTS);
        let mut blockable =
            self.blockable[agent].try_lock().ok().filter(|at| **at <= Instant::now())?;
        let (gateways, name) = (&self.agents[agent], agent_name(agent));
        let (older, attempt) = (self.order(agent, 1), random.random());
        let spend = self.request(Operation::Request, gateways, older).await;

        let ask = |gateway| self.request(Operation::Request, gateway, self.order(agent, 1));
        let keep_asking = |gateway| async move {
            for _ in 0..ASKS_BESIDE_A_BLOCK {
                ask(gateway).await;
            }
        };
        let block = async {
            let block = BlockAgentRequest { name: name.clone() };
            self.call(Operation::Block, &self.owner, block).await?;
            let from = Instant::now();
            let redeem = spend.iter().filter(|spend| spend.state() == State::Authorized);
            let redeem = redeem.map(|spend| self.redeem(older, &spend.id, attempt));
            join(join_all(gateways.chunks(1).map(ask)), join_all(redeem)).await;
            Some(from)
        };
        let from = join(block, join_all(gateways.chunks(1).map(keep_asking))).await.0?;
        self.history.lock().blocks.push(Block { agent, from, until: Instant::now() });

        let unblocked =
            self.call(Operation::Unblock, &self.owner, UnblockAgentRequest { name }).await;
        // An unblock that got no answer could yet land, and rightly end the next block.
        if unblocked.is_none_or(|(_, tries)| tries > 1) {
            *blockable = Instant::now() + STRAGGLER_LIFETIME;
        }
        Some(())
    }
}

pub fn policy(limits: Limits) -> ApplyPolicyRequest {
    let (total, hourly) = (decimal(limits.workspace_total), decimal(limits.agent_hour));
    let (count, threshold) = (limits.workspace_hour_count, decimal(AMOUNT_MAX * 4 / 5));
    let source = format!(
        "open_cards_per_agent: 1000
caps:
  - {{ scope: workspace, per: total, tools: [{CAPPED_TOOL}], limit: {total} USD }}
  - {{ scope: agent, per: hour, tools: [{CAPPED_TOOL}], limit: {hourly} USD }}
  - {{ scope: workspace, per: hour, tools: [{CAPPED_TOOL}], count: {count} }}
  - {{ scope: workspace, per: day, tools: [{PROBE_TOOL}], limit: 1000000 USD }}
review:
  - {{ above: {threshold} USD }}
  - {{ tools: [{PROBE_TOOL}], always: true }}
"
    );
    ApplyPolicyRequest { source, base_version: None }
}
