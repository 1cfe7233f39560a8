//! Members' sessions. Each is an entry, so ending one takes effect on every replica.

use std::cmp::Reverse;

use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{BeginSessionRequest, CodeHolder, FindCodeHolderRequest, Identity},
    time::{self, Micros},
    v1::{
        change::{Action, Subject},
        entry::Fact,
        sign_in::Method,
        *,
    },
};

use super::{Edit, identities, members, passkeys};
use crate::{
    Caller, Config, Draft,
    config::{MemberRecord, not_found},
    passkey,
};

pub fn begin(
    config: &Config,
    caller: &Caller,
    request: &BeginSessionRequest,
    now: Micros,
) -> Result<Edit<Identity>> {
    let asked = request.sign_in.clone().unwrap_or_default();
    let refused = |message: &str| Refusal::new(Reason::BadCredential, message);
    let mut actor = Actor::default();
    let record = match (asked.method(), request) {
        (Method::Invite, _) => config
            .member(&caller.actor().member_id)
            .ok_or_else(|| Refusal::internal("an invite has no member"))?,
        (Method::Passkey, BeginSessionRequest { passkey: Some(signed), .. }) => {
            let record = signed.user_handle.split_once(' ').and_then(|(_, id)| config.member(id));
            let has_signed = |record: &&MemberRecord| {
                passkey::check(
                    config,
                    &record.member.id,
                    signed.signature.as_ref(),
                    &signed.challenge,
                )
                .is_ok()
            };
            record.filter(has_signed).ok_or_else(|| {
                refused("That passkey is not a member's here. Use another, or ask an owner.")
            })?
        }
        (Method::SingleSignOn, BeginSessionRequest { outside: Some(outside), .. }) => {
            actor.issuer.clone_from(&outside.issuer);
            config.member_by_email("email", &outside.email).map_err(|_| {
                refused("That address is no member's in this workspace. Ask an owner.")
            })?
        }
        (Method::Code, BeginSessionRequest { code: Some(holder), .. }) => {
            actor.operator = holder.session_id.is_empty();
            let lasts = |record: &&MemberRecord| {
                record.admission == holder.admission
                    && (holder.session_id.is_empty()
                        || config.session(&holder.session_id, now).is_some())
            };
            config
                .member(&holder.member_id)
                .filter(lasts)
                .ok_or_else(|| refused("The session that made this code has ended. Get another."))?
        }
        _ => return Err(Refusal::internal("a sign-in has no proof")),
    };
    if config.sessions.contains_key(&asked.id) {
        return Err(refused("That has been used to sign in. Start again."));
    }
    let sign_in = SignIn { member_id: record.member.id.clone(), ..asked };
    let member = &record.member;
    let identity = identities::of_member(record, Some(&sign_in.id));
    actor.member_id.clone_from(&member.id);
    if member.joined {
        return Ok(Edit::new(
            Draft::change(
                Actor { role: member.role, ..actor },
                Action::Created,
                Subject::SignIn(sign_in),
            ),
            identity,
        ));
    }
    let mut draft =
        members::draft(caller, Action::Joined, &Member { joined: true, ..member.clone() });
    draft.entry.actor = Some(actor);
    if let Some(Fact::Change(change)) = &mut draft.entry.fact {
        change.first_sign_in = Some(sign_in);
    }
    Ok(Edit::new(draft, identity))
}

pub fn code_holder(
    config: &Config,
    caller: &Caller,
    request: &FindCodeHolderRequest,
) -> Result<CodeHolder> {
    let (record, session_id) = match caller {
        Caller::Operator => (
            config.check_exists().and_then(|()| config.member_by_email("email", &request.email))?,
            "",
        ),
        _ if !request.email.is_empty() => {
            return Err(Refusal::new(
                Reason::NotAllowed,
                "Only the operator may make a code for someone else.",
            ));
        }
        _ => (whose(config, caller, "")?, own(caller)?),
    };
    Ok(CodeHolder {
        member_id: record.member.id.clone(),
        admission: record.admission,
        session_id: session_id.into(),
    })
}

pub fn viewer(config: &Config, caller: &Caller, workspace: WorkspaceId) -> Result<Viewer> {
    let member = whose(config, caller, "")?.member.clone();
    Ok(Viewer {
        workspace_id: workspace.to_string(),
        workspace: Some(config.workspace.clone()),
        session_id: own(caller).unwrap_or_default().into(),
        passkeys: passkeys::of(config, &member.id),
        user_handle: format!("{workspace} {}", member.id),
        member: Some(member),
    })
}

pub fn list(
    config: &Config,
    caller: &Caller,
    request: &ListSessionsRequest,
    now: Micros,
) -> Result<ListSessionsResponse> {
    let id = &whose(config, caller, &request.email)?.member.id;
    let theirs = config.sessions.values().filter(|session| session.member_id == *id);
    let mut sessions: Vec<_> =
        theirs.filter_map(|session| config.session(&session.id, now)).cloned().collect();
    sessions.sort_by_key(|session| Reverse(session.create_time.map(time::micros)));
    Ok(ListSessionsResponse { sessions, passkeys: passkeys::of(config, id) })
}

pub fn end(
    config: &Config,
    caller: &Caller,
    request: &EndSessionRequest,
    now: Micros,
) -> Result<Edit<SignIn>> {
    let id = if request.id.is_empty() { own(caller)? } else { request.id.trim() };
    let may_end = |session: &&SignIn| {
        session.member_id == caller.actor().member_id || caller.is_at_least(Role::Owner)
    };
    let session =
        config.session(id, now).filter(may_end).ok_or_else(|| not_found("session", id))?;
    let ended = SignIn { ended: true, create_time: None, ..session.clone() };
    Ok(Edit::new(
        Draft::change(caller.actor(), Action::Removed, Subject::SignIn(ended.clone())),
        ended,
    ))
}

/// The caller's session. A short token must not be a way to lasting access, so it has none.
pub(super) fn own(caller: &Caller) -> Result<&str> {
    match caller {
        Caller::Member { session, .. } if !session.is_empty() => Ok(session),
        _ => Err(Refusal::new(
            Reason::NotAllowed,
            "This needs a session, and the token was minted or is from an outside issuer. Sign in.",
        )),
    }
}

fn whose<'a>(config: &'a Config, caller: &Caller, email: &str) -> Result<&'a MemberRecord> {
    let id = caller.actor().member_id;
    let record = if email.is_empty() {
        config.member(&id).ok_or_else(|| not_found("member", &id))
    } else {
        config.member_by_email("email", email)
    }?;
    if record.member.id != id && !caller.is_at_least(Role::Owner) {
        return Err(Refusal::new(
            Reason::NotAllowed,
            "Only an owner may see someone else's sessions.",
        ));
    }
    Ok(record)
}
