//! What ends an open spend with no command: its time, or a change to what it rested on.
//!
//! Every use of a spend asks this first, so nothing depends on when the sweeper comes by.

use outlay_api::{Reason, Result, State, time::Micros, v1::Actor};

use super::{Next, Stored, decide::set_state, quorum};
use crate::{
    Config,
    allowlist::{find_destination, is_for},
    entry, payee_name, text,
};

pub fn lapse(config: &Config, stored: &Stored, now: Micros) -> Next {
    let Some(due) = entry::due(&stored.spend) else { return Ok(None) };
    let (state, reason, cause) = match withdrawal(config, stored)? {
        Some((reason, cause)) => (State::Withdrawn, reason, cause),
        None if now < due => return Ok(None),
        None if stored.spend.state() == State::Pending => {
            (State::Expired, Reason::TimeRanOut, "No one decided it in time.")
        }
        None => (State::Expired, Reason::TimeRanOut, "No executor redeemed it in time."),
    };
    let mut spend = stored.spend.clone();
    set_state(&mut spend, state, reason, format!("{cause} To try again, ask with a new key."));
    stored.next(config, Actor::default(), spend, "", now).map(Some)
}

fn withdrawal(config: &Config, stored: &Stored) -> Result<Option<(Reason, &'static str)>> {
    let (spend, asked) = (&stored.spend, stored.step.config_version);
    let record = config.agent(&spend.agent)?;
    let authorized = spend.state() == State::Authorized;
    let payee_edited = config
        .payees
        .records
        .get(&payee_name::key(&spend.payee))
        .is_some_and(|record| record.last_edit > asked);
    let still_trusted = config
        .payee(&spend.payee)
        .filter(|payee| is_for(payee, &spend.agent))
        .and_then(|payee| find_destination(payee, &spend.destination))
        .is_some_and(|listed| !listed.needs_review);

    Ok(Some(if config.workspace.suspended {
        (Reason::WorkspaceSuspended, "The workspace was suspended.")
    } else if config.last_freeze > asked {
        (Reason::WorkspaceFrozen, "The workspace was frozen or suspended.")
    } else if record.last_block > asked {
        (Reason::AgentBlocked, "Its agent was blocked.")
    } else if record.agent.sponsor_id != spend.sponsor_id || record.agent.team != spend.team {
        (Reason::AgentChanged, "Its agent has another sponsor or team.")
    } else if config.sponsor(&spend.sponsor_id).is_none_or(|sponsor| sponsor.admission > asked) {
        (Reason::SponsorInactive, "Its agent's sponsor lost that right.")
    } else if text::find_tool(&record.agent.tools, &spend.tool).is_none() {
        (Reason::ToolNotGranted, "Its agent no longer has the tool.")
    } else if payee_edited && !(authorized && still_trusted) {
        (Reason::PayeeChanged, "Its payee was changed or removed.")
    } else if config.grants.get(&spend.grant_id).is_some_and(|record| record.grant.revoked) {
        (Reason::GrantRevoked, "The grant that authorized it was revoked.")
    } else if authorized && !quorum::is_met(config, spend, asked) {
        (Reason::ApproverInactive, "Someone who approved it no longer has the authority.")
    } else {
        return Ok(None);
    }))
}
