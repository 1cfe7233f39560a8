//! What an orchestrator and Prometheus ask of a process: whether it lives and is ready, and its metrics.

use std::time::Duration;

use http::{Request, Response, StatusCode};
use prometheus::TextEncoder;
use tokio::{net::TcpListener, sync::watch};
use tonic::body::Body;

use crate::{
    metrics,
    serve::{CancellationToken, Port},
    web::respond,
};

const PROBE_PERIOD: Duration = Duration::from_secs(1);
const PROBE_DEADLINE: Duration = Duration::from_secs(2);

/// Whether a service can reach its own store. By default it has none, and is ready.
#[derive(Clone, Default)]
pub struct Readiness(Option<watch::Receiver<bool>>);

impl Readiness {
    /// Probes for as long as anyone may ask.
    pub fn of<F: Future<Output = bool> + Send>(probe: impl Fn() -> F + Send + 'static) -> Self {
        let (sender, receiver) = watch::channel(true);
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(PROBE_PERIOD).await;
                let is_ready = tokio::time::timeout(PROBE_DEADLINE, probe()).await.unwrap_or(false);
                if sender.send(is_ready).is_err() {
                    return;
                }
            }
        });
        Self(Some(receiver))
    }

    pub fn is_ready(&self) -> bool {
        self.0.as_ref().is_none_or(|receiver| *receiver.borrow())
    }

    pub(crate) async fn changed(&mut self) -> bool {
        if let Some(receiver) = &mut self.0
            && receiver.changed().await.is_ok()
        {
            return self.is_ready();
        }
        std::future::pending().await
    }
}

/// It goes on while the service drains, and says then that it is not ready.
pub fn spawn(listener: TcpListener, readiness: Readiness, stop: CancellationToken) {
    metrics::register();
    let front = move |request: Request<Body>| {
        std::future::ready(answer(
            request.uri().path(),
            readiness.is_ready() && !stop.is_cancelled(),
        ))
    };
    tokio::spawn(Port::from(listener).serve(&[], front, CancellationToken::new()));
}

fn answer(path: &str, is_ready: bool) -> Response<Body> {
    let (status, text) = match path {
        "/readyz" if !is_ready => (StatusCode::SERVICE_UNAVAILABLE, "not ready\n".into()),
        "/livez" | "/readyz" => (StatusCode::OK, "ok\n".into()),
        "/metrics" => {
            metrics::READY.set(is_ready.into());
            (
                StatusCode::OK,
                TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default(),
            )
        }
        _ => (StatusCode::NOT_FOUND, "There are /livez, /readyz and /metrics.\n".into()),
    };
    respond(status, "text/plain; version=0.0.4", Body::new(text))
}
