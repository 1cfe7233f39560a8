//! Short-lived codes. What one stands for is encrypted in it, so no replica has to remember it.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{BeginSessionRequest, FindCodeHolderRequest, SealedCode},
    time::{MINUTE, Micros},
    v1::{CreateSignInCodeRequest, Session, SignInCode, SignInWithCodeRequest, sign_in::Method},
};
use outlay_runtime::Context;
use prost::Message;
use sha2::{Digest, Sha256};

use crate::{Parts, session};

pub const LIFETIME: Micros = 5 * MINUTE;
const SIGN_IN: &str = "sign-in code";

pub async fn create(
    parts: Arc<Parts>,
    call: Context,
    request: CreateSignInCodeRequest,
) -> Result<SignInCode> {
    let call = call.within(&request.workspace_id, &parts.keys)?;
    let workspace = call.workspace.0;
    let holder =
        Some(parts.policy.relay(call, &FindCodeHolderRequest { email: request.email }).await?);
    if ![0, 64].contains(&request.challenge.len()) {
        return Err(Refusal::invalid("challenge", "it must be 64 hex digits; copy the link whole"));
    }
    Ok(SignInCode {
        code: seal(
            &parts,
            SIGN_IN,
            LIFETIME,
            SealedCode { workspace, holder, challenge: request.challenge, expiry: 0 },
        )?,
    })
}

pub async fn sign_in(
    parts: Arc<Parts>,
    call: Context,
    request: SignInWithCodeRequest,
) -> Result<Session> {
    let (SealedCode { workspace, holder, challenge, .. }, once) =
        open(&parts, SIGN_IN, &request.code)?;
    if !challenge.is_empty() && challenge != hex::encode(Sha256::digest(&request.secret)) {
        return Err(Refusal::new(
            Reason::BadCredential,
            "That code is for another terminal. Start again.",
        ));
    }
    let call = Context { workspace: WorkspaceId(workspace), ..call };
    let proof = BeginSessionRequest { code: holder, ..Default::default() };
    session::begin(&parts, call, (Method::Code, challenge.is_empty()), &once, proof).await
}

pub fn seal(parts: &Parts, purpose: &str, lifetime: Micros, sealed: SealedCode) -> Result<String> {
    let sealed = SealedCode { expiry: parts.clock.now() + lifetime, ..sealed };
    Ok(URL_SAFE_NO_PAD.encode(parts.keys.encrypt(
        WorkspaceId::NONE,
        purpose,
        &sealed.encode_to_vec(),
    )?))
}

/// What is in a code, and its bytes, which are the same however it is spelt.
pub fn open(parts: &Parts, purpose: &str, code: &str) -> Result<(SealedCode, Vec<u8>)> {
    let bytes = URL_SAFE_NO_PAD.decode(code.trim()).unwrap_or_default();
    let sealed = parts
        .keys
        .decrypt(WorkspaceId::NONE, purpose, &bytes)
        .and_then(|plain| SealedCode::decode(&*plain).ok());
    let refused = || {
        Refusal::new(
            Reason::BadCredential,
            format!("That {purpose} has expired, or is not from this server. Start again."),
        )
    };
    Ok((sealed.filter(|sealed| parts.clock.now() < sealed.expiry).ok_or_else(refused)?, bytes))
}
