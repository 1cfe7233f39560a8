//! A stand-in for a paid API. It answers only callers who have its key, and states each call's cost.

use std::env;

use http::{Request, Response, StatusCode};
use outlay_runtime::serve::{self, CancellationToken};
use serde_json::json;
use tokio::net::TcpListener;
use tonic::body::Body;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let (key, listener) = (env::var("FORECAST_KEY")?, TcpListener::bind("127.0.0.1:0").await?);
    println!("http://{}", listener.local_addr()?);
    let answer = move |request: Request<Body>| {
        let (status, body) = match serve::bearer(request.headers()) {
            // Like some real APIs, it is careless with the key.
            Some(given) if given == key => {
                (StatusCode::OK, json!({ "forecast": "rain", "cost": 0.04, "key": given }))
            }
            _ => (StatusCode::UNAUTHORIZED, json!({ "error": "unknown key" })),
        };
        let mut response = Response::new(Body::new(body.to_string()));
        *response.status_mut() = status;
        std::future::ready(response)
    };
    serve::Port::from(listener).serve(&[], answer, CancellationToken::new()).await
}
