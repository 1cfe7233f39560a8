//! The executor: it holds payment credentials, and moves money only for a spend that it redeemed.
//!
//! It is a client of the public API and stores nothing, so replicas need not know of each other.

mod api;
mod config;
mod follow;
mod rail;
mod secret;
mod stripe;
mod web;

use std::{fs, path::Path, sync::Arc};

use anyhow::{Context, ensure};
use api::Tool;
use config::Config;
use futures_util::future::try_join_all;
use http::{Method, Request};
use outlay_api::{Reason, Refusal, Result, v1::ListPayableSpendsRequest};
use outlay_client::Client;
use outlay_rules::text;
use outlay_runtime::{
    Clock,
    serve::{CancellationToken, Port},
    web::refuse,
};
use rail::Payer;
use stripe::Stripe;
use tokio_util::task::TaskTracker;
use tonic::body::Body;
use web::{Incoming, Reply};

pub struct Executor {
    payer: Payer,
    tools: Vec<Tool>,
    stripe: Option<Stripe>,
    /// Payments run here, so that neither a caller who leaves nor a stop cuts one short.
    tasks: TaskTracker,
}

impl Executor {
    /// Reads its file and its secrets, and checks that its key serves the file's tools.
    pub async fn connect(file: &Path, gateway_url: &str, clock: Clock) -> anyhow::Result<Self> {
        let name = || file.display().to_string();
        let source = fs::read_to_string(file).with_context(|| format!("cannot read {}", name()))?;
        let folder = file.parent().unwrap_or(file);
        let Config { key, tools, stripe } =
            Config::read(&source, folder, clock).with_context(name)?;
        let payer = Payer {
            client: Client::new(gateway_url, key.as_ref().map_or("", secret::Secret::expose))?,
        };
        if key.is_some() {
            let served = payer
                .call(ListPayableSpendsRequest::default())
                .await
                .context("the executor's key was not accepted")?
                .tools;
            for tool in tools
                .iter()
                .map(|tool| tool.name.as_str())
                .chain(stripe.as_ref().and_then(Stripe::card_tool))
            {
                ensure!(
                    text::find_tool(&served, tool).is_some(),
                    "{} has the tool {tool}, and this executor's key serves only {}",
                    name(),
                    served.join(", ")
                );
            }
        }
        Ok(Self { payer, tools, stripe, tasks: TaskTracker::new() })
    }

    /// Serves until `stop`, and then finishes the payments under way.
    pub async fn serve(self, ports: Vec<Port>, stop: CancellationToken) -> anyhow::Result<()> {
        let (tasks, executor) = (self.tasks.clone(), Arc::new(self));
        if !executor.tools.is_empty() {
            tasks.spawn(
                stop.clone().run_until_cancelled_owned(follow::spends(Arc::clone(&executor))),
            );
        }
        let front = move |request| Arc::clone(&executor).answer(request);
        let served = try_join_all(
            ports.into_iter().map(|port| port.serve(&[], front.clone(), stop.clone())),
        )
        .await;
        tasks.close();
        tasks.wait().await;
        served.map(drop)
    }

    async fn answer(self: Arc<Self>, request: Request<Body>) -> Reply {
        let answering = async {
            let request = web::receive(request).await?;
            self.tasks.spawn(Arc::clone(&self).route(request)).await.map_err(Refusal::internal)?
        };
        answering.await.unwrap_or_else(|refusal| refuse(None, &refusal))
    }

    async fn route(self: Arc<Self>, request: Incoming) -> Result<Reply> {
        let stripe = self.stripe.as_ref().filter(|_| request.method() == Method::POST);
        match (request.uri().path(), stripe) {
            (path, _) if path.starts_with(api::PREFIX) => api::call(&self, &request).await,
            ("/stripe", Some(stripe)) => stripe.receive(&self, &request).await,
            ("/top-ups", Some(stripe)) => stripe.top_up(&self.payer, &request).await,
            _ => Err(Refusal::new(
                Reason::NotFound,
                "This executor has nothing there. Call /tools/TOOL/PATH, or, if Stripe is set up, POST to /stripe or /top-ups.",
            )),
        }
    }

    fn tool(&self, name: &str) -> Option<&Tool> {
        self.tools.iter().find(|tool| tool.name.eq_ignore_ascii_case(name))
    }
}
