//! Running the services: all in one process, or one each. They differ only in their links.

mod data;
mod executor;
mod options;
mod pages;
mod serve;
mod up;

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
pub use data::DataFolder;
pub use options::{EgressOptions, GatewayOptions, PolicyOptions, ProviderOptions};
use outlay_runtime::serve::CancellationToken;
pub use serve::Role;
use tokio::{
    net::TcpListener,
    signal::unix::{SignalKind, signal},
};
pub use up::{Server, Settings, Up};

pub const GATEWAY_URL: &str = outlay_client::DEFAULT_URL;

#[derive(clap::Args)]
pub struct Listen {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1, and 7420 for the
    /// gateway, 7421 for policy, 7422 for approval, 7423 for the ledger, 7424 for the executor, 7425
    /// for the notifier]
    #[arg(long, env = "OUTLAY_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// Listen beyond loopback. Traffic is not encrypted: put TLS in front, or keep the network private
    #[arg(long, env = "OUTLAY_ALLOW_PLAINTEXT")]
    allow_plaintext: bool,
}

impl Listen {
    async fn bind(&self, default_port: u16) -> Result<TcpListener> {
        let asked = self.listen.clone().unwrap_or_else(|| format!("127.0.0.1:{default_port}"));
        self.bind_to("--listen", &asked).await
    }

    async fn bind_to(&self, flag: &str, asked: &str) -> Result<TcpListener> {
        let found = tokio::net::lookup_host(asked).await;
        let addresses: Vec<SocketAddr> =
            found.with_context(|| format!("{flag} {asked} is not like 127.0.0.1:7420"))?.collect();
        ensure!(
            self.allow_plaintext || addresses.iter().all(|address| address.ip().is_loopback()),
            "{flag} {asked} would send keys over the network unencrypted. If TLS is in front of it, \
             or the network is private, add --allow-plaintext"
        );
        TcpListener::bind(&*addresses)
            .await
            .with_context(|| format!("cannot listen on {asked}; pick another address with {flag}"))
    }
}

fn url_of(listener: &TcpListener) -> Result<String> {
    Ok(format!("http://{}", listener.local_addr()?))
}

/// Cancelled by SIGINT or SIGTERM.
pub(crate) fn stop_signal() -> Result<CancellationToken> {
    let stop = CancellationToken::new();
    for kind in [SignalKind::interrupt(), SignalKind::terminate()] {
        let (mut signal, stop) = (signal(kind)?, stop.clone());
        tokio::spawn(async move {
            signal.recv().await;
            stop.cancel();
        });
    }
    Ok(stop)
}
