//! The API's JSON form: the standard protobuf mapping.

mod form;

use std::sync::LazyLock;

pub use form::Form;
use http::StatusCode;
use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::{Value, json};
use tonic::Code;

use crate::{Method, PUBLIC_DESCRIPTORS, Refusal, Result};

static POOL: LazyLock<Result<DescriptorPool>> =
    LazyLock::new(|| DescriptorPool::decode(PUBLIC_DESCRIPTORS).map_err(Refusal::internal));

/// Encodes a method's request from its JSON form. An error names the field.
pub fn read_request(method: &Method, json: &[u8]) -> Result<Vec<u8>> {
    let mut reader = serde_json::Deserializer::from_slice(json);
    let mut track = serde_path_to_error::Track::new();
    let tracked = serde_path_to_error::Deserializer::new(&mut reader, &mut track);
    let request = DynamicMessage::deserialize(describe(method)?.input(), tracked);
    match request.and_then(|request| reader.end().map(|()| request)) {
        Ok(request) => Ok(request.encode_to_vec()),
        Err(error) if error.is_data() => match track.path().to_string().as_str() {
            "." => Err(Refusal::invalid("body", error)),
            path => Err(Refusal::invalid(path, error)),
        },
        Err(error) => Err(Refusal::invalid("body", format_args!("not valid JSON: {error}"))),
    }
}

/// The JSON form of a method's encoded response.
pub fn write_response(method: &Method, response: &[u8]) -> Result<String> {
    Form::of(describe(method)?.output().name())?.to_string(response)
}

/// The same as a tree, for callers that take it apart.
pub fn response_value(method: &Method, response: &[u8]) -> Result<Value> {
    serde_json::from_str(&write_response(method, response)?).map_err(Refusal::internal)
}

pub fn write_refusal(refusal: &Refusal) -> Value {
    let mut json = json!({ "code": status(refusal).0, "reason": refusal.reason().as_str_name(), "message": refusal.message });
    let cap = refusal
        .cap
        .as_ref()
        .and_then(|cap| Form::of("Usage").ok()?.to_string(&cap.encode_to_vec()).ok());
    if let Some(cap) = cap.and_then(|cap| serde_json::from_str(&cap).ok()) {
        json["cap"] = cap;
    }
    json
}

/// A refusal's code, as Connect spells it, and its HTTP status.
pub fn status(refusal: &Refusal) -> (&'static str, StatusCode) {
    match refusal.code() {
        Code::InvalidArgument => ("invalid_argument", StatusCode::BAD_REQUEST),
        Code::FailedPrecondition => ("failed_precondition", StatusCode::BAD_REQUEST),
        Code::Unauthenticated => ("unauthenticated", StatusCode::UNAUTHORIZED),
        Code::PermissionDenied => ("permission_denied", StatusCode::FORBIDDEN),
        Code::NotFound => ("not_found", StatusCode::NOT_FOUND),
        Code::AlreadyExists => ("already_exists", StatusCode::CONFLICT),
        Code::Aborted => ("aborted", StatusCode::CONFLICT),
        Code::ResourceExhausted => ("resource_exhausted", StatusCode::TOO_MANY_REQUESTS),
        Code::Unavailable => ("unavailable", StatusCode::SERVICE_UNAVAILABLE),
        Code::DataLoss => ("data_loss", StatusCode::INTERNAL_SERVER_ERROR),
        _ => ("internal", StatusCode::INTERNAL_SERVER_ERROR),
    }
}

fn describe(method: &Method) -> Result<MethodDescriptor> {
    let (service, name) = method.names();
    POOL.clone()?
        .get_service_by_name(service)
        .and_then(|service| service.methods().find(|method| method.name() == name))
        .ok_or_else(|| Refusal::internal(format_args!("{} is not public", method.path)))
}
