//! Making a redeemed call, and telling what it cost.

use http::{
    HeaderMap,
    header::{CONTENT_ENCODING, CONTENT_TYPE},
};
use outlay_api::{Refusal, Result, v1::Spend};
use outlay_egress::{RequestBuilder, Response};
use outlay_rules::{destination, money};
use serde_json::Value;

use super::{Call, Tool, tool::Cost};
use crate::{
    rail::{Outcome, Rail},
    web::{self, Reply},
};

const RESPONSE_BYTES_MAX: usize = 16 * 1024 * 1024;
/// Any other header could carry a session, or send the agent's own key elsewhere.
const HEADERS_PASSED: [&str; 2] = ["content-type", "retry-after"];

impl Rail for &Tool {
    /// The API's response, or why there is none.
    type Receipt = Result<Reply, String>;

    async fn pay(self, spend: &Spend) -> (Outcome, Self::Receipt) {
        let not_sent = |cause: String| (Outcome::NotPaid(cause.clone()), Err(cause));
        let request = match self.prepare(spend) {
            Ok(request) => request,
            Err(refusal) => return not_sent(refusal.message),
        };
        let (outcome, receipt) = match request.send().await {
            Ok(response) => self.conclude(response).await,
            Err(error) if error.is_connect() => {
                let cause = anyhow::Error::from(error);
                return not_sent(format!(
                    "{} could not be reached: {}",
                    self.origin,
                    cause.root_cause()
                ));
            }
            Err(_) => (
                Outcome::Open,
                Err("The call was sent and not answered, so it may have been paid for.".into()),
            ),
        };
        if matches!(outcome, Outcome::Open) {
            tracing::warn!(spend = spend.id, "the outcome is unknown; reconcile it");
        }
        (outcome, receipt)
    }
}

impl Tool {
    /// An agent may have written the spend itself, so nothing in it is taken on trust.
    fn prepare(&self, spend: &Spend) -> Result<RequestBuilder> {
        if spend.amount.as_ref() != Some(&self.price) {
            return Err(Refusal::invalid(
                "amount",
                format!("a call of {} must be for {}", self.name, self.price),
            ));
        } else if !destination::same(&spend.destination, &self.origin) {
            return Err(Refusal::invalid(
                "destination",
                format!("{} pays only {}", self.name, self.origin),
            ));
        }
        let call: Call = serde_json::from_str(&spend.arguments).map_err(|_| {
            Refusal::invalid(
                "arguments",
                "give the texts `method` and `path`, and perhaps `contentType` and `body`",
            )
        })?;
        let (method, url) = self.admit(&call)?;
        let mut request = self.egress.request(method, url.as_str()).map_err(Refusal::internal)?;
        if !call.content_type.is_empty() {
            request = request.header(CONTENT_TYPE, call.content_type);
        }
        let request =
            request.header("idempotency-key", &spend.id).header("accept-encoding", "identity");
        Ok(request.headers(self.headers.clone()).body(call.body).timeout(self.timeout))
    }

    async fn conclude(&self, response: Response) -> (Outcome, Result<Reply, String>) {
        let (status, headers) = (response.status(), response.headers().clone());
        let body = match headers.get(CONTENT_ENCODING) {
            Some(encoding) if encoding != "identity" => {
                Err("it is compressed, so it cannot be checked for the credential".into())
            }
            _ => outlay_egress::read(response, RESPONSE_BYTES_MAX)
                .await
                .map_err(|error| error.to_string()),
        };
        let body = body.map(|body| self.secret.redact(&body));
        let outcome = match self.stated_cost(&headers, body.as_deref().unwrap_or_default()) {
            Some(cost) => Outcome::Paid(cost),
            None if self.free_statuses.contains(&status.as_u16()) => {
                Outcome::NotPaid(format!("The API answered {status}."))
            }
            None if status.is_server_error() => Outcome::Open,
            None => Outcome::Paid(self.price.value.clone()),
        };
        let reply = body.map(|body| {
            let mut reply = web::reply(status, body);
            reply.headers_mut().remove(CONTENT_TYPE);
            let passed =
                HEADERS_PASSED.into_iter().filter_map(|name| Some((name, headers.get(name)?)));
            passed.fold(reply, |reply, (name, value)| {
                web::with_header(reply, name, self.secret.redact(value.as_bytes()))
            })
        });
        (
            outcome,
            reply.map_err(|cause| {
                format!("The API answered {status}, but its body is withheld: {cause}.")
            }),
        )
    }

    fn stated_cost(&self, headers: &HeaderMap, body: &[u8]) -> Option<String> {
        let text = match &self.cost {
            Cost::Fixed => return None,
            Cost::Header(name) => {
                String::from_utf8(self.secret.redact(headers.get(name)?.as_bytes())).ok()?
            }
            Cost::Pointer(pointer) => {
                match serde_json::from_slice::<Value>(body).ok()?.pointer(pointer)? {
                    Value::String(text) => text.clone(),
                    // This spelling has the digits that were sent, and never an exponent.
                    number => number.as_f64()?.to_string(),
                }
            }
        };
        Some(money::money(money::parse_rounding_up(&text)?, self.price.currency.clone()).value)
    }
}
