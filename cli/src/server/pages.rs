//! What the gateway's port serves beside the API: MCP and the console.

use std::sync::Arc;

use anyhow::Result;
use futures_util::FutureExt;
use outlay_client::Client;
use outlay_gateway::Pages;
use outlay_mcp::{ExecutorDoor, Web};

pub fn new(own_url: &str, public_url: &str, executor_url: Option<&str>) -> Result<Pages> {
    let public_url = public_url.trim_end_matches('/');
    let executor = executor_url.map(ExecutorDoor::new).transpose()?;
    let mcp = Arc::new(Web::new(Client::new(own_url, "")?, public_url, executor));
    Ok(Box::new(move |request| {
        let mcp = Arc::clone(&mcp);
        async move {
            if Web::serves(request.uri().path()) {
                mcp.serve(request).await
            } else {
                outlay_console::serve(&request)
            }
        }
        .boxed()
    }))
}
