//! One workspace, with its callers and what they have seen.

use std::{
    collections::BTreeMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicU64},
    },
    time::Instant,
};

use anyhow::Result;
use outlay_api::v1::*;
use outlay_client::Client;
use parking_lot::Mutex;

use super::admin::{FIRST_LIMITS, policy};
use crate::{
    history::{History, Operation},
    site::Entrance,
};

/// Enough that none comes near its own limits on requests and denials a second.
pub const AGENTS: usize = 16;
/// One more agent, which is never blocked and whose tool always has room.
pub const PROBE: usize = AGENTS;
pub const CAPPED_TOOL: &str = "pay";
pub const PROBE_TOOL: &str = "probe";
pub const PAYEE: &str = "shop";
pub const DESTINATION: &str = "acct_under_faults";

/// One credential, with a client for each gateway.
pub type Caller = Vec<Client>;

pub struct Tenant {
    pub id: String,
    pub urls: Vec<String>,
    pub owner_token: String,
    pub owner: Caller,
    pub(super) executor: Caller,
    pub(super) agents: Vec<Caller>,
    /// For each agent, when it may next be blocked.
    pub(super) blockable: Vec<tokio::sync::Mutex<Instant>>,
    pub(super) began: Instant,
    pub(super) orders: AtomicU64,
    pub(super) answered: Mutex<BTreeMap<Operation, u64>>,
    pub(super) retries: AtomicU64,
    pub(super) is_over: Arc<AtomicBool>,
    pub history: Mutex<History>,
}

impl Tenant {
    pub async fn set_up(entrance: &Entrance, is_over: Arc<AtomicBool>) -> Result<Self> {
        let connect = |url: &String| Client::new(url, &entrance.operator_key);
        let operator = entrance.urls.iter().map(connect).collect::<Result<Caller, _>>()?;
        let caller = |credential: &str| -> Result<Caller, _> {
            operator.iter().map(|client| client.with_credential(credential)).collect()
        };
        let create =
            CreateWorkspaceRequest { name: "Faults".into(), owner: "owner@example.com".into() };
        let workspace = operator[0].call(create).await?;
        let owner_token = caller(&workspace.invite)?[0].call(LoginRequest::default()).await?.token;
        let owner = caller(&owner_token)?;

        let admin = &owner[0];
        let destinations = vec![DESTINATION.into()];
        admin
            .call(AddPayeeRequest { name: PAYEE.into(), destinations, ..Default::default() })
            .await?;
        let tools = vec![CAPPED_TOOL.to_owned(), PROBE_TOOL.into()];
        let executor = CreateExecutorRequest { name: "rail".into(), tools: tools.clone() };
        let executor = caller(&admin.call(executor).await?.key)?;
        let mut agents = Vec::new();
        for index in 0..=PROBE {
            let (name, tools) = (agent_name(index), tools.clone());
            let create = CreateAgentRequest { name, tools, ..Default::default() };
            agents.push(caller(&admin.call(create).await?.key)?);
        }
        admin.call(policy(FIRST_LIMITS)).await?;
        Ok(Self {
            id: workspace.id,
            urls: entrance.urls.clone(),
            owner_token,
            owner,
            executor,
            agents,
            blockable: (0..AGENTS).map(|_| Instant::now().into()).collect(),
            began: Instant::now(),
            orders: AtomicU64::default(),
            answered: Mutex::default(),
            retries: AtomicU64::default(),
            is_over,
            history: Mutex::default(),
        })
    }
}

pub fn agent_name(index: usize) -> String {
    format!("agent-{index}")
}
