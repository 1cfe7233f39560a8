//! MCP over streamable HTTP. It keeps no session, so any replica can take any request.

use std::sync::Arc;

use http::{HeaderValue, Request, Response, StatusCode, header::WWW_AUTHENTICATE};
use outlay_client::Client;
use outlay_runtime::{serve, web};
use rmcp::transport::streamable_http_server::{
    StreamableHttpServerConfig, StreamableHttpService, session::never::NeverSessionManager,
};
use serde_json::json;
use tonic::body::Body;

use crate::{ExecutorDoor, Server};

const PATH: &str = "/mcp";
const METADATA: &str = "/.well-known/oauth-protected-resource";

pub struct Web {
    service: StreamableHttpService<Server, NeverSessionManager>,
    client: Client,
    public_url: String,
}

impl Web {
    pub fn new(client: Client, public_url: &str, executor: Option<ExecutorDoor>) -> Self {
        let server =
            Server { client: client.clone(), agent_key: None, executor: executor.map(Arc::new) };
        // Every request needs a bearer key, which a page that rebinds a name does not have.
        let mut config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_allowed_origins([public_url]);
        config.legacy_session_mode = false;
        config.json_response = true;
        config.max_request_body_bytes = web::REQUEST_BYTES_MAX;
        Self {
            service: StreamableHttpService::new(move || Ok(server.clone()), Arc::default(), config),
            client,
            public_url: public_url.into(),
        }
    }

    pub fn serves(path: &str) -> bool {
        path == PATH || path.strip_prefix(METADATA).is_some_and(|rest| ["", PATH].contains(&rest))
    }

    pub async fn serve(&self, request: Request<Body>) -> Response<Body> {
        if request.uri().path() != PATH {
            let metadata = json!({ "resource": format!("{}{PATH}", self.public_url), "resource_name": "Outlay", "bearer_methods_supported": ["header"] });
            return web::respond(StatusCode::OK, web::JSON, Body::new(metadata.to_string()));
        }
        match crate::admit(&self.client, serve::bearer(request.headers()).map(String::from)).await {
            Ok(()) => self.service.handle(request).await.map(Body::new),
            Err(refusal) => {
                let mut response = web::refuse(None, &refusal);
                let challenge =
                    format!("Bearer resource_metadata=\"{}{METADATA}{PATH}\"", self.public_url);
                response.headers_mut().extend(
                    HeaderValue::try_from(challenge)
                        .ok()
                        .map(|challenge| (WWW_AUTHENTICATE, challenge)),
                );
                response
            }
        }
    }
}
