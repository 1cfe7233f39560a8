//! The console's files. They are the same for everyone: the pages get all that they show from the
//! public API, so fetching a card's link tells nothing and changes nothing.

use bytes::Bytes;
use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Full;
use tonic::body::Body;

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

#[derive(rust_embed::Embed)]
#[folder = "assets"]
struct Assets;

pub fn serve(request: &Request<Body>) -> Response<Body> {
    let path = request.uri().path();
    let file = Assets::get(path.strip_prefix("/assets/").unwrap_or("index.html"));
    let file = file.filter(|_| {
        matches!(*request.method(), Method::GET | Method::HEAD) && !path.starts_with("/.")
    });
    let mut response = Response::builder()
        .header(header::CONTENT_SECURITY_POLICY, POLICY)
        .header(header::X_FRAME_OPTIONS, "DENY")
        .header(header::X_CONTENT_TYPE_OPTIONS, "nosniff")
        .header(header::REFERRER_POLICY, "same-origin")
        .header("cross-origin-opener-policy", "same-origin")
        .header(header::CACHE_CONTROL, "no-cache");
    let mut body = Body::empty();
    match file {
        None => {
            response =
                response.status(StatusCode::NOT_FOUND).header(header::CONTENT_TYPE, "text/plain");
            body = Body::new(
                "Outlay has nothing here. An API path is like /outlay.v1.SpendService/GetSpend.\n"
                    .to_owned(),
            );
        }
        Some(file) => {
            let tag = format!("\"{}\"", hex::encode(&file.metadata.sha256_hash()[..12]));
            response = response.header(header::ETAG, &tag).header(
                header::CONTENT_TYPE,
                format!("{}; charset=utf-8", file.metadata.mimetype()),
            );
            if request.headers().get(header::IF_NONE_MATCH).map(HeaderValue::as_bytes)
                == Some(tag.as_bytes())
            {
                response = response.status(StatusCode::NOT_MODIFIED);
            } else if request.method() == Method::GET {
                body = Body::new(Full::new(Bytes::from(file.data.into_owned())));
            }
        }
    }
    response.body(body).unwrap_or_default()
}
