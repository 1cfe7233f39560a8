//! Members.

use outlay_api::{
    Reason, Refusal, Result,
    v1::{
        AddMemberRequest, ListMembersRequest, ListMembersResponse, Member, Money,
        RemoveMemberRequest, Role, SetMemberLimitsRequest, SetMemberRoleRequest,
        change::{Action, Subject},
    },
};

use super::{Edit, already_exists};
use crate::{Caller, Config, Draft, money, page, text};

/// What only the service can make for a new member: a random id, and the digest of an invite.
pub struct Invitation {
    pub member_id: String,
    pub digest: [u8; 32],
}

pub fn add(
    config: &Config,
    caller: &Caller,
    request: &AddMemberRequest,
    invitation: &Invitation,
) -> Result<Edit<Member>> {
    let (email, role) = (text::email("email", &request.email)?, known(request.role())?);
    // Someone who returns keeps their id, so caps that name them still bind.
    let id = config.emails.get(&email).unwrap_or(&invitation.member_id).clone();
    let action = match config.member(&id) {
        // An invite that signed in an existing member would let an owner act as them.
        Some(record) if record.member.joined => {
            return Err(already_exists(format!("{email} is a member. Set their role instead.")));
        }
        Some(record) => keep_an_owner(config, &record.member, role).map(|()| Action::Updated)?,
        None => Action::Created,
    };
    let kept = config.member(&id).map(|record| record.member.clone()).unwrap_or_default();
    let member = Member { id, email, role: role.into(), ..kept };
    Ok(Edit::new(draft(caller, action, &member).with_key(&invitation.digest), member))
}

pub fn set_limits(
    config: &Config,
    caller: &Caller,
    request: &SetMemberLimitsRequest,
) -> Result<Edit<Member>> {
    let old = &config.member_by_email("email", &request.email)?.member;
    let tools = match request.tools.as_slice() {
        [] if request.any_tool => Vec::new(),
        [] => old.tools.clone(),
        tools => text::tools("tools", tools)?,
    };
    let keeps_limits = request.approval_limits.is_empty() && !request.any_amount;
    let mut approval_limits: Vec<Money> =
        if keeps_limits { old.approval_limits.clone() } else { Vec::new() };
    for limit in &request.approval_limits {
        let limit = money::read("approval_limits", Some(limit))?;
        config.policy.check_currency(&limit.currency)?;
        if approval_limits.iter().any(|other| other.currency == limit.currency) {
            return Err(Refusal::invalid("approval_limits", "give one limit for each currency"));
        }
        approval_limits.push(limit);
    }
    Ok(replace(caller, old, Member { tools, approval_limits, ..old.clone() }))
}

pub fn set_role(
    config: &Config,
    caller: &Caller,
    request: &SetMemberRoleRequest,
) -> Result<Edit<Member>> {
    let old = &config.member_by_email("email", &request.email)?.member;
    let role = known(request.role())?;
    keep_an_owner(config, old, role)?;
    Ok(replace(caller, old, Member { role: role.into(), ..old.clone() }))
}

pub fn remove(
    config: &Config,
    caller: &Caller,
    request: &RemoveMemberRequest,
) -> Result<Edit<Member>> {
    let old = &config.member_by_email("email", &request.email)?.member;
    keep_an_owner(config, old, Role::Unspecified)?;
    let member = Member { removed: true, ..old.clone() };
    Ok(Edit::new(draft(caller, Action::Removed, &member), member))
}

pub fn list(config: &Config, request: &ListMembersRequest) -> Result<ListMembersResponse> {
    let (members, next_page_token) =
        page::of_map(&config.emails, (request.page_size, &request.page_token), |id| {
            config.member(id).map(|record| record.member.clone())
        })?;
    Ok(ListMembersResponse { members, next_page_token })
}

pub(super) fn replace(caller: &Caller, old: &Member, member: Member) -> Edit<Member> {
    if member == *old {
        return Edit::unchanged(member);
    }
    Edit::new(draft(caller, Action::Updated, &member), member)
}

pub(super) fn known(role: Role) -> Result<Role> {
    if role == Role::Unspecified {
        return Err(Refusal::invalid(
            "role",
            "give one of owner, admin, approver, member, auditor",
        ));
    }
    Ok(role)
}

/// An owner who has not signed in may never do so, so they cannot replace one who has.
pub(super) fn keep_an_owner(config: &Config, member: &Member, new_role: Role) -> Result<()> {
    let replaces = |other: &Member| {
        other.id != member.id
            && other.role() == Role::Owner
            && !other.removed
            && (other.joined || !member.joined)
    };
    let loses_an_owner = member.role() == Role::Owner && new_role != Role::Owner;
    if loses_an_owner && !config.members.values().any(|record| replaces(&record.member)) {
        let message = "The last owner stays. Make another member an owner, and have them sign in.";
        return Err(Refusal::new(Reason::LastOwner, message));
    }
    Ok(())
}

pub(super) fn draft(caller: &Caller, action: Action, member: &Member) -> Draft {
    let stored = Member { email: String::new(), ..member.clone() };
    let mut draft = Draft::change(caller.actor(), action, Subject::Member(stored));
    draft.details.email.clone_from(&member.email);
    draft
}
