//! Outbound HTTP to URLs that tenants choose: no proxy, no redirects, a deadline, a bound on the
//! body, and no internal address unless the operator allows it.

mod address;

use std::{
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use address::Filter;
use anyhow::{Context, Result, anyhow, ensure};
pub use ipnet::IpNet;
use reqwest::{
    Client, Method,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect,
};
pub use reqwest::{Error as SendError, RequestBuilder, Response, Url};

/// Well inside the deadline of the call that is waiting for it.
const DEADLINE: Duration = Duration::from_secs(3);
const BODY_BYTES_MAX: usize = 256 * 1024;

#[derive(Default)]
pub struct Egress {
    allowed: Arc<[IpNet]>,
    /// For `http` and for `https`. Each is made at its first use, since one reads the system's
    /// certificates, and a server that calls no one must start without them.
    clients: [OnceLock<Result<Client, String>>; 2],
}

impl Egress {
    /// `allowed` are the internal networks that may be reached, and the only ones without TLS.
    pub fn new(allowed: Vec<IpNet>) -> Self {
        Self { allowed: allowed.into(), ..Self::default() }
    }

    /// For a URL that the operator chose, which may be internal. Without TLS it must be this machine.
    pub fn to_operators(url: &str) -> Result<Self> {
        let networks = if url.starts_with("https://") {
            ["0.0.0.0/0", "::/0"]
        } else {
            ["127.0.0.0/8", "::1/128"]
        };
        let egress =
            Self::new(networks.iter().map(|network| network.parse()).collect::<Result<_, _>>()?);
        ensure!(egress.check(url).is_ok(), "it must use https, or be on loopback");
        Ok(egress)
    }

    /// Checks what can be told from a URL alone. A name's addresses are checked at each connection.
    pub fn check(&self, url: &str) -> Result<Url> {
        let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.context("it is not a URL like https://example.com/outlay")?;
        ensure!(
            url.username().is_empty() && url.password().is_none(),
            "it must not hold a password"
        );
        // A literal address is never resolved, so it would miss the filter there.
        let literal =
            url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().ok());
        let may_pass = literal
            .map_or(url.scheme() == "https" || !self.allowed.is_empty(), |address| {
                self.filter(&url).passes(address)
            });
        ensure!(may_pass, address::REFUSAL);
        Ok(url)
    }

    /// A request that is yet to be sent. Its deadline may be changed.
    pub fn request(&self, method: Method, url: &str) -> Result<RequestBuilder> {
        let url = self.check(url)?;
        Ok(self.client(&url)?.request(method, url))
    }

    pub async fn get(&self, url: &str) -> Result<String> {
        body(self.request(Method::GET, url)?).await
    }

    pub async fn post_json(
        &self,
        url: &str,
        headers: &[(&str, String)],
        json: String,
    ) -> Result<String> {
        let request =
            self.request(Method::POST, url)?.header("content-type", "application/json").body(json);
        body(headers.iter().fold(request, |request, (name, value)| request.header(*name, value)))
            .await
    }

    fn filter(&self, url: &Url) -> Filter {
        Filter { allowed: Arc::clone(&self.allowed), has_tls: url.scheme() == "https" }
    }

    fn client(&self, url: &Url) -> Result<&Client> {
        let filter = self.filter(url);
        let client = self.clients[usize::from(filter.has_tls)].get_or_init(|| {
            let client = Client::builder()
                .no_proxy()
                .redirect(redirect::Policy::none())
                .connect_timeout(DEADLINE)
                .timeout(DEADLINE);
            let client = if filter.has_tls { client } else { client.tls_certs_only([]) };
            client.dns_resolver(filter).build().map_err(|error| format!("{:#}", anyhow!(error)))
        });
        client.as_ref().map_err(|error| anyhow!("cannot set up HTTP: {error}"))
    }
}

impl Resolve for Filter {
    fn resolve(&self, name: Name) -> Resolving {
        let filter = self.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let passed: Vec<SocketAddr> = found.filter(|found| filter.passes(found.ip())).collect();
            if passed.is_empty() {
                return Err(address::REFUSAL.into());
            }
            Ok::<Addrs, _>(Box::new(passed.into_iter()))
        })
    }
}

/// A response's whole body.
pub async fn read(mut response: Response, bytes_max: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(SendError::without_url)? {
        body.extend(chunk);
        ensure!(body.len() <= bytes_max, "its answer is larger than {} KiB", bytes_max / 1024);
    }
    Ok(body)
}

/// The text of a successful answer.
pub async fn body(request: RequestBuilder) -> Result<String> {
    let response = request.send().await.map_err(SendError::without_url)?;
    ensure!(response.status().is_success(), "it answered {}", response.status());
    String::from_utf8(read(response, BODY_BYTES_MAX).await?).context("its answer is not UTF-8")
}
