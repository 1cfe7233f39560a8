//! The events that webhooks are told of.

use outlay_api::{
    State, WorkspaceId,
    time::{self, Micros},
    v1::{Delivery, Entry, Spend, delivery::Status},
    word,
};

use crate::{entry, summary};

pub const PENDING: &str = "spend.pending";
pub const ALERT: &str = "cap.alert";
pub const CHECKPOINT: &str = "ledger.checkpoint";
pub const TEST: &str = "webhook.test";

/// A delivery's id has its event's place in this list, so new ones go at the end.
pub const NAMES: [&str; 14] = [
    PENDING,
    "spend.approved",
    "spend.declined",
    "spend.authorized",
    "spend.denied",
    "spend.redeemed",
    "spend.settled",
    "spend.failed",
    "spend.refunded",
    "spend.expired",
    "spend.withdrawn",
    "spend.cancelled",
    ALERT,
    CHECKPOINT,
];

pub fn raised_by(entry: &Entry) -> Vec<&'static str> {
    let Some((step, spend)) =
        entry::step(entry).and_then(|step| Some((step, step.spend.as_ref()?)))
    else {
        return Vec::new();
    };
    let what = match (step.previous_state(), spend.state()) {
        (State::Pending, State::Pending) => return Vec::new(),
        (State::Pending, State::Authorized) => "approved",
        (State::Settled, _) => "refunded",
        (_, state) => state.as_str_name(),
    };
    let name = NAMES.into_iter().find(|name| {
        name.strip_prefix("spend.").is_some_and(|name| name.eq_ignore_ascii_case(what))
    });
    name.into_iter()
        .chain((spend.state() == State::Authorized && !spend.alerts.is_empty()).then_some(ALERT))
        .collect()
}

/// A delivery that is due at `time`. The same event always gets the same id, and ids sort by time.
pub fn delivery(
    workspace: WorkspaceId,
    webhook_id: &str,
    event: &str,
    time: Micros,
    sequence: i64,
) -> Delivery {
    let place = NAMES.iter().position(|name| *name == event).unwrap_or(0xff);
    Delivery {
        id: format!("{}{sequence:012x}{place:02x}{:016x}", id_prefix(time), workspace.0),
        webhook_id: webhook_id.into(),
        event: event.into(),
        sequence,
        event_time: Some(time::timestamp(time)),
        status: Status::Waiting.into(),
        next_attempt_time: Some(time::timestamp(time)),
        ..Delivery::default()
    }
}

/// What the ids of deliveries at this time begin with.
pub fn id_prefix(time: Micros) -> String {
    format!("msg_{:014x}", time.max(0))
}

/// A spend's event in a sentence. What the agent chose is in quotes.
pub fn sentence(event: &str, spend: &Spend) -> String {
    let (agent, sum) = (&spend.agent, spend.amount.clone().unwrap_or_default());
    let to = summary::recipient(spend);
    match event {
        PENDING => format!(
            "Agent {agent} asks to pay {sum} {to} ({}).",
            word(spend.reason().as_str_name())
        ),
        ALERT => {
            let alerts = spend.alerts.iter().map(|cap| {
                format!(
                    "Past {}% of {}: {} {} left.",
                    cap.alert_percent, cap.rule, cap.left, cap.unit
                )
            });
            alerts.collect::<Vec<_>>().join(" ")
        }
        _ => format!("Agent {agent}, {sum} {to}: {}.", event.trim_start_matches("spend.")),
    }
}
