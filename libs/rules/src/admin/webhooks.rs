//! Where a workspace's events are sent.

use outlay_api::{
    Refusal, Result,
    internal::Subscription,
    time::{self, DAY, Micros},
    v1::{
        change::{Action, Subject},
        webhook::Format,
        *,
    },
};

use super::Edit;
use crate::{Caller, Config, Draft, config::not_found, event, page, text::quoted};

/// Each is one more delivery for every event.
const WEBHOOKS_MAX: usize = 20;
/// Long enough to deploy a new secret.
const FORMER_SECRET_LIFETIME: Micros = DAY;

/// What only the service can make of a URL.
pub struct Address {
    pub origin: String,
    pub sealed_url: Vec<u8>,
}

pub fn create(
    config: &Config,
    caller: &Caller,
    request: &CreateWebhookRequest,
    (id, secret_id): (&str, &str),
    address: &Address,
) -> Result<Edit<Webhook>> {
    if config.webhooks.values().filter_map(live).count() >= WEBHOOKS_MAX {
        return Err(Refusal::invalid(
            "url",
            format!("a workspace has at most {WEBHOOKS_MAX} webhooks; remove one"),
        ));
    }
    let format = Format::try_from(request.format)
        .map_err(|_| Refusal::invalid("format", "give standard, slack or ntfy"))?
        .max(Format::Standard);
    let webhook = Webhook {
        id: id.into(),
        format: format.into(),
        events: events(format, &request.events)?,
        secret_id: if format == Format::Standard { secret_id } else { "" }.into(),
        ..Webhook::default()
    };
    Ok(edit(caller.actor(), Action::Created, address.give_to(webhook)))
}

pub fn update(
    config: &Config,
    caller: &Caller,
    request: &UpdateWebhookRequest,
    address: Option<&Address>,
) -> Result<Edit<Webhook>> {
    let mut webhook = Webhook { stopped: false, ..get(config, &request.id)?.clone() };
    if !request.events.is_empty() {
        webhook.events = events(webhook.format(), &request.events)?;
    }
    Ok(edit(
        caller.actor(),
        Action::Updated,
        address.map_or(webhook.clone(), |address| address.give_to(webhook)),
    ))
}

pub fn rotate_secret(
    config: &Config,
    caller: &Caller,
    request: &RotateWebhookSecretRequest,
    secret_id: &str,
    now: Micros,
) -> Result<Edit<Webhook>> {
    let old = get(config, &request.id)?;
    if old.secret_id.is_empty() {
        return Err(Refusal::invalid(
            "id",
            "Slack and ntfy have no secret but their URL; update that",
        ));
    }
    let webhook = Webhook {
        secret_id: secret_id.into(),
        former_secret_id: old.secret_id.clone(),
        former_secret_end_time: (!request.immediately)
            .then(|| time::timestamp(now + FORMER_SECRET_LIFETIME)),
        ..old.clone()
    };
    Ok(edit(caller.actor(), Action::KeyRotated, webhook))
}

pub fn remove(
    config: &Config,
    caller: &Caller,
    request: &RemoveWebhookRequest,
) -> Result<Edit<Webhook>> {
    Ok(edit(
        caller.actor(),
        Action::Removed,
        Webhook { removed: true, ..get(config, &request.id)?.clone() },
    ))
}

/// `called` is the webhook as it was when its endpoint said that it is gone.
pub fn stop(config: &Config, called: &Webhook) -> Result<Edit<Webhook>> {
    let webhook = get(config, &called.id)?.clone();
    if webhook.stopped || webhook.sealed_url != called.sealed_url {
        return Ok(Edit::unchanged(shown(webhook)));
    }
    Ok(edit(Actor::default(), Action::Blocked, Webhook { stopped: true, ..webhook }))
}

pub fn list(config: &Config, request: &ListWebhooksRequest) -> Result<ListWebhooksResponse> {
    let (webhooks, next_page_token) =
        page::of_map(&config.webhooks, (request.page_size, &request.page_token), |known| {
            live(known).cloned().map(shown)
        })?;
    Ok(ListWebhooksResponse {
        webhooks,
        next_page_token,
        events: event::NAMES.map(String::from).into(),
    })
}

pub fn subscriptions(config: &Config) -> Vec<Subscription> {
    config.webhooks.values().cloned().collect()
}

pub fn get<'a>(config: &'a Config, id: &str) -> Result<&'a Webhook> {
    config.webhooks.get(id.trim()).and_then(live).ok_or_else(|| not_found("webhook", id))
}

impl Address {
    fn give_to(&self, webhook: Webhook) -> Webhook {
        Webhook {
            origin: self.origin.clone(),
            sealed_url: self.sealed_url.clone().into(),
            ..webhook
        }
    }
}

fn live(subscription: &Subscription) -> Option<&Webhook> {
    subscription.webhook.as_ref().filter(|webhook| !webhook.removed)
}

fn events(format: Format, asked: &[String]) -> Result<Vec<String>> {
    let names = |is_wanted: &dyn Fn(&str) -> bool| {
        event::NAMES.into_iter().filter(|name| is_wanted(name)).map(String::from).collect()
    };
    let is = |asked: &String, name: &str| asked.trim().eq_ignore_ascii_case(name);
    if let Some(unknown) =
        asked.iter().find(|asked| !event::NAMES.iter().any(|name| is(asked, name)))
    {
        return Err(Refusal::invalid(
            "events",
            format!("{} is not an event; they are {}", quoted(unknown), event::NAMES.join(", ")),
        ));
    }
    Ok(match (asked, format) {
        ([], Format::Standard) => names(&|_| true),
        ([], _) => names(&|name| [event::PENDING, event::ALERT].contains(&name)),
        _ => names(&|name| asked.iter().any(|asked| is(asked, name))),
    })
}

fn edit(actor: Actor, action: Action, webhook: Webhook) -> Edit<Webhook> {
    Edit::new(Draft::change(actor, action, Subject::Webhook(webhook.clone())), shown(webhook))
}

fn shown(webhook: Webhook) -> Webhook {
    Webhook { sealed_url: Default::default(), ..webhook }
}
