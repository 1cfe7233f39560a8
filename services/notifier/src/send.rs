//! Sending the deliveries that are due to one webhook, and logging what came of each.

use std::{sync::Arc, time::Duration};

use futures_util::future::join_all;
use http::{Method, StatusCode};
use outlay_api::{
    Result, WorkspaceId,
    internal::{
        ClaimDeliveriesRequest, ReadSubscriptionsRequest, SaveDeliveriesRequest, StopWebhookRequest,
    },
    time::{self, HOUR, MINUTE, Micros, SECOND},
    v1::{Delivery, Webhook, delivery::Status},
};
use outlay_egress::SendError;
use outlay_runtime::metrics;

use crate::{
    Notifier, Parts,
    message::{self, Message},
};

const ATTEMPT_DEADLINE: Duration = Duration::from_secs(15);
/// The waits after each failure: a little over three days in all.
const BACK_OFF: [Micros; 9] = [
    5 * SECOND,
    MINUTE,
    5 * MINUTE,
    30 * MINUTE,
    2 * HOUR,
    6 * HOUR,
    16 * HOUR,
    24 * HOUR,
    24 * HOUR,
];
/// After so many rounds, other webhooks get a turn.
const ROUNDS_MAX: usize = 100;

pub fn is_running(webhook: &Webhook) -> bool {
    !webhook.stopped && !webhook.removed
}

pub async fn due(
    notifier: Arc<Notifier>,
    workspace: WorkspaceId,
    webhook_id: String,
) -> Result<()> {
    let (parts, claim) = (&notifier.parts, ClaimDeliveriesRequest { webhook_id });
    for _ in 0..ROUNDS_MAX {
        let mut deliveries = parts.ledger.call(workspace, &claim).await?.deliveries;
        if deliveries.is_empty() {
            break;
        }
        // Read again for each round, so that nothing goes to a URL or under a secret that was replaced.
        let known = parts.policy.call(workspace, &ReadSubscriptionsRequest {}).await?;
        let mut webhooks =
            known.subscriptions.into_iter().filter_map(|subscription| subscription.webhook);
        let mut is_slow = false;
        match webhooks.find(|webhook| webhook.id == claim.webhook_id && is_running(webhook)) {
            None => deliveries
                .iter_mut()
                .for_each(|delivery| give_up(delivery, "the webhook was stopped or removed")),
            Some(webhook) => {
                let messages =
                    message::compose(parts, workspace, &webhook, &known.card_url, &deliveries)
                        .await?;
                let answers = join_all(
                    messages.into_iter().map(|message| post(parts, workspace, &webhook, message)),
                )
                .await;
                is_slow = answers.iter().all(Result::is_err);
                if answers
                    .iter()
                    .any(|answer| answer.as_ref().is_ok_and(|status| *status == StatusCode::GONE))
                {
                    parts
                        .policy
                        .call(workspace, &StopWebhookRequest { webhook: Some(webhook) })
                        .await?;
                }
                deliveries
                    .iter_mut()
                    .zip(answers)
                    .for_each(|(delivery, answer)| log(delivery, answer, parts.clock.now()));
            }
        }
        parts
            .ledger
            .call(workspace, &SaveDeliveriesRequest { deliveries, replace: true, reached: 0 })
            .await?;
        if is_slow {
            break;
        }
    }
    Ok(())
}

/// The error never has the URL, which may be a secret, nor anything that the endpoint sent.
async fn post(
    parts: &Parts,
    workspace: WorkspaceId,
    webhook: &Webhook,
    message: Result<Message>,
) -> anyhow::Result<StatusCode> {
    let Message { headers, body } = message?;
    let url = parts.keys.decrypt(workspace, &webhook.id, &webhook.sealed_url);
    let url =
        url.ok_or_else(|| anyhow::anyhow!("its URL was sealed under another root key; update it"))?;
    let request = parts
        .egress
        .request(Method::POST, str::from_utf8(&url)?)?
        .timeout(ATTEMPT_DEADLINE)
        .body(body);
    let request =
        headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
    Ok(request.send().await.map_err(SendError::without_url)?.status())
}

fn log(delivery: &mut Delivery, answer: anyhow::Result<StatusCode>, now: Micros) {
    let wait = usize::try_from(delivery.attempts).ok().and_then(|failures| BACK_OFF.get(failures));
    delivery.attempts += 1;
    delivery.last_attempt_time = Some(time::timestamp(now));
    let outcome =
        answer.as_ref().map_or_else(|error| error.root_cause().to_string(), StatusCode::to_string);
    match (answer, wait) {
        (Ok(status), _) if status.is_success() => {
            delivery.set_status(Status::Delivered);
            delivery.next_attempt_time = None;
        }
        (Ok(StatusCode::GONE), _) | (_, None) => give_up(delivery, ""),
        // Up to a tenth more, so that what failed together is not all sent again together.
        (_, Some(wait)) => {
            delivery.next_attempt_time =
                Some(time::timestamp(now + wait + rand::random_range(0..wait / 10)))
        }
    }
    delivery.last_outcome = outcome;
    metrics::DELIVERIES.with_label_values(&[delivery.status().as_str_name()]).inc();
}

fn give_up(delivery: &mut Delivery, outcome: &str) {
    delivery.set_status(Status::Failed);
    delivery.next_attempt_time = None;
    delivery.last_outcome = outcome.into();
}
