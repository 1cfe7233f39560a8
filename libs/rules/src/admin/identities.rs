//! Whom a token stands for.

use outlay_api::{
    Refusal, Result,
    internal::{Credential, FindIdentityRequest, Identity, Token, credential::Kind},
    v1::Session,
};

use crate::{
    Config,
    config::{MemberRecord, not_found},
};

/// Whom the operator names.
pub fn find(config: &Config, request: &FindIdentityRequest) -> Result<Identity> {
    config.check_exists()?;
    let whom = request.whom.clone().unwrap_or_default();
    let minted = |subject: &str, admission| Token {
        subject: subject.into(),
        admission,
        minted: true,
        session: String::new(),
    };
    let of_agent = |name: &str| {
        let record = config.agent(name)?;
        let session = Session { agent: record.agent.name.clone(), ..Session::default() };
        Ok(identity(Kind::Agent(minted(&session.agent, record.admission)), session))
    };
    match [
        &whom.email,
        &whom.member_external_id,
        &whom.agent,
        &whom.agent_external_id,
        &whom.executor,
    ]
    .map(String::as_str)
    {
        [email, "", "", "", ""] => Ok(of_member(config.member_by_email("email", email)?, None)),
        ["", id, "", "", ""] => Ok(of_member(external_member(config, id)?, None)),
        ["", "", name, "", ""] => of_agent(name),
        ["", "", "", id, ""] => of_agent(
            config
                .external_agents
                .get(id)
                .ok_or_else(|| not_found("agent with the external id", id))?,
        ),
        ["", "", "", "", name] => {
            let session =
                Session { executor: config.executor(name)?.name.clone(), ..Session::default() };
            let admission =
                config.executors.get(&session.executor).map_or(0, |record| record.admission);
            Ok(identity(Kind::Executor(minted(&session.executor, admission)), session))
        }
        _ => Err(Refusal::invalid("email", "name one member, agent or executor, and no more")),
    }
}

pub(super) fn external_member<'a>(
    config: &'a Config,
    external_id: &str,
) -> Result<&'a MemberRecord> {
    let record = config.external_members.get(external_id).and_then(|id| config.member(id));
    record.ok_or_else(|| not_found("member with the external id", external_id))
}

/// With no session, the token is a minted one.
pub(super) fn of_member(record: &MemberRecord, session: Option<&str>) -> Identity {
    let token = Token {
        subject: record.member.id.clone(),
        admission: record.admission,
        minted: session.is_none(),
        session: session.unwrap_or_default().into(),
    };
    identity(
        Kind::Member(token),
        Session { email: record.member.email.clone(), ..Session::default() },
    )
}

fn identity(kind: Kind, session: Session) -> Identity {
    Identity { credential: Some(Credential { kind: Some(kind) }), session: Some(session) }
}
