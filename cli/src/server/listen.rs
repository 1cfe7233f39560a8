//! Opening ports. Nothing beyond loopback is unencrypted unless that is asked for by name.

use std::{net::SocketAddr, path::PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::BoolishValueParser;
use outlay_keys::Keys;
use outlay_runtime::{
    monitor::{self, Readiness},
    serve::{CancellationToken, Port, Tls},
};
use tokio::net::TcpListener;

/// Above the bound on connections, where a shell's default of 1,024 is far below it.
const OPEN_FILES: u64 = 65_536;

#[derive(clap::Args)]
pub struct Listen {
    /// The address to listen on; port 0 picks a free one [default: 127.0.0.1, and 7420 for the
    /// gateway, 7421 for policy, 7422 for approval, 7423 for the ledger, 7424 for the executor, 7425
    /// for the notifier]
    #[arg(long, env = "OUTLAY_LISTEN", value_name = "ADDR")]
    listen: Option<String>,
    /// Listen and call beyond loopback with no encryption, as behind a proxy or mesh that has it
    #[arg(long, env = "OUTLAY_ALLOW_PLAINTEXT", value_parser = BoolishValueParser::new())]
    pub allow_plaintext: bool,
    /// Use mutual TLS between the services on loopback too
    #[arg(long, env = "OUTLAY_MUTUAL_TLS", value_parser = BoolishValueParser::new())]
    mutual_tls: bool,
    /// Also serve /livez, /readyz and /metrics here, in plain HTTP
    #[arg(long, env = "OUTLAY_MONITOR_LISTEN", value_name = "ADDR")]
    monitor_listen: Option<String>,
}

#[derive(clap::Args)]
pub struct PublicTls {
    /// Serve TLS with this certificate chain, in PEM; it is read again each minute
    #[arg(long, env = "OUTLAY_TLS_CERT", value_name = "FILE", requires = "tls_key")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "OUTLAY_TLS_KEY", value_name = "FILE", requires = "tls_cert")]
    tls_key: Option<PathBuf>,
}

impl Listen {
    pub async fn public(&self, default_port: u16, tls: &PublicTls) -> Result<Port> {
        self.public_at("--listen", &self.address(default_port), tls).await
    }

    pub async fn public_at(&self, flag: &str, address: &str, tls: &PublicTls) -> Result<Port> {
        let tls = tls
            .tls_cert
            .clone()
            .zip(tls.tls_key.clone())
            .map(|(certificate, key)| Tls::from_files(certificate, key))
            .transpose()?;
        let addresses = look_up(flag, address).await?;
        ensure!(
            tls.is_some() || self.may_be_plain(&addresses),
            "{flag} {address} would send keys over the network unencrypted. Give --tls-cert and --tls-key; or, if TLS is in front of it, --allow-plaintext"
        );
        Ok(Port { tls, ..bind(flag, address, &addresses).await?.into() })
    }

    /// Beyond loopback it has mutual TLS.
    pub async fn internal(&self, default_port: u16, keys: &Keys) -> Result<Port> {
        let address = self.address(default_port);
        let addresses = look_up("--listen", &address).await?;
        let tls = (self.mutual_tls || !self.may_be_plain(&addresses))
            .then(|| Tls::mutual(keys))
            .transpose()?;
        Ok(Port { tls, ..bind("--listen", &address, &addresses).await?.into() })
    }

    /// Returns its URL, if one was asked for.
    pub async fn monitor(
        &self,
        readiness: &Readiness,
        stop: &CancellationToken,
    ) -> Result<Option<String>> {
        let Some(address) = &self.monitor_listen else { return Ok(None) };
        let flag = "--monitor-listen";
        let listener = bind(flag, address, &look_up(flag, address).await?).await?;
        let url = format!("http://{}", listener.local_addr()?);
        monitor::spawn(listener, readiness.clone(), stop.clone());
        Ok(Some(url))
    }

    fn address(&self, default_port: u16) -> String {
        self.listen.clone().unwrap_or_else(|| format!("127.0.0.1:{default_port}"))
    }

    fn may_be_plain(&self, addresses: &[SocketAddr]) -> bool {
        self.allow_plaintext || addresses.iter().all(|address| address.ip().is_loopback())
    }
}

/// A port with the URL at which its own process calls it. With TLS, that is one more, on loopback.
pub fn with_local_door(port: Port) -> Result<(Vec<Port>, String)> {
    let mut ports = vec![port];
    if ports[0].tls.is_some() {
        let door = std::net::TcpListener::bind("127.0.0.1:0")?;
        door.set_nonblocking(true)?;
        ports.push(TcpListener::from_std(door)?.into());
    }
    let url = ports
        .last()
        .context("there is no port")?
        .url()?
        .replace("//0.0.0.0:", "//127.0.0.1:")
        .replace("//[::]:", "//[::1]:");
    Ok((ports, url))
}

async fn look_up(flag: &str, address: &str) -> Result<Vec<SocketAddr>> {
    Ok(tokio::net::lookup_host(address)
        .await
        .with_context(|| format!("{flag} {address} is not like 127.0.0.1:7420"))?
        .collect())
}

async fn bind(flag: &str, address: &str, addresses: &[SocketAddr]) -> Result<TcpListener> {
    rlimit::increase_nofile_limit(OPEN_FILES)?;
    TcpListener::bind(addresses)
        .await
        .with_context(|| format!("cannot listen on {address}; pick another address with {flag}"))
}
