//! Answering a real-time authorization. Anything but a spend redeemed in time is a decline.

use std::{sync::Arc, time::Duration};

use futures_util::future::try_join;
use outlay_api::{
    Reason, Refusal, Result, State,
    v1::{
        GetSpendRequest, ListPayableSpendsRequest, RequestChargeRequest, RequestSpendRequest, Spend,
    },
};
use outlay_rules::destination;
use serde_json::Value;
use tokio::sync::mpsc;

use super::{
    cards::{self, Cards},
    objects::Authorization,
    units,
};
use crate::{
    Executor,
    rail::{Outcome, Payer, Rail},
};

/// Stripe waits 2 s, which includes the network both ways.
const DEADLINE: Duration = Duration::from_millis(1200);

/// To pay by card is to tell Stripe yes. The money moves later, at the capture.
struct Yes(mpsc::Sender<()>);

impl Rail for &Yes {
    type Receipt = ();

    async fn pay(self, _: &Spend) -> (Outcome, ()) {
        let late =
            |_| Outcome::NotPaid("It was decided too late, so the charge was declined.".into());
        (self.0.try_send(()).map_or_else(late, |()| Outcome::Open), ())
    }
}

pub async fn answer(
    executor: &Executor,
    cards: &Arc<Cards>,
    authorization: Result<Authorization>,
) -> bool {
    let (yes, mut heard) = mpsc::channel(1);
    let (payer, cards) = (executor.payer.clone(), Arc::clone(cards));
    executor.tasks.spawn(async move {
        let deciding = async { decide(&payer, &cards, authorization?, &Yes(yes)).await };
        if let Err(refusal) = deciding.await {
            tracing::warn!(cause = refusal.message, "a charge was declined");
        }
    });
    tokio::time::timeout(DEADLINE, heard.recv()).await.is_ok_and(|heard| heard.is_some())
}

async fn decide(
    payer: &Payer,
    cards: &Cards,
    authorization: Authorization,
    yes: &Yes,
) -> Result<()> {
    let Authorization { id, card, merchant_data, pending_request, request_history, .. } =
        &authorization;
    let agent = cards
        .agent(card)
        .ok_or_else(|| Refusal::invalid(card.id(), "this card is not in the executor's file"))?;
    let pending = pending_request
        .as_ref()
        .filter(|pending| pending.amount >= 0)
        .ok_or_else(|| Refusal::invalid(id, "it asks for nothing"))?;
    let attempt = cards::attempt(id, request_history.len());
    let charge = cards.charge(
        attempt.clone(),
        card,
        merchant_data,
        units::from_minor(pending.amount, &pending.currency)?,
    );
    let ask = |dry_run| {
        let charge = Some(RequestSpendRequest { dry_run, ..charge.clone() });
        payer.call(RequestChargeRequest { agent: agent.clone(), charge })
    };

    let (earlier, approved) =
        try_join(cards::redeemed_by(payer, &attempt), approved_alike(payer, agent, &charge))
            .await?;
    if let Some(spend) = earlier {
        if spend.state() == State::Redeemed {
            yes.pay(&spend).await;
        }
        return Ok(());
    }
    // Only a new request may use an approval. A replay of the one that raised the card may not.
    if !approved.is_empty() && !ask(true).await?.replayed {
        for spend in approved {
            match payer.pay(yes, &spend.id, attempt.clone()).await {
                Err(refusal) if refusal.reason() == Reason::WrongState => {}
                paid => return paid.map(drop),
            }
        }
    }
    let spend = ask(false).await?;
    if spend.state() == State::Authorized && spend.reason() != Reason::Approved {
        payer.pay(yes, &spend.id, attempt).await?;
    }
    Ok(())
}

/// The spends that people have approved for exactly this charge, and that no charge has used.
async fn approved_alike(
    payer: &Payer,
    agent: &str,
    charge: &RequestSpendRequest,
) -> Result<Vec<Spend>> {
    let parse = |arguments: &str| serde_json::from_str::<Value>(arguments).ok();
    let mut request = ListPayableSpendsRequest { approved_only: true, ..Default::default() };
    let mut alike = Vec::new();
    loop {
        let page = payer.call(request.clone()).await?;
        for spend in page.spends {
            if spend.agent == agent
                && spend.tool.eq_ignore_ascii_case(&charge.tool)
                && spend.amount == charge.amount
                && destination::same(&spend.destination, &charge.destination)
                && parse(&payer.call(GetSpendRequest { id: spend.id.clone() }).await?.arguments)
                    == parse(&charge.arguments)
            {
                alike.push(spend);
            }
        }
        if !page.more {
            return Ok(alike);
        }
        request.page_token = page.resume_token;
    }
}
