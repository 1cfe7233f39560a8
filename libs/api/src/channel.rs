//! A gRPC channel that loses no call when a server asks it to connect again, as each does every few minutes.

use std::{
    error::Error,
    pin::Pin,
    task::{Context, Poll},
};

use http::{Request, Response};
use http_body_util::{BodyExt, Full};
use tonic::{body::Body, transport::Channel};
use tower::{BoxError, Service, ServiceExt};

const SENDS_MAX: usize = 4;

/// Sends a call again if it was turned away unread. It reads a request whole, so none may be a stream.
#[derive(Clone)]
pub struct Resending(pub Channel);

impl Service<Request<Body>> for Resending {
    type Response = Response<Body>;
    type Error = BoxError;
    type Future = Pin<Box<dyn Future<Output = Result<Response<Body>, BoxError>> + Send>>;

    fn poll_ready(&mut self, _: &mut Context) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, request: Request<Body>) -> Self::Future {
        let (channel, (head, body)) = (self.0.clone(), request.into_parts());
        Box::pin(async move {
            let request = Request::from_parts(head, Full::new(body.collect().await?.to_bytes()));
            let send = move || channel.clone().oneshot(request.clone().map(Body::new));
            for _ in 1..SENDS_MAX {
                match send().await {
                    Err(error) if was_turned_away(&error) => {}
                    answer => return Ok(answer?),
                }
            }
            Ok(send().await?)
        })
    }
}

/// Whether a call was not read, because its connection had begun to close.
pub fn was_turned_away(error: &(dyn Error + 'static)) -> bool {
    let is_refusal = |error: &h2::Error| {
        error.reason() == Some(h2::Reason::REFUSED_STREAM)
            || (error.is_go_away()
                && error.is_remote()
                && error.reason() == Some(h2::Reason::NO_ERROR))
    };
    std::iter::successors(Some(error), |&error| error.source()).any(|error| {
        error.downcast_ref().is_some_and(is_refusal)
            || error.downcast_ref().is_some_and(hyper::Error::is_canceled)
    })
}
