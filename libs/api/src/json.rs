//! The API's JSON form: the standard protobuf mapping.

use std::sync::LazyLock;

use prost::Message;
use prost_reflect::{DescriptorPool, DynamicMessage, MethodDescriptor};
use serde_json::Value;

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
    let message =
        DynamicMessage::decode(describe(method)?.output(), response).map_err(Refusal::internal)?;
    serde_json::to_string(&message).map_err(Refusal::internal)
}

/// The same as a tree, for callers that take it apart.
pub fn response_value(method: &Method, response: &[u8]) -> Result<Value> {
    serde_json::from_str(&write_response(method, response)?).map_err(Refusal::internal)
}

fn describe(method: &Method) -> Result<MethodDescriptor> {
    let (service, name) = method.names();
    POOL.clone()?
        .get_service_by_name(service)
        .and_then(|service| service.methods().find(|method| method.name() == name))
        .ok_or_else(|| Refusal::internal(format_args!("{} is not public", method.path)))
}
