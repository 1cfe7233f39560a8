//! Whose each card is, and what a charge to one is as a spend.

use std::collections::BTreeMap;

use outlay_api::{
    Reason, Result,
    v1::{GetSpendByAttemptRequest, Money, RequestSpendRequest, Spend},
};
use outlay_rules::text;
use serde::Deserialize;
use serde_json::json;

use super::objects::{Link, Merchant};
use crate::rail::Payer;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CardsFile {
    tool: String,
    cards: BTreeMap<String, String>,
    #[serde(default)]
    merchants: BTreeMap<String, String>,
}

pub struct Cards {
    pub tool: String,
    /// By card id.
    agents: BTreeMap<String, String>,
    /// By network id.
    payees: BTreeMap<String, String>,
}

impl CardsFile {
    pub fn read(&self) -> Result<Cards> {
        let agents =
            self.cards.iter().map(|(card, agent)| Ok((card.clone(), text::name("cards", agent)?)));
        Ok(Cards {
            tool: text::tool("tool", &self.tool)?,
            agents: agents.collect::<Result<_>>()?,
            payees: self.merchants.clone(),
        })
    }
}

impl Cards {
    pub fn agent(&self, card: &Link) -> Option<&String> {
        self.agents.get(card.id())
    }

    /// A merchant chooses its own name, so the network's id for it is the destination.
    pub fn charge(
        &self,
        key: String,
        card: &Link,
        merchant: &Merchant,
        amount: Money,
    ) -> RequestSpendRequest {
        let Merchant { network_id, name, category_code } = merchant;
        let own_name = name.as_ref().filter(|name| text::line("name", name).is_ok());
        RequestSpendRequest {
            idempotency_key: key,
            tool: self.tool.clone(),
            amount: Some(amount),
            payee: self.payees.get(network_id).or(own_name).unwrap_or(network_id).clone(),
            destination: network_id.clone(),
            arguments: json!({ "card": card.id(), "category": category_code, "merchant": name })
                .to_string(),
            ..Default::default()
        }
    }
}

/// Names one of an authorization's requests: the first, or an increment. As the attempt that redeems
/// a spend, it is how any replica finds that spend again.
pub fn attempt(authorization: &str, request: usize) -> String {
    format!("stripe issuing {authorization} {request}")
}

pub async fn redeemed_by(payer: &Payer, attempt_id: &str) -> Result<Option<Spend>> {
    match payer.call(GetSpendByAttemptRequest { attempt_id: attempt_id.into() }).await {
        Err(refusal) if refusal.reason() == Reason::NotFound => Ok(None),
        found => found.map(Some),
    }
}
