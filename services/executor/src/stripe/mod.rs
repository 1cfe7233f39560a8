//! Stripe: cards through Issuing, and top-ups through Checkout.

mod authorize;
mod cards;
mod checkout;
mod objects;
mod outcomes;
mod rest;
mod signature;
mod units;

use std::sync::Arc;

use cards::{Cards, CardsFile};
use checkout::{Checkout, CheckoutFile};
use http::StatusCode;
use objects::Event;
use outlay_api::{Reason, Refusal, Result};
use outlay_runtime::Clock;
use rest::Rest;
use serde::Deserialize;

use crate::{
    Executor,
    config::Setting,
    rail::Payer,
    secret::{Secret, Source},
    web::{self, Incoming, Reply},
};

/// The version of Stripe's API whose objects are read here.
const VERSION: &str = "2026-12-16.endive";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StripeFile {
    api_key: Source,
    webhook_secrets: Vec<Source>,
    origin: Option<String>,
    issuing: Option<CardsFile>,
    checkout: Option<CheckoutFile>,
}

pub struct Stripe {
    rest: Rest,
    /// One for each endpoint, and two while one is rolled.
    webhook_secrets: Vec<Secret>,
    cards: Option<Arc<Cards>>,
    checkout: Option<Checkout>,
    clock: Clock,
}

impl StripeFile {
    pub fn read(&self, setting: &Setting, clock: Clock) -> Result<Stripe> {
        if self.webhook_secrets.is_empty() || (self.issuing.is_none() && self.checkout.is_none()) {
            return Err(Refusal::invalid(
                "stripe",
                "it needs a webhook secret, and `issuing` or `checkout`",
            ));
        }
        let secrets = self
            .webhook_secrets
            .iter()
            .map(|source| source.read("webhook_secrets", setting.folder));
        Ok(Stripe {
            rest: Rest {
                origin: setting
                    .origin("origin", self.origin.as_deref().unwrap_or("https://api.stripe.com"))?,
                key: self.api_key.read("api_key", setting.folder)?,
                egress: Arc::clone(&setting.egress),
            },
            webhook_secrets: secrets.collect::<Result<_>>()?,
            cards: self.issuing.as_ref().map(CardsFile::read).transpose()?.map(Arc::new),
            checkout: self.checkout.as_ref().map(|checkout| checkout.read(setting)).transpose()?,
            clock,
        })
    }
}

impl Stripe {
    pub fn card_tool(&self) -> Option<&str> {
        self.cards.as_ref().map(|cards| cards.tool.as_str())
    }

    /// Handles a webhook. After an error Stripe sends the event again, so each is safe to repeat.
    pub async fn receive(&self, executor: &Executor, request: &Incoming) -> Result<Reply> {
        let secrets = self.webhook_secrets.iter().map(Secret::expose);
        signature::verify(
            web::header(request, "stripe-signature")?,
            request.body(),
            secrets,
            self.clock.now(),
        )?;
        let Event { kind, account, data } = objects::read(request.body())?;
        let payer = &executor.payer;
        // A connected account writes its own objects, so it could name any workspace or card.
        let kind = if account.is_none() { kind.as_str() } else { "" };
        let handled = match (kind, &self.cards, &self.checkout) {
            ("issuing_authorization.request", Some(cards), _) => {
                let approved = authorize::answer(executor, cards, data.read()).await;
                let reply = web::reply(
                    StatusCode::OK,
                    serde_json::json!({ "approved": approved }).to_string(),
                );
                return Ok(web::with_header(reply, "stripe-version", VERSION));
            }
            ("issuing_authorization.created" | "issuing_authorization.updated", Some(cards), _) => {
                outcomes::Books { payer, cards, rest: &self.rest }
                    .authorization_changed(data.read()?)
                    .await
            }
            ("issuing_transaction.created" | "issuing_transaction.updated", Some(cards), _) => {
                outcomes::Books { payer, cards, rest: &self.rest }
                    .transaction_changed(data.read()?)
                    .await
            }
            (
                "checkout.session.completed" | "checkout.session.async_payment_succeeded",
                _,
                Some(checkout),
            ) => checkout.credit(payer, data.read()?).await,
            _ => Ok(()),
        };
        handled.inspect_err(|refusal| {
            tracing::warn!(
                kind,
                cause = refusal.message,
                "an event is left for Stripe to send again"
            )
        })?;
        Ok(web::reply(StatusCode::OK, "{}"))
    }

    pub async fn top_up(&self, payer: &Payer, request: &Incoming) -> Result<Reply> {
        let missing = || Refusal::new(Reason::NotFound, "This executor's file has no `checkout`.");
        self.checkout.as_ref().ok_or_else(missing)?.begin(payer, &self.rest, request).await
    }
}
