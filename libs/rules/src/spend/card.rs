//! What an approver is shown, and the hashes that bind a click and a ticket to it.

use outlay_api::{
    State, WorkspaceId, time,
    v1::{Card, Details, Spend, Step},
};
use sha2::{Digest, Sha256};

use super::quorum;
use crate::{Config, entry, text::quoted, window};

/// Where people decide cards. `{id}` and `{workspace}` are filled in.
#[derive(Clone, Debug)]
pub struct Links {
    pub card: String,
    pub queue: String,
}

pub(super) fn card(
    config: &Config,
    spend: &Spend,
    details: &Details,
    links: &Links,
    workspace: WorkspaceId,
) -> Card {
    let fill =
        |link: &str| link.replace("{id}", &spend.id).replace("{workspace}", &workspace.to_string());
    Card {
        url: fill(&links.card),
        queue_url: fill(&links.queue),
        text: text(spend, details),
        digest: digest(spend, details),
        other_destinations: config.payees.other_destinations(&spend.payee, &spend.destination),
        needs_preview: !details.preview.is_empty() && config.resolver(&spend.tool).is_none(),
    }
}

/// What would be done. The memo and reference are left out: new words do not make a new action.
pub(super) fn action(spend: &Spend, details: &Details) -> [u8; 32] {
    let sum = spend.amount.clone().unwrap_or_default();
    let Spend { agent, tool, payee, destination, .. } = spend;
    hash(
        [
            agent,
            tool,
            &quantities(spend),
            &sum.value,
            &sum.currency,
            payee,
            destination,
            &details.arguments,
            &details.preview,
        ]
        .map(String::as_bytes),
    )
}

/// All that a person is shown of the spend itself.
pub(crate) fn digest(spend: &Spend, details: &Details) -> String {
    let expiry = spend.expire_time.map_or(0, time::micros).to_be_bytes();
    let Spend { id, reference, .. } = spend;
    hex::encode(hash([
        &action(spend, details),
        id.as_bytes(),
        reference.as_bytes(),
        details.memo.as_bytes(),
        &expiry,
    ]))
}

/// What a step's ticket is a MAC of: the card, who may approve it, and who has. A step from which
/// no executor can be given the action has no ticket.
pub(super) fn ticket_terms(step: &Step, spend: &Spend, details: &Details) -> Option<[u8; 32]> {
    if entry::due(spend).is_none() && spend.state() != State::Redeemed {
        return None;
    }
    let quorums = spend.reviews.iter().map(|review| {
        let quorum = review.quorum.unwrap_or_default();
        format!(
            "{} {} {} {} {};",
            review.reason, quorum.by, quorum.size, quorum.exclude_sponsor, quorum.passkey
        )
    });
    let signatures = spend
        .approvals
        .iter()
        .map(|approval| approval.signature.as_ref().map_or(&[][..], |signed| &signed.signature));
    let approvers = hash(
        spend.approvals.iter().map(|approval| approval.member_id.as_bytes()).chain(signatures),
    );
    let place =
        format!("{} {} {} {}", step.number, step.config_version, spend.state, spend.self_paid);
    let (shown, quorums) = (digest(spend, details), quorums.collect());
    let texts = [&shown, &place, &quorums, &spend.sponsor_id, &spend.team, &spend.grant_id];
    Some(hash(texts.map(String::as_bytes).into_iter().chain([&approvers[..]])))
}

fn quantities(spend: &Spend) -> String {
    spend.quantities.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// Each part goes in with its length, so that no two lists of parts hash alike.
fn hash<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> [u8; 32] {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update(u64::try_from(part.len()).unwrap_or(u64::MAX).to_be_bytes());
        hasher.update(part);
    }
    hasher.finalize().into()
}

/// Whatever an agent chose is written as an escaped literal, so it cannot imitate a line of fact.
fn text(spend: &Spend, details: &Details) -> String {
    let Spend { agent, tool, payee, destination, .. } = spend;
    let sum = spend.amount.clone().unwrap_or_default();
    let to =
        if payee.is_empty() { String::new() } else { format!(" to {payee:?} at {destination:?}") };
    let what = if spend.quantities.is_empty() {
        String::new()
    } else {
        format!(" for {}", quantities(spend))
    };
    let mut lines =
        vec![format!("Pay {sum}{to}{what}?"), format!("Asked by: agent {agent}, through {tool}")];
    lines.extend(spend.reviews.iter().map(|review| format!("Why: {}", review.message)));
    lines.dedup();
    lines.extend(spend.history.iter().map(|note| format!("History: {note}")));
    lines.extend(
        spend.room.iter().map(|cap| format!("Room when asked: {} left of {}", cap.left, cap.rule)),
    );
    lines.push(format!("Needs: {}", quorum::everyone(spend)));
    lines.extend(
        spend.approvals.iter().map(|approval| format!("Approved by: {}", quoted(&approval.email))),
    );
    lines.push(format!("Expires: {}", window::spoken(spend.expire_time.map_or(0, time::micros))));
    for (label, json) in [("Preview", &details.preview), ("Arguments", &details.arguments)] {
        if !json.is_empty() {
            // Quotes and backslashes are JSON's own. Only what cannot be seen is spelt out.
            let shown = json.split_inclusive(['"', '\\', '\'']).map(|part| {
                let plain = part.trim_end_matches(['"', '\\', '\'']);
                format!("{}{}", plain.escape_debug(), &part[plain.len()..])
            });
            lines.push(format!("{label}: {}", shown.collect::<String>()));
        }
    }
    for (label, words) in
        [("The agent's reference", &spend.reference), ("The agent says", &details.memo)]
    {
        if !words.is_empty() {
            lines.push(format!("{label}: {words:?}"));
        }
    }
    lines.join("\n")
}
