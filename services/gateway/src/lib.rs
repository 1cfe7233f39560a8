//! The gateway: the public door. It limits, translates and routes, and holds no business rule.
//!
//! It checks only that Outlay issued a credential. Whether that credential may make the call is
//! decided with the configuration in force, behind it.

mod grpc;
mod json;

use std::{collections::HashMap, sync::Arc};

use bytes::Bytes;
use http::{HeaderMap, Request, Response, header::CONTENT_TYPE};
use outlay_api::{Method, PUBLIC_DESCRIPTORS, PUBLIC_METHODS, Reason, Refusal, Result};
use outlay_keys::Keys;
use outlay_runtime::{
    Clock, Context, Link,
    serve::{self, CancellationToken},
    telemetry,
};
use tokio::net::TcpListener;
use tonic::{body::Body, service::Routes};
use tracing::{Instrument, Span};

/// Holds the largest policy file or spend with room to spare.
const REQUEST_BYTES_MAX: usize = 1024 * 1024;
const APPROVAL_SERVICES: [&str; 2] = ["outlay.v1.ApprovalService", "outlay.v1.SessionService"];

pub struct Parts {
    pub policy: Link,
    pub approval: Link,
    pub keys: Arc<Keys>,
    pub clock: Clock,
}

struct Gateway {
    parts: Parts,
    routes: HashMap<&'static str, (Method, Link)>,
}

/// A call whose credential is genuine, waiting for its body.
struct Admitted<'a> {
    link: &'a Link,
    context: Context,
    span: Span,
}

/// Serves the public API as gRPC and as JSON, with health and reflection, until `stop`.
pub async fn serve(
    parts: Parts,
    listener: TcpListener,
    stop: CancellationToken,
) -> anyhow::Result<()> {
    let route = |method: &Method| {
        let link = if APPROVAL_SERVICES.contains(&method.names().0) {
            &parts.approval
        } else {
            &parts.policy
        };
        (method.path, (*method, link.clone()))
    };
    let routes = PUBLIC_METHODS.iter().map(route).collect();
    let gateway = Arc::new(Gateway { parts, routes });

    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(PUBLIC_DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    let standard = Routes::new(reflection().build_v1()?).add_service(reflection().build_v1alpha()?);
    serve::port(listener, standard, move |request| Arc::clone(&gateway).handle(request), stop).await
}

impl Gateway {
    async fn handle(self: Arc<Self>, request: Request<Body>) -> Response<Body> {
        let content_type =
            request.headers().get(CONTENT_TYPE).map_or(&[][..], |value| value.as_bytes());
        let admitted =
            self.routes.get(request.uri().path()).map(|route| self.admit(route, request.headers()));
        match content_type {
            b"application/grpc" | b"application/grpc+proto" => {
                grpc::handle(admitted, request).await
            }
            _ => json::handle(admitted, request).await,
        }
    }

    fn admit<'a>(
        &self,
        (method, link): &'a (Method, Link),
        headers: &HeaderMap,
    ) -> Result<Admitted<'a>> {
        let credential = serve::bearer(headers).ok_or_else(|| {
            let message = "There is no credential. Send it as `authorization: Bearer KEY`.";
            Refusal::new(Reason::BadCredential, message)
        })?;
        let (workspace, kind) = self.parts.keys.verify(credential, self.parts.clock.now())?;
        let trace_parent =
            headers.get(telemetry::TRACE_PARENT).and_then(|value| value.to_str().ok());
        let span = telemetry::span("gateway", method, trace_parent.unwrap_or_default());
        Ok(Admitted {
            link,
            context: Context { workspace, credential: Some(kind), method: *method },
            span,
        })
    }
}

impl Admitted<'_> {
    async fn forward(self, request: Bytes) -> Result<Bytes> {
        let method = self.context.method;
        let forwarding = self.link.forward(self.context, &method, request).instrument(self.span);
        let late = |_| Refusal::unavailable("its other services", "no answer came in time");
        tokio::time::timeout(serve::DEADLINE, forwarding).await.map_err(late)?
    }
}
