//! Plain HTTP bodies and replies, for the ports that serve JSON.

use bytes::Bytes;
use http::{HeaderValue, Response, StatusCode, header};
use http_body_util::BodyExt;
use outlay_api::{RETRY_AFTER, Reason, Refusal, Result, json};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::timeout,
};
use tonic::body::Body;

use crate::serve::DEADLINE;

pub const JSON: &str = "application/json";
/// Holds the largest policy file or spend with room to spare.
pub const REQUEST_BYTES_MAX: usize = 1024 * 1024;

/// Far more than nearly any request, so that only large ones are counted against the budget.
const SMALL_BYTES_MAX: usize = 4096;
/// The bytes of large requests that a process holds at one time.
static BUDGET: Semaphore = Semaphore::const_new(64 * 1024 * 1024);

/// A body that gives its share of the budget back when it is dropped.
struct Counted(Vec<u8>, SemaphorePermit<'static>);

pub async fn read_body(mut body: Body) -> Result<Bytes> {
    let reading = async {
        let first = next_data(&mut body).await?.unwrap_or_default();
        let mut next = next_data(&mut body).await?;
        if next.is_none() && first.len() <= SMALL_BYTES_MAX {
            return Ok(first);
        }
        let mut whole = Counted(Vec::new(), share(0)?);
        whole.add(&first)?;
        while let Some(data) = next {
            whole.add(&data)?;
            next = next_data(&mut body).await?;
        }
        Ok(Bytes::from_owner(whole))
    };
    timeout(DEADLINE, reading)
        .await
        .map_err(|_| Refusal::invalid("body", "it did not arrive within 10 s"))?
}

async fn next_data(body: &mut Body) -> Result<Option<Bytes>> {
    let frame = body
        .frame()
        .await
        .transpose()
        .map_err(|error| Refusal::invalid("body", error.message()))?;
    Ok(frame.and_then(|frame| frame.into_data().ok()))
}

fn share(bytes: usize) -> Result<SemaphorePermit<'static>> {
    BUDGET.try_acquire_many(bytes.try_into().unwrap_or(u32::MAX)).map_err(|_| Refusal::busy())
}

impl Counted {
    fn add(&mut self, data: &[u8]) -> Result<()> {
        if self.0.len() + data.len() > REQUEST_BYTES_MAX {
            return Err(Refusal::invalid("request", "it is larger than 1 MiB; send less"));
        }
        self.0.extend_from_slice(data);
        if self.0.len() > SMALL_BYTES_MAX {
            self.1.merge(share(self.0.len() - self.1.num_permits())?);
        }
        Ok(())
    }
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// With the refusal's own status, unless another is given.
pub fn refuse(status: Option<StatusCode>, refusal: &Refusal) -> Response<Body> {
    let status = status.unwrap_or(json::status(refusal).1);
    let mut response = respond(status, JSON, Body::new(json::write_refusal(refusal).to_string()));
    response.headers_mut().extend(
        (refusal.reason() == Reason::Busy)
            .then(|| (header::RETRY_AFTER, RETRY_AFTER.as_secs().into())),
    );
    response
}

pub fn respond(status: StatusCode, content_type: &'static str, body: Body) -> Response<Body> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CACHE_CONTROL, "no-store"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    response
        .headers_mut()
        .extend(headers.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}
