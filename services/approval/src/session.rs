//! Tokens for members, agents and executors.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{AcceptInviteRequest, FindIdentityRequest, Identity},
    time::{self, DAY, MINUTE, Micros, SECOND},
    v1::{LoginRequest, MintTokenRequest, Session},
};
use outlay_runtime::Context;

use crate::Parts;

const LOGIN_LIFETIME: Micros = 90 * DAY;
const MINTED_LIFETIME_DEFAULT: Micros = 15 * MINUTE;
const MINTED_LIFETIME_MAX: Micros = DAY;

pub async fn login(parts: Arc<Parts>, call: Context, _: LoginRequest) -> Result<Session> {
    let identity = parts.policy.relay(call.clone(), &AcceptInviteRequest {}).await?;
    session(&parts, call.workspace, identity, LOGIN_LIFETIME)
}

pub async fn mint_token(
    parts: Arc<Parts>,
    call: Context,
    request: MintTokenRequest,
) -> Result<Session> {
    let call = call.within(&request.workspace_id, &parts.keys)?;
    let workspace = call.workspace;
    let find = FindIdentityRequest { whom: Some(request.clone()) };
    let identity = parts.policy.relay(call, &find).await?;
    let lifetime = match Micros::from(request.lifetime_seconds) * SECOND {
        0 => MINTED_LIFETIME_DEFAULT,
        lifetime @ 1..=MINTED_LIFETIME_MAX => lifetime,
        _ => return Err(Refusal::invalid("lifetime_seconds", "give 1 to 86400")),
    };
    session(&parts, workspace, identity, lifetime)
}

fn session(
    parts: &Parts,
    workspace: WorkspaceId,
    identity: Identity,
    lifetime: Micros,
) -> Result<Session> {
    let holder = identity.credential.and_then(|credential| credential.kind);
    let holder = holder.ok_or_else(|| Refusal::internal("an identity names no one"))?;
    let now = parts.clock.now();
    let end = (now + lifetime) / SECOND * SECOND;
    Ok(Session {
        token: parts.keys.sign_token(workspace, holder, now..end)?,
        expire_time: Some(time::timestamp(end)),
        workspace_id: workspace.to_string(),
        ..identity.session.unwrap_or_default()
    })
}
