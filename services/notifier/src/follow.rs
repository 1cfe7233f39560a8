//! Turning a workspace's new entries into deliveries.

use std::sync::Arc;

use outlay_api::{
    Result, WorkspaceId,
    internal::{
        Outbox, ReadSubscriptionsRequest, SaveDeliveriesRequest, ScanEntriesRequest, Subscription,
    },
    time::{MINUTE, Micros},
    v1::{Delivery, Entry},
};
use outlay_rules::{entry, event};

use crate::{Notifier, send};

/// A checkpoint goes out at the end of each such period in which the ledger grew.
const CHECKPOINT_PERIOD: Micros = 5 * MINUTE;

pub async fn outbox(
    notifier: Arc<Notifier>,
    Outbox { workspace, mut reached, head }: Outbox,
) -> Result<()> {
    let (workspace, ledger) = (WorkspaceId(workspace), &notifier.parts.ledger);
    // Read after `head` was, so it has every webhook that an entry up to there is for.
    let subscriptions =
        notifier.parts.policy.call(workspace, &ReadSubscriptionsRequest {}).await?.subscriptions;
    let is_wanted = subscriptions
        .iter()
        .any(|subscription| subscription.webhook.as_ref().is_some_and(send::is_running));
    loop {
        let mut deliveries = Vec::new();
        if reached < head {
            let scan = ScanEntriesRequest {
                after: reached,
                before: Some(head + 1),
                limit: 1000,
                bare: true,
                ..Default::default()
            };
            reached = head;
            if is_wanted {
                let scanned = ledger.call(workspace, &scan).await?;
                let entries = scanned
                    .rows
                    .iter()
                    .map(|row| entry::decode(&row.entry))
                    .collect::<Result<Vec<_>>>()?;
                deliveries.extend(
                    subscriptions
                        .iter()
                        .flat_map(|subscription| deliveries_for(workspace, subscription, &entries)),
                );
                reached = scanned.reached;
            }
            ledger
                .call(workspace, &SaveDeliveriesRequest { deliveries, replace: false, reached })
                .await?;
        }
        for webhook in subscriptions.iter().filter_map(|subscription| subscription.webhook.as_ref())
        {
            notifier.spawn(
                (workspace, webhook.id.clone()),
                send::due(Arc::clone(&notifier), workspace, webhook.id.clone()),
            );
        }
        if reached >= head {
            return Ok(());
        }
    }
}

fn deliveries_for(
    workspace: WorkspaceId,
    subscription: &Subscription,
    entries: &[Entry],
) -> Vec<Delivery> {
    let Some(webhook) = subscription.webhook.as_ref().filter(|webhook| send::is_running(webhook))
    else {
        return Vec::new();
    };
    let (mut events, mut checkpoint_time) = (Vec::new(), 0);
    for entry in entries.iter().filter(|entry| entry.sequence >= subscription.since) {
        let time = entry::time(entry);
        events
            .extend(event::raised_by(entry).into_iter().map(|event| (event, time, entry.sequence)));
        // A new webhook gets one at once.
        let due = if entry.sequence == subscription.since {
            time
        } else {
            (time / CHECKPOINT_PERIOD + 1) * CHECKPOINT_PERIOD
        };
        if std::mem::replace(&mut checkpoint_time, due) != due {
            events.push((event::CHECKPOINT, due, 0));
        }
    }
    events.retain(|(event, ..)| webhook.events.iter().any(|wanted| wanted == event));
    events
        .into_iter()
        .map(|(event, time, sequence)| {
            event::delivery(workspace, &webhook.id, event, time, sequence)
        })
        .collect()
}
