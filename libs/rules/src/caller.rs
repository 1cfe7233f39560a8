//! Who is calling, by the configuration in force, and whether a method admits them.

use outlay_api::{
    Method, Reason, Refusal, Result,
    internal::credential::Kind,
    time::Micros,
    v1::{Access, Actor, Role},
    word,
};

use crate::{Config, config::MemberRecord};

/// A caller whose credential is live and whom the method admits.
#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    /// Someone who is signing in.
    Anonymous,
    Operator,
    /// `minted`: by a token from the operator.
    Agent {
        name: String,
        minted: bool,
    },
    Executor {
        name: String,
        minted: bool,
    },
    /// The id of the member whose invite this is.
    Invitee(String),
    Member {
        id: String,
        role: Role,
        minted: bool,
        issuer: String,
        /// Empty for a minted or outside token.
        session: String,
    },
}

impl Caller {
    pub fn admit(config: &Config, credential: &Kind, method: &Method, now: Micros) -> Result<Self> {
        let caller = Self::identify(config, credential, now)?;
        let access = &method.access;
        let admitted = match &caller {
            Self::Anonymous => access.anyone,
            Self::Operator => access.operator,
            Self::Agent { .. } => access.agent,
            Self::Executor { .. } => access.executor,
            Self::Invitee(_) => access.invite,
            Self::Member { role: Role::Auditor, .. } => access.auditor,
            Self::Member { role, .. } => ranks(*role, access.role()),
        };
        if !admitted {
            let (name, needed, given) = (method.names().1, callers(access), caller.credential());
            let message = format!("{name} needs {needed}, and this is {given}.");
            return Err(Refusal::new(Reason::NotAllowed, message));
        }
        Ok(caller)
    }

    pub fn actor(&self) -> Actor {
        let mut actor = Actor::default();
        match self.clone() {
            Self::Anonymous => {}
            Self::Operator => actor.operator = true,
            Self::Agent { name, minted } => (actor.agent, actor.operator) = (name, minted),
            Self::Executor { name, minted } => (actor.executor, actor.operator) = (name, minted),
            Self::Invitee(id) => actor.member_id = id,
            Self::Member { id, role, minted, issuer, .. } => {
                actor.issuer = issuer;
                (actor.member_id, actor.role, actor.operator) = (id, role.into(), minted);
            }
        }
        actor
    }

    /// The agent that a list is to be narrowed to. An agent gets its own, and is not told which
    /// other names exist.
    pub fn agent_filter(&self, config: &Config, asked: &str) -> Result<String> {
        match self {
            Self::Agent { name, .. } if asked.is_empty() || asked.eq_ignore_ascii_case(name) => {
                Ok(name.clone())
            }
            Self::Agent { .. } => Err(crate::config::not_found("agent", asked)),
            _ => config.agent_filter(asked),
        }
    }

    pub(crate) fn is_at_least(&self, least: Role) -> bool {
        matches!(self, Self::Member { role, .. } if ranks(*role, least))
    }

