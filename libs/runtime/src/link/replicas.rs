//! The replicas behind a link. A name stands for every address that it has, as a headless service's does.

use std::{
    net::IpAddr,
    sync::{Arc, Weak},
    time::Duration,
};

use anyhow::{Context, Result};
use http::Uri;
use outlay_keys::Keys;
use parking_lot::RwLock;

use super::peer::{Credentials, Peer};

const LOOK_UP_PERIOD: Duration = Duration::from_secs(2);

pub struct Replicas {
    /// For each URL.
    peers: Vec<RwLock<Vec<Arc<Peer>>>>,
    credentials: Credentials,
}

impl Replicas {
    pub fn new(urls: &[String], keys: &Keys, allow_plaintext: bool) -> Result<Arc<Self>> {
        let (credentials, mut peers, mut names) = (Credentials::new(keys)?, Vec::new(), Vec::new());
        for url in urls {
            let parts = url.parse::<Uri>().ok().and_then(|uri| {
                Some((uri.scheme_str()?.to_owned(), uri.host()?.to_owned(), uri.port_u16()?))
            });
            let (scheme, host, port) = parts.with_context(|| {
                format!("{url} is not a URL with a port; write one like http://127.0.0.1:7421")
            })?;
            let is_loopback = is_loopback(&host);
            anyhow::ensure!(
                scheme == "https" || is_loopback || allow_plaintext,
                "{url} would be called unencrypted. Use https, or add --allow-plaintext"
            );
            if address(&host).is_none() && !is_loopback {
                names.push((peers.len(), scheme, format!("{host}:{port}")));
            }
            peers.push(RwLock::new(vec![Arc::new(Peer::new(url, &credentials)?)]));
        }
        let replicas = Arc::new(Self { peers, credentials });
        for name in names {
            tokio::spawn(follow(Arc::downgrade(&replicas), name));
        }
        Ok(replicas)
    }

    /// Rendezvous hashing keeps a workspace on one replica. That is for speed: any replica is correct.
    pub fn in_order_for(&self, workspace: i64) -> Vec<Arc<Peer>> {
        let mut order = Vec::new();
        self.peers.iter().for_each(|peers| order.extend_from_slice(&peers.read()));
        order.sort_by_cached_key(|peer| (peer.is_down(), peer.weight(workspace)));
        order
    }
}

/// Whether what is sent to a host stays on this machine.
pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || address(host).is_some_and(|address| address.is_loopback())
}

fn address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

/// While a name has no address, the last that it had are kept.
async fn follow(replicas: Weak<Replicas>, (place, scheme, name): (usize, String, String)) {
    while let (found, Some(replicas)) = (tokio::net::lookup_host(&name).await, replicas.upgrade()) {
        let known = replicas.peers[place].read().clone();
        let peer = |url: String| {
            known
                .iter()
                .find(|peer| peer.url == url)
                .cloned()
                .or_else(|| Peer::new(&url, &replicas.credentials).ok().map(Arc::new))
        };
        let peers: Vec<_> = found
            .into_iter()
            .flatten()
            .filter_map(|address| peer(format!("{scheme}://{address}")))
            .collect();
        if !peers.is_empty() {
            *replicas.peers[place].write() = peers;
        }
        drop(replicas);
        tokio::time::sleep(LOOK_UP_PERIOD).await;
    }
}
