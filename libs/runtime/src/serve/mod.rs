//! Serving a port: TLS, bounds on connections, health and draining.

mod connections;
mod internal;
mod socket;
mod tls;

use std::time::Duration;

use futures_util::FutureExt;
use http::{HeaderMap, Request, Response, header::AUTHORIZATION};
pub use internal::internal;
pub use socket::Socket;
pub use tls::Tls;
use tokio::net::TcpListener;
pub use tokio_util::sync::CancellationToken;
use tonic::{body::Body, service::Routes};
use tonic_health::ServingStatus;
use tonic_reflection::server::Builder as Reflection;
use tower::ServiceExt;

use crate::monitor::Readiness;

/// The longest that any call may take, and so the longest that a stopping service drains.
pub const DEADLINE: Duration = Duration::from_secs(10);
/// Large enough that a full batch never waits for HTTP/2 flow control.
pub(crate) const WINDOW_BYTES: u32 = 4 * 1024 * 1024;
/// A batch fits in one frame, and so in one write.
pub(crate) const FRAME_BYTES: u32 = 256 * 1024;

pub struct Port {
    pub listener: TcpListener,
    pub tls: Option<Tls>,
    pub readiness: Readiness,
}

impl From<TcpListener> for Port {
    fn from(listener: TcpListener) -> Self {
        Self { listener, tls: None, readiness: Readiness::default() }
    }
}

impl Port {
    pub fn url(&self) -> std::io::Result<String> {
        Ok(format!(
            "{}://{}",
            if self.tls.is_some() { "https" } else { "http" },
            self.listener.local_addr()?
        ))
    }

    /// Serves `front` until `stop`. Paths under `/grpc.` go to gRPC's own services: health, and
    /// reflection, which also describes `descriptors`.
    pub async fn serve<F>(
        self,
        descriptors: &'static [u8],
        front: impl Fn(Request<Body>) -> F + Clone + Send + Sync + 'static,
        stop: CancellationToken,
    ) -> anyhow::Result<()>
    where
        F: Future<Output = Response<Body>> + Send + 'static,
    {
        let (health, health_service) = tonic_health::server::health_reporter();
        let reflection = || {
            // The error model's messages are there so that a client can decode a refusal's reason.
            let sets = [
                descriptors,
                tonic_health::pb::FILE_DESCRIPTOR_SET,
                tonic_types::pb::FILE_DESCRIPTOR_SET,
            ];
            sets.into_iter()
                .fold(Reflection::configure(), Reflection::register_encoded_file_descriptor_set)
        };
        let standard = Routes::new(health_service)
            .add_service(reflection().build_v1()?)
            .add_service(reflection().build_v1alpha()?)
            .prepare();
        let standard = std::sync::Arc::new(standard);
        let answer = move |request: Request<Body>| match request.uri().path().starts_with("/grpc.")
        {
            true => Routes::clone(&standard)
                .oneshot(request)
                .map(|Ok(response)| response)
                .boxed()
                .left_future(),
            false => front(request).right_future(),
        };
        let Self { listener, tls, mut readiness } = self;
        let reporting = async {
            while let Some(is_ready) = stop.run_until_cancelled(readiness.changed()).await {
                health
                    .set_service_status(
                        "",
                        if is_ready { ServingStatus::Serving } else { ServingStatus::NotServing },
                    )
                    .await;
            }
            health.set_service_status("", ServingStatus::NotServing).await;
        };
        tokio::join!(reporting, connections::accept(listener, tls, answer, &stop));
        Ok(())
    }
}

/// The credential in an `authorization` header.
pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, credential) = headers.get(AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| credential.trim())
}
