//! The SQL baseline: the stored function of `baseline.sql`, with no service in front of it.

use std::time::Duration;

use anyhow::Result;
use sqlx::{Connection, Executor, PgConnection};

use crate::{
    drive::{Caller, Load, Run, drive},
    workload::{Ask, PAYEE, Workload},
};

const CLIENT_COUNTS: [usize; 6] = [1, 2, 4, 8, 16, 32];

pub struct Baseline {
    url: String,
    agents: usize,
    workspaces: i64,
    /// The number of clients that suits it best.
    pub clients: usize,
}

struct Client {
    connection: PgConnection,
    workspaces: i64,
}

impl Baseline {
    /// Fills an empty database, and tries each number of clients for `trial`.
    pub async fn set_up(
        url: String,
        workload: Workload,
        agents: usize,
        trial: Duration,
    ) -> Result<Self> {
        let workspaces = i64::try_from(workload.workspaces(agents))?;
        let mut connection = PgConnection::connect(&url).await?;
        connection.execute(include_str!("baseline.sql")).await?;
        let fill = "INSERT INTO budgets (workspace, agent, period, cap)
                    SELECT agent % $1, agent, period, 1e15
                    FROM generate_series(0, $2 - 1) AS agent, unnest(ARRAY['hour', 'day', 'month']) AS period
                    UNION ALL SELECT workspace, -1, 'month', 1e15 FROM generate_series(0, $1 - 1) AS workspace";
        sqlx::query(fill)
            .bind(workspaces)
            .bind(i64::try_from(agents)?)
            .execute(&mut connection)
            .await?;
        connection.execute("ANALYZE").await?;

        let mut baseline = Self { url, agents, workspaces, clients: 1 };
        let mut best = (0, 1);
        for clients in CLIENT_COUNTS {
            baseline.clients = clients;
            best = best.max((baseline.run(trial).await?.per_second(), clients));
        }
        Ok(Self { clients: best.1, ..baseline })
    }

    pub async fn run(&self, length: Duration) -> Result<Run> {
        let mut clients = Vec::new();
        for _ in 0..self.clients {
            clients.push(Client {
                connection: PgConnection::connect(&self.url).await?,
                workspaces: self.workspaces,
            });
        }
        drive(clients, Load { agents: self.agents, length, rate: None }).await
    }
}

impl Caller for Client {
    async fn decide(&mut self, ask: Ask) -> Result<u64> {
        let agent = i64::try_from(ask.agent)?;
        let query = sqlx::query("SELECT decide($1, $2, $3, $4, $5, $6)")
            .bind(agent % self.workspaces)
            .bind(agent);
        query
            .bind(ask.key)
            .bind(PAYEE)
            .bind(ask.cents)
            .bind(ask.arguments)
            .fetch_one(&mut self.connection)
            .await?;
        Ok(1)
    }
}
