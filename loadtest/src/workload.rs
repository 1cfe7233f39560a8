//! What is asked, the same of every contender.

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Workload {
    /// 100 workspaces of 100 agents.
    Spread,
    /// 10,000 agents in one workspace.
    Hot,
    /// 10,000 workspaces of one agent.
    Wide,
}

pub const PAYEE: &str = "Example Print Shop";
pub const TOOL: &str = "pay_invoice";

/// One request, with a fresh idempotency key and about 200 bytes of arguments.
pub struct Ask {
    /// Among all the workload's agents.
    pub agent: usize,
    pub key: String,
    pub cents: i64,
    pub arguments: String,
}

impl Workload {
    pub fn name(self) -> &'static str {
        match self {
            Self::Spread => "spread",
            Self::Hot => "hot",
            Self::Wide => "wide",
        }
    }

    pub fn workspaces(self, agents: usize) -> usize {
        match self {
            Self::Spread => agents.isqrt(),
            Self::Hot => 1,
            Self::Wide => agents,
        }
    }
}

impl Ask {
    pub fn random(agents: usize) -> Self {
        let (order, copies): (u64, u8) = rand::random();
        let arguments = format!(
            r#"{{"order":"ord_{order:016x}","copies":{copies},"paper":"matte 170 gsm","finish":["fold","trim"],"ship_to":{{"street":"12 Example Street","city":"Lisbon","postcode":"1000-001"}},"express":false}}"#
        );
        let key = format!("{:032x}", rand::random::<u128>());
        Self {
            agent: rand::random_range(..agents),
            key,
            cents: rand::random_range(1..500),
            arguments,
        }
    }
}
