//! Where events are sent, and what came of them.

use anyhow::Result;
use outlay_api::{
    v1::{webhook::Format, *},
    word,
};

use super::arguments::one_of;
use crate::{output::instant, session::Session};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Send events to a URL, and print the secret that signs them
    Add {
        url: String,
        /// Signed JSON, or a ping for a Slack incoming webhook or an ntfy topic
        #[arg(long, default_value = "standard", ignore_case = true, value_parser = one_of(Format::as_str_name))]
        format: i32,
        /// An event to send; repeat for more [default: all; for a ping, spend.pending and cap.alert]
        #[arg(long = "event", value_name = "EVENT", value_delimiter = ',')]
        events: Vec<String>,
    },
    /// Change a webhook's URL or events, and start it again if it was stopped
    Set {
        id: String,
        #[arg(long)]
        url: Option<String>,
        /// An event to send; repeat for more
        #[arg(long = "event", value_name = "EVENT", value_delimiter = ',')]
        events: Vec<String>,
    },
    /// Make a new secret; the old one signs too for 24 hours
    RotateSecret {
        id: String,
        /// Stop signing with the old one at once
        #[arg(long)]
        immediately: bool,
    },
    /// Remove a webhook
    Remove { id: String },
    /// List webhooks
    List,
    /// Send a test event
    Test { id: String },
    /// Show a webhook's deliveries, newest first
    Log { id: String },
    /// Send a delivery again
    Retry { id: String, delivery: String },
}

impl Command {
    pub async fn run(self, session: &Session) -> Result<()> {
        let queued = |delivery: &Delivery| {
            vec![format!(
                "Queued {}. See what comes of it: outlay webhook log {}",
                delivery.id, delivery.webhook_id
            )]
        };
        match self {
            Self::Add { url, format, events } => {
                session.run(CreateWebhookRequest { url, format, events }, with_secret).await
            }
            Self::Set { id, url, events } => {
                session
                    .run(
                        UpdateWebhookRequest { id, url: url.unwrap_or_default(), events },
                        |webhook| vec![told(webhook)],
                    )
                    .await
            }
            Self::RotateSecret { id, immediately } => {
                session.run(RotateWebhookSecretRequest { id, immediately }, with_secret).await
            }
            Self::Remove { id } => {
                session
                    .run(RemoveWebhookRequest { id }, |webhook| {
                        vec![format!("Removed {}.", webhook.id)]
                    })
                    .await
            }
            Self::Test { id } => session.run(TestWebhookRequest { id }, queued).await,
            Self::Retry { id, delivery } => {
                session.run(RetryDeliveryRequest { webhook_id: id, id: delivery }, queued).await
            }
            Self::List => {
                let row = |webhook: Webhook| {
                    let format = word(webhook.format().as_str_name());
                    let status = if webhook.stopped { "stopped" } else { "running" };
                    vec![
                        webhook.id,
                        format,
                        webhook.origin,
                        status.into(),
                        webhook.events.join(", "),
                    ]
                };
                session
                    .table(
                        ListWebhooksRequest::default(),
                        &["ID", "FORMAT", "ORIGIN", "STATUS", "EVENTS"],
                        "No webhooks.",
                        row,
                    )
                    .await
            }
            Self::Log { id } => {
                let row = |delivery: Delivery| {
                    let status = word(delivery.status().as_str_name());
                    let attempts = delivery.attempts.to_string();
                    vec![
                        instant(delivery.event_time),
                        delivery.event,
                        status,
                        attempts,
                        delivery.last_outcome,
                        instant(delivery.next_attempt_time),
                        delivery.id,
                    ]
                };
                let header =
                    ["TIME", "EVENT", "STATUS", "ATTEMPTS", "LAST OUTCOME", "NEXT ATTEMPT", "ID"];
                session
                    .table(
                        ListDeliveriesRequest { webhook_id: id, ..Default::default() },
                        &header,
                        "No deliveries.",
                        row,
                    )
                    .await
            }
        }
    }
}

fn told(webhook: &Webhook) -> String {
    format!("{} sends to {}: {}.", webhook.id, webhook.origin, webhook.events.join(", "))
}

fn with_secret(WebhookSecret { webhook, secret }: &WebhookSecret) -> Vec<String> {
    let mut lines = Vec::from_iter(webhook.as_ref().map(told));
    if !secret.is_empty() {
        lines.extend([
            "Its messages are signed with this. It is shown only now:".into(),
            String::new(),
            format!("  {secret}"),
        ]);
    }
    lines
}
