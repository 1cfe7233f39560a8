//! Top-ups of a prepaid balance. Only the signed event of a paid session adds to one.

use http::{Method, StatusCode};
use outlay_api::{
    Refusal, Result,
    v1::{Credit, CreditBalanceRequest, GetWorkspaceRequest, Money},
};
use outlay_egress::Url;
use outlay_rules::money;
use serde::Deserialize;
use serde_json::json;

use super::{objects::Session, rest::Rest, units};
use crate::{
    config::Setting,
    rail::Payer,
    secret::{Secret, Source},
    web::{self, Incoming, Reply},
};

/// In metadata, which unlike `client_reference_id` cannot be set by whoever opens a payment link.
const WORKSPACE_FIELD: &str = "outlay_workspace";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckoutFile {
    operator_key: Source,
    success_url: String,
}

pub struct Checkout {
    /// Credit is the operator's to give. An executor's key is made by the workspace that would gain.
    operator_key: Secret,
    success_url: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TopUp {
    value: String,
    currency: String,
}

impl CheckoutFile {
    pub fn read(&self, setting: &Setting) -> Result<Checkout> {
        Url::parse(&self.success_url).map_err(|error| Refusal::invalid("success_url", error))?;
        let operator_key = self.operator_key.read("operator_key", setting.folder)?;
        Ok(Checkout { operator_key, success_url: self.success_url.clone() })
    }
}

impl Checkout {
    /// Answers an admin with the hosted page at which to pay.
    pub async fn begin(&self, payer: &Payer, rest: &Rest, request: &Incoming) -> Result<Reply> {
        let workspace =
            web::as_caller(&payer.client, request)?.call(GetWorkspaceRequest {}).await?.id;
        let TopUp { value, currency } = serde_json::from_slice(request.body()).map_err(|_| {
            Refusal::invalid("body", r#"write it like {"value": "50.00", "currency": "USD"}"#)
        })?;
        let sum = money::read("value", Some(&Money { value, currency }))?;
        let form = [
            ("mode", "payment"),
            ("success_url", &self.success_url),
            ("line_items[0][quantity]", "1"),
            ("line_items[0][price_data][currency]", &sum.currency.to_lowercase()),
            ("line_items[0][price_data][unit_amount]", &units::to_minor(&sum)?.to_string()),
            ("line_items[0][price_data][product_data][name]", "Prepaid balance"),
            (&format!("metadata[{WORKSPACE_FIELD}]"), &workspace),
        ];
        let session: Session = rest.call(Method::POST, "/v1/checkout/sessions", &form).await?;
        Ok(web::reply(StatusCode::OK, json!({ "id": session.id, "url": session.url }).to_string()))
    }

    pub async fn credit(&self, payer: &Payer, session: Session) -> Result<()> {
        let workspace = session.metadata.unwrap_or_default().remove(WORKSPACE_FIELD);
        let is_paid = session.payment_status == "paid";
        let Some(workspace_id) = workspace.filter(|id| is_paid && !id.is_empty()) else {
            return Ok(());
        };
        let paid = session.amount_total.zip(session.currency);
        let (amount, currency) =
            paid.ok_or_else(|| Refusal::invalid("the session", "it has no amount"))?;
        let credit = Credit {
            idempotency_key: format!("stripe:{}", session.id),
            amount: Some(units::from_minor(amount, &currency)?),
            expire_time: None,
        };
        let operator = payer.client.with_credential(self.operator_key.expose())?;
        operator.call(CreditBalanceRequest { workspace_id, credit: Some(credit) }).await.map(drop)
    }
}
