//! Members' passkeys. Once a member has one, a stolen session can neither add nor remove any.

use outlay_api::{
    Reason, Refusal, Result,
    v1::{
        AddPasskeyRequest, Passkey, RemovePasskeyRequest, Role,
        change::{Action, Subject},
    },
};

use super::{Edit, already_exists, sessions};
use crate::{Caller, Config, Draft, config::not_found, passkey, text};

const PASSKEYS_MAX: usize = 20;
/// WebAuthn's own bound of 1,023 bytes, in base64.
const ID_BYTES_MAX: usize = 1364;

pub fn add(config: &Config, caller: &Caller, request: &AddPasskeyRequest) -> Result<Edit<Passkey>> {
    sessions::own(caller)?;
    let passkey = Passkey {
        member_id: caller.actor().member_id,
        create_time: None,
        removed: false,
        ..request.passkey.clone().unwrap_or_default()
    };
    let held = of(config, &passkey.member_id).len();
    let id = text::bounded("id", &passkey.id, ID_BYTES_MAX)?;
    if id.is_empty() || passkey::public_key(&passkey).is_none() {
        return Err(Refusal::invalid(
            "passkey",
            "give its id, and a public key of the algorithm -7, -8 or -257",
        ));
    } else if passkey::relying_party(text::line("origin", &passkey.origin)?).is_none() {
        return Err(Refusal::invalid("origin", "a passkey needs https, or localhost"));
    } else if config.passkeys.contains_key(id) {
        return Err(already_exists("That passkey has been added.".into()));
    } else if held >= PASSKEYS_MAX {
        return Err(Refusal::invalid(
            "passkey",
            format!("a member has at most {PASSKEYS_MAX}; remove one"),
        ));
    } else if held > 0 {
        passkey::check(
            config,
            &passkey.member_id,
            request.signature.as_ref(),
            &format!("add passkey {id}"),
        )?;
    }
    Ok(Edit::new(
        Draft::change(caller.actor(), Action::Created, Subject::Passkey(passkey.clone())),
        passkey,
    ))
}

pub fn remove(
    config: &Config,
    caller: &Caller,
    request: &RemovePasskeyRequest,
) -> Result<Edit<Passkey>> {
    let actor = caller.actor();
    let known =
        config.passkeys.get(&request.id).ok_or_else(|| not_found("passkey", &request.id))?;
    if known.member_id != actor.member_id && !caller.is_at_least(Role::Owner) {
        return Err(Refusal::new(
            Reason::NotAllowed,
            "Only an owner may remove someone else's passkey.",
        ));
    } else if known.member_id == actor.member_id && !actor.operator {
        passkey::check(
            config,
            &known.member_id,
            request.signature.as_ref(),
            &format!("remove passkey {}", known.id),
        )?;
    }
    let passkey = Passkey { removed: true, create_time: None, ..known.clone() };
    Ok(Edit::new(Draft::change(actor, Action::Removed, Subject::Passkey(passkey.clone())), passkey))
}

pub(super) fn of(config: &Config, member_id: &str) -> Vec<Passkey> {
    config.passkeys.values().filter(|passkey| passkey.member_id == member_id).cloned().collect()
}
