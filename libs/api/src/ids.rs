use std::{fmt, str::FromStr};

use crate::Refusal;

/// A tenant. No store call can be written without one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct WorkspaceId(pub i64);

/// A spend's id. It derives from the workspace, the agent and the idempotency key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SpendId(pub [u8; 16]);

impl WorkspaceId {
    /// Stands in where the operator calls, who belongs to no workspace.
    pub const NONE: Self = Self(0);
}

impl fmt::Display for WorkspaceId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "ws_{:016x}", self.0)
    }
}

impl FromStr for WorkspaceId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let problem = "a workspace's id is `ws_` and 16 hex digits";
        let bytes = decode(text, "ws_").ok_or_else(|| Refusal::invalid("workspace_id", problem))?;
        Ok(Self(i64::from_be_bytes(bytes)))
    }
}

impl fmt::Display for SpendId {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "spd_{:032x}", u128::from_be_bytes(self.0))
    }
}

impl FromStr for SpendId {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self, Refusal> {
        let problem = "a spend's id is `spd_` and 32 hex digits";
        decode(text, "spd_").map(Self).ok_or_else(|| Refusal::invalid("id", problem))
    }
}

fn decode<const N: usize>(text: &str, prefix: &str) -> Option<[u8; N]> {
    let mut bytes = [0; N];
    hex::decode_to_slice(
        text.strip_prefix(prefix).filter(|digits| digits.len() == 2 * N)?,
        &mut bytes,
    )
    .ok()?;
    Some(bytes)
}
