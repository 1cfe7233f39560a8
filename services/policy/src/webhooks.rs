//! Webhooks, their delivery logs, and what the notifier asks about them.

use std::sync::Arc;

use outlay_api::{
    Reason, Refusal, Result, WorkspaceId,
    internal::{
        ReadDeliveriesRequest, ReadSubscriptionsRequest, ReadSubscriptionsResponse,
        SaveDeliveriesRequest, StopWebhookRequest,
    },
    time,
    v1::{delivery::Status, *},
};
use outlay_rules::{
    Caller, Config,
    admin::webhooks::{self, Address},
    event, page, text,
};
use outlay_runtime::{Context, Router};

use crate::{
    Author,
    edit::{edit, random_id},
};

const URL_BYTES_MAX: usize = 2000;

pub fn routes(router: Router<Author>) -> Router<Author> {
    router
        .on(create)
        .on(update)
        .on(rotate_secret)
        .on(edit!(RemoveWebhookRequest, webhooks::remove))
        .on(test)
        .on(deliveries)
        .on(retry)
        .on(subscriptions)
        .on(stop)
}

async fn create(
    author: Arc<Author>,
    call: Context,
    request: CreateWebhookRequest,
) -> Result<WebhookSecret> {
    let (id, secret_id) = (random_id("whk"), random_id("sec"));
    let create = |config: &Config, caller: &Caller, _| {
        webhooks::create(
            config,
            caller,
            &request,
            (&id, &secret_id),
            &address(&author, call.workspace, &id, &request.url)?,
        )
    };
    Ok(with_secret(&author, call.workspace, author.edit(&call, create).await?))
}

async fn update(
    author: Arc<Author>,
    call: Context,
    request: UpdateWebhookRequest,
) -> Result<Webhook> {
    let update = |config: &Config, caller: &Caller, _| {
        let address = (!request.url.is_empty())
            .then(|| address(&author, call.workspace, request.id.trim(), &request.url));
        webhooks::update(config, caller, &request, address.transpose()?.as_ref())
    };
    author.edit(&call, update).await
}

async fn rotate_secret(
    author: Arc<Author>,
    call: Context,
    request: RotateWebhookSecretRequest,
) -> Result<WebhookSecret> {
    let secret_id = random_id("sec");
    let webhook = author
        .edit(&call, |config, caller, now| {
            webhooks::rotate_secret(config, caller, &request, &secret_id, now)
        })
        .await?;
    Ok(with_secret(&author, call.workspace, webhook))
}

async fn test(author: Arc<Author>, call: Context, request: TestWebhookRequest) -> Result<Delivery> {
    let id = known(&author, &call, &request.id).await?;
    queue(
        &author,
        &call,
        event::delivery(call.workspace, &id, event::TEST, author.parts.clock.now(), 0),
    )
    .await
}

async fn deliveries(
    author: Arc<Author>,
    call: Context,
    request: ListDeliveriesRequest,
) -> Result<ListDeliveriesResponse> {
    let webhook_id = known(&author, &call, &request.webhook_id).await?;
    let size = page::size(request.page_size)?;
    let from_id = page::position(&request.page_token)?.unwrap_or_default();
    let limit = i32::try_from(size + 1).map_err(Refusal::internal)?;
    let mut deliveries = author
        .parts
        .ledger
        .call(call.workspace, &ReadDeliveriesRequest { webhook_id, from_id, limit })
        .await?
        .deliveries;
    let next_page_token =
        deliveries.get(size).map(|next| page::token(&next.id)).unwrap_or_default();
    deliveries.truncate(size);
    Ok(ListDeliveriesResponse { deliveries, next_page_token })
}

async fn retry(
    author: Arc<Author>,
    call: Context,
    request: RetryDeliveryRequest,
) -> Result<Delivery> {
    let read = ReadDeliveriesRequest {
        webhook_id: known(&author, &call, &request.webhook_id).await?,
        from_id: request.id.trim().into(),
        limit: 1,
    };
    let found = author
        .parts
        .ledger
        .call(call.workspace, &read)
        .await?
        .deliveries
        .pop()
        .filter(|found| found.id == read.from_id);
    let found = found.ok_or_else(|| {
        Refusal::new(
            Reason::NotFound,
            "That webhook has no such delivery. Check it against the list.",
        )
    })?;
    let next_attempt_time = Some(time::timestamp(author.parts.clock.now()));
    queue(
        &author,
        &call,
        Delivery { status: Status::Waiting.into(), attempts: 0, next_attempt_time, ..found },
    )
    .await
}

async fn subscriptions(
    author: Arc<Author>,
    call: Context,
    _: ReadSubscriptionsRequest,
) -> Result<ReadSubscriptionsResponse> {
    let workspace = author.workspace(call.workspace);
    author.refresh(&workspace).await?;
    let subscriptions = webhooks::subscriptions(&workspace.config.read());
    Ok(ReadSubscriptionsResponse {
        subscriptions,
        card_url: author.parts.links.card.replace("{workspace}", &workspace.id.to_string()),
    })
}

async fn stop(author: Arc<Author>, call: Context, request: StopWebhookRequest) -> Result<Webhook> {
    let called = request.webhook.unwrap_or_default();
    Ok(author.commit(call.workspace, |config, _| webhooks::stop(config, &called)).await?.0)
}

async fn known(author: &Author, call: &Context, id: &str) -> Result<String> {
    author.read(call, |config, _| Ok(webhooks::get(config, id)?.id.clone())).await
}

async fn queue(author: &Author, call: &Context, delivery: Delivery) -> Result<Delivery> {
    if author
        .read(call, |config, _| Ok(webhooks::get(config, &delivery.webhook_id)?.stopped))
        .await?
    {
        return Err(Refusal::new(
            Reason::WrongState,
            "The webhook was stopped when it answered 410. Update it to start it again.",
        ));
    }
    let save =
        SaveDeliveriesRequest { deliveries: vec![delivery.clone()], replace: true, reached: 0 };
    author.parts.ledger.call(call.workspace, &save).await.map(|_| delivery)
}

fn address(author: &Author, workspace: WorkspaceId, id: &str, url: &str) -> Result<Address> {
    let url = author
        .parts
        .egress
        .check(text::bounded("url", url, URL_BYTES_MAX)?)
        .map_err(|problem| Refusal::invalid("url", problem))?;
    Ok(Address {
        origin: url.origin().ascii_serialization(),
        sealed_url: author.parts.keys.encrypt(workspace, id, url.as_str().as_bytes())?,
    })
}

fn with_secret(author: &Author, workspace: WorkspaceId, webhook: Webhook) -> WebhookSecret {
    let secret = (!webhook.secret_id.is_empty())
        .then(|| author.parts.keys.signing_secret(workspace, &webhook.secret_id).expose());
    WebhookSecret { webhook: Some(webhook), secret: secret.unwrap_or_default() }
}
