//! The fields of Stripe's objects that are used. Amounts are in Stripe's minor units.

use std::collections::HashMap;

use outlay_api::{Refusal, Result};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

#[derive(Deserialize)]
pub struct Event {
    #[serde(rename = "type")]
    pub kind: String,
    pub account: Option<String>,
    pub data: Data,
}

#[derive(Deserialize)]
pub struct Data {
    pub object: Value,
}

/// Another object, whether or not Stripe has expanded it.
#[derive(Deserialize)]
#[serde(untagged)]
pub enum Link {
    Id(String),
    Expanded { id: String },
}

#[derive(Deserialize)]
pub struct Authorization {
    pub id: String,
    pub card: Link,
    pub merchant_data: Merchant,
    pub status: String,
    pub approved: bool,
    /// Only while Stripe waits for the answer. For an increment, its amount is what is added.
    pub pending_request: Option<PendingRequest>,
    /// The requests that have been answered, in order.
    pub request_history: Vec<PastRequest>,
    pub transactions: Vec<Transaction>,
}

#[derive(Deserialize)]
pub struct PendingRequest {
    pub amount: i64,
    pub currency: String,
}

#[derive(Deserialize)]
pub struct PastRequest {
    pub approved: bool,
}

#[derive(Deserialize)]
pub struct Merchant {
    pub network_id: String,
    pub name: Option<String>,
    pub category_code: Option<String>,
}

#[derive(Deserialize)]
pub struct Transaction {
    pub id: String,
    /// Below zero when money leaves: a capture, or a refund that is taken back.
    pub amount: i64,
    pub currency: String,
    pub created: i64,
    pub card: Link,
    pub merchant_data: Merchant,
    pub authorization: Option<Link>,
}

#[derive(Deserialize)]
pub struct Session {
    pub id: String,
    pub url: Option<String>,
    pub payment_status: String,
    pub amount_total: Option<i64>,
    pub currency: Option<String>,
    pub metadata: Option<HashMap<String, String>>,
}

impl Link {
    pub fn id(&self) -> &str {
        let (Self::Id(id) | Self::Expanded { id }) = self;
        id
    }
}

pub fn read<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|error| Refusal::invalid("Stripe's JSON", error))
}

impl Data {
    pub fn read<T: DeserializeOwned>(&self) -> Result<T> {
        T::deserialize(&self.object).map_err(|error| Refusal::invalid("the event's object", error))
    }
}
