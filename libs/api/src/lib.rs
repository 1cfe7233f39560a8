//! Outlay's generated messages, which are its model, and the few types that guard their invariants.

pub mod channel;
mod ids;
pub mod json;
mod refusal;
pub mod time;
pub mod visible;

#[allow(clippy::all, clippy::restriction, reason = "generated code")]
mod generated {
    include!(concat!(env!("OUT_DIR"), "/packages.rs"));
}

pub use generated::outlay::{internal::v1 as internal, v1};
pub use ids::{SpendId, WorkspaceId};
pub use refusal::RETRY_AFTER;
pub use v1::{Reason, Refusal, spend::State};

/// The result of anything that a caller may be refused.
pub type Result<T, E = Refusal> = std::result::Result<T, E>;

/// The encoded descriptors of the public API.
pub const PUBLIC_DESCRIPTORS: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/public.binpb"));

/// A method's gRPC path and who may call it, as its proto declares.
#[derive(Clone, Copy, Debug)]
pub struct Method {
    pub path: &'static str,
    /// Whether it answers with a stream of its response.
    pub is_stream: bool,
    pub access: v1::Access,
}

/// A request message. Each belongs to exactly one method.
pub trait Rpc: prost::Message + Default + 'static {
    type Response: prost::Message + Default + 'static;
    const METHOD: Method;
}

include!(concat!(env!("OUT_DIR"), "/methods.rs"));

impl Method {
    /// The service's full name and the method's own.
    pub fn names(&self) -> (&'static str, &'static str) {
        self.path.trim_start_matches('/').split_once('/').unwrap_or_default()
    }
}

/// The word that people use for an enum value: `SCOPE_AGENT` is "agent".
pub fn word(proto_name: &str) -> String {
    proto_name.trim_start_matches("SCOPE_").replace('_', " ").to_lowercase()
}

impl std::fmt::Display for v1::Money {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.value, self.currency)
    }
}

impl std::fmt::Display for v1::Quantity {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} {}", self.value, self.name)
    }
}