    fn identify(config: &Config, credential: &Kind, now: Micros) -> Result<Self> {
        let dead = |message: &str| Refusal::new(Reason::BadCredential, message);
        let replaced = || dead("This key was replaced or revoked. Use the current one.");
        let holder = |digest: &[u8]| config.keys.get(digest).cloned();
        let member = |record: &MemberRecord, minted, issuer: &str, session: &str| {
            let (id, role) = (record.member.id.clone(), record.member.role());
            Self::Member { id, role, minted, issuer: issuer.into(), session: session.into() }
        };
        match credential {
            Kind::Anonymous(_) => Ok(Self::Anonymous),
            Kind::Operator(_) => Ok(Self::Operator),
            Kind::AgentKey(digest) => {
                Self::agent(config, holder(digest).ok_or_else(replaced)?, false)
            }
            Kind::Agent(token) => {
                let record = config
                    .agents
                    .get(&token.subject)
                    .filter(|record| record.admission == token.admission);
                Self::agent(config, record.ok_or_else(replaced)?.agent.name.clone(), token.minted)
            }
            Kind::ExecutorKey(digest) => {
                Ok(Self::Executor { name: holder(digest).ok_or_else(replaced)?, minted: false })
            }
            Kind::Executor(token) => {
                let record = config.executors.get(&token.subject).filter(|record| {
                    record.admission == token.admission && !record.executor.removed
                });
                Ok(Self::Executor {
                    name: record.ok_or_else(replaced)?.executor.name.clone(),
                    minted: token.minted,
                })
            }
            Kind::Invite(digest) => holder(digest)
                .filter(|id| config.member(id).is_some_and(|record| now < record.invite_expiry))
                .map(Self::Invitee)
                .ok_or_else(|| {
                    dead("This invite was used, replaced or has expired. Ask an owner.")
                }),
            Kind::Member(token)
                if !token.minted && config.session(&token.session, now).is_none() =>
            {
                Err(dead("This session has ended. Sign in again."))
            }
            Kind::Member(token) => config
                .member(&token.subject)
                .filter(|record| record.admission == token.admission)
                .map(|record| member(record, token.minted, "", &token.session))
                .ok_or_else(|| dead("This token's member was removed. Ask an owner.")),
            Kind::Outside(token) => config
                .member_by_email("email", &token.email)
                .map(|record| member(record, false, &token.issuer, ""))
                .map_err(|_| {
                    dead("This token's address is no member's in this workspace. Ask an owner.")
                }),
        }
    }

    /// A member in whose name a rule is checked, with no credential behind them.
    pub(crate) fn member(id: &str, role: Role) -> Self {
        Self::Member {
            id: id.into(),
            role,
            minted: false,
            issuer: String::new(),
            session: String::new(),
        }
    }

    pub(crate) fn agent(config: &Config, name: String, minted: bool) -> Result<Self> {
        if config.workspace.suspended {
            let message = "The workspace is suspended. Only the operator can resume it.";
            return Err(Refusal::new(Reason::WorkspaceSuspended, message));
        } else if config.workspace.rewound {
            let message = "The workspace is frozen, because its database lost committed entries. An owner must check what was paid, and unfreeze it.";
            return Err(Refusal::new(Reason::WorkspaceFrozen, message));
        } else if config.workspace.frozen {
            let message = "The workspace is frozen. An admin can unfreeze it.";
            return Err(Refusal::new(Reason::WorkspaceFrozen, message));
        } else if config.agent(&name)?.agent.blocked {
            let message = format!("Agent {name} is blocked. An admin can unblock it.");
            return Err(Refusal::new(Reason::AgentBlocked, message));
        }
        Ok(Self::Agent { name, minted })
    }

    fn credential(&self) -> String {
        match self {
            Self::Anonymous => "no credential".into(),
            Self::Operator => "the operator key".into(),
            Self::Agent { .. } => "an agent's key".into(),
            Self::Executor { .. } => "an executor's key".into(),
            Self::Invitee(_) => "an invite".into(),
            Self::Member { role, .. } => {
                format!("a token with the role {}", word(role.as_str_name()))
            }
        }
    }
}

/// Whether `role` has the rights of `least`. An auditor is outside the order.
pub(crate) fn ranks(role: Role, least: Role) -> bool {
    let rank = |role| match role {
        Role::Owner => Some(4),
        Role::Admin => Some(3),
        Role::Approver => Some(2),
        Role::Member => Some(1),
        Role::Auditor | Role::Unspecified => None,
    };
    rank(least).is_some() && rank(role) >= rank(least)
}

fn callers(access: &Access) -> String {
    let role = match access.role() {
        Role::Owner => "an owner's token".into(),
        role => format!("a token with the role {} or above", word(role.as_str_name())),
    };
    let callers = [
        (access.operator, "the operator key"),
        (access.agent, "an agent's key"),
        (access.executor, "an executor's key"),
        (access.invite, "an invite"),
        (access.role() != Role::Unspecified, &role),
        (access.auditor, "an auditor's token"),
    ];
    let admitted = callers.iter().filter(|(admitted, _)| *admitted).map(|&(_, caller)| caller);
    admitted.collect::<Vec<_>>().join(" or ")
}
