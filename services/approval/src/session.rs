//! Signing in, and tokens for members, agents and executors.

use std::sync::Arc;

use outlay_api::{
    Refusal, Result, WorkspaceId,
    internal::{BeginSessionRequest, FindIdentityRequest, Identity},
    time::{self, DAY, MINUTE, Micros, SECOND},
    v1::{sign_in::Method, *},
};
use outlay_runtime::Context;
use sha2::{Digest, Sha256};

use crate::{Parts, code};

const TERMINAL_LIFETIME: Micros = 90 * DAY;
const BROWSER_LIFETIME: Micros = 7 * DAY;
const CHALLENGE: &str = "passkey challenge";
const MINTED_LIFETIME_DEFAULT: Micros = 15 * MINUTE;
const MINTED_LIFETIME_MAX: Micros = DAY;

pub async fn login(parts: Arc<Parts>, call: Context, request: LoginRequest) -> Result<Session> {
    begin(
        &parts,
        call,
        (Method::Invite, request.in_browser),
        &rand::random::<[u8; 16]>(),
        Default::default(),
    )
    .await
}

pub async fn options(
    parts: Arc<Parts>,
    _: Context,
    _: GetSignInOptionsRequest,
) -> Result<SignInOptions> {
    let challenge = code::seal(&parts, CHALLENGE, code::LIFETIME, Default::default())?;
    Ok(SignInOptions { challenge, single_sign_on: parts.provider.is_some() })
}

pub async fn with_passkey(
    parts: Arc<Parts>,
    call: Context,
    request: SignInWithPasskeyRequest,
) -> Result<Session> {
    let (_, once) = code::open(&parts, CHALLENGE, &request.challenge)?;
    let workspace = request.user_handle.split(' ').next().and_then(|id| id.parse().ok());
    let workspace = workspace
        .ok_or_else(|| Refusal::invalid("user_handle", "it is not that of an Outlay passkey"))?;
    let proof = BeginSessionRequest { passkey: Some(request), ..Default::default() };
    begin(&parts, Context { workspace, ..call }, (Method::Passkey, true), &once, proof).await
}

/// The session's id derives from `once`, so the ledger lets each proof be used one time.
pub async fn begin(
    parts: &Parts,
    call: Context,
    (method, in_browser): (Method, bool),
    once: &[u8],
    proof: BeginSessionRequest,
) -> Result<Session> {
    let workspace = call.workspace;
    let lifetime = if in_browser { BROWSER_LIFETIME } else { TERMINAL_LIFETIME };
    let sign_in = SignIn {
        id: format!("ses_{}", hex::encode(&Sha256::digest(once)[..12])),
        method: method.into(),
        in_browser,
        expire_time: Some(time::timestamp(parts.clock.now() + lifetime)),
        ..SignIn::default()
    };
    let identity =
        parts.policy.relay(call, &BeginSessionRequest { sign_in: Some(sign_in), ..proof }).await?;
    session(parts, workspace, identity, lifetime)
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
