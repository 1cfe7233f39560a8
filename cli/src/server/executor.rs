//! Starting an executor, alone or beside the other services.

use std::path::{Path, PathBuf};

use anyhow::Result;
use outlay_executor::Executor;
use outlay_runtime::{Clock, telemetry::Telemetry};
use serde_json::json;

use super::{GATEWAY_URL, Listen, PublicTls};
use crate::output::Output;

#[derive(clap::Args)]
pub struct ServeExecutor {
    #[command(flatten)]
    listen: Listen,
    #[command(flatten)]
    tls: PublicTls,
    /// The file that names its tools, and where their credentials are
    #[arg(long, env = "OUTLAY_EXECUTOR_CONFIG", value_name = "FILE")]
    config: PathBuf,
    /// The gateway
    #[arg(long, env = "OUTLAY_URL", default_value = GATEWAY_URL)]
    url: String,
}

impl ServeExecutor {
    pub async fn run(self, output: Output) -> Result<()> {
        let (telemetry, stop) = (Telemetry::start("outlay-executor")?, super::stop_signal()?);
        let port = self.listen.public(7424, &self.tls).await?;
        self.listen.monitor(&port.readiness, &stop).await?;
        let executor = connect(&self.config, &self.url).await?;
        let url = port.url()?;
        output.either(&json!({ "url": url }), &[announcement(&url)])?;
        executor.serve(vec![port], stop).await?;
        telemetry.stop().await;
        Ok(())
    }
}

pub async fn connect(config: &Path, gateway_url: &str) -> Result<Executor> {
    Executor::connect(config, gateway_url, Clock::default()).await
}

pub fn announcement(url: &str) -> String {
    format!("The executor is listening on {url}")
}
