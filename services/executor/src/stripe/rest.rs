//! Calls to Stripe's API.

use std::{sync::Arc, time::Duration};

use http::{
    Method, StatusCode,
    header::{AUTHORIZATION, CONTENT_TYPE},
};
use outlay_api::{Reason, Refusal, Result};
use outlay_egress::{Egress, SendError};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{VERSION, objects};
use crate::secret::Secret;

const DEADLINE: Duration = Duration::from_secs(10);
const RESPONSE_BYTES_MAX: usize = 4 * 1024 * 1024;

pub struct Rest {
    pub origin: String,
    pub key: Secret,
    pub egress: Arc<Egress>,
}

impl Rest {
    pub async fn call<T: DeserializeOwned>(
        &self,
        method: Method,
        path: &str,
        form: &[(&str, &str)],
    ) -> Result<T> {
        let authorization = self.key.header("Bearer {secret}")?;
        let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(form).finish();
        let sending = async {
            let request = self.egress.request(method, &format!("{}{path}", self.origin))?;
            let request =
                request.header(AUTHORIZATION, authorization).header("stripe-version", VERSION);
            let request =
                request.header(CONTENT_TYPE, "application/x-www-form-urlencoded").body(form);
            let response =
                request.timeout(DEADLINE).send().await.map_err(SendError::without_url)?;
            anyhow::Ok((
                response.status(),
                outlay_egress::read(response, RESPONSE_BYTES_MAX).await?,
            ))
        };
        let unavailable = |cause: String| {
            Refusal::new(Reason::Unavailable, format!("The call to Stripe failed: {cause}."))
        };
        let (status, body) =
            sending.await.map_err(|error| unavailable(error.root_cause().to_string()))?;
        let body = self.key.redact(&body);
        match status {
            StatusCode::OK => objects::read(&body),
            StatusCode::BAD_REQUEST => {
                let error: Value = objects::read(&body)?;
                Err(Refusal::invalid(
                    "Stripe",
                    error["error"]["message"].as_str().unwrap_or("it refused the request"),
                ))
            }
            // Stripe's own message quotes a part of the key.
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Refusal::new(
                Reason::Internal,
                "Stripe refused the executor's `api_key`. Tell the operator.",
            )),
            _ => Err(unavailable(format!("it answered {status}"))),
        }
    }
}
