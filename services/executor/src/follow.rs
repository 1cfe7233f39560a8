//! Paying the spends that agents asked for through the API, with no call waiting for the response.

use std::{sync::Arc, time::Duration};

use outlay_api::{
    Reason, Result,
    v1::{GetSpendRequest, ListPayableSpendsRequest, Spend},
};
use tokio::sync::Semaphore;

use crate::{Executor, api, rail};

const POLL: Duration = Duration::from_millis(200);
const REST_AFTER_ERROR: Duration = Duration::from_secs(5);
const PAYMENTS_MAX: usize = 64;

pub async fn spends(executor: Arc<Executor>) {
    let mut request = ListPayableSpendsRequest::default();
    let seats = Arc::new(Semaphore::new(PAYMENTS_MAX));
    loop {
        let page = match executor.payer.call(request.clone()).await {
            Ok(page) => page,
            Err(refusal) => {
                tracing::error!(cause = refusal.message, "cannot list the spends to pay");
                tokio::time::sleep(REST_AFTER_ERROR).await;
                // From the start, since payments may have given up during the same outage.
                request.page_token.clear();
                continue;
            }
        };
        for spend in page.spends {
            let seat = Arc::clone(&seats).acquire_owned().await;
            let paying = Arc::clone(&executor);
            executor.tasks.spawn(async move {
                let _seat = seat;
                match pay(&paying, &spend).await {
                    // In the wrong state, it was cancelled, or another replica has it.
                    Err(refusal) if refusal.reason() != Reason::WrongState => {
                        tracing::warn!(spend = spend.id, cause = refusal.message, "not paid");
                    }
                    _ => {}
                }
            });
        }
        request.page_token = page.resume_token;
        if !page.more {
            tokio::time::sleep(POLL).await;
        }
    }
}

async fn pay(executor: &Executor, listed: &Spend) -> Result<()> {
    let Some(tool) = executor.tool(&listed.tool) else { return Ok(()) };
    let spend = executor.payer.call(GetSpendRequest { id: listed.id.clone() }).await?;
    if !api::is_awaited(&spend) {
        drop(executor.payer.pay(tool, &spend.id, rail::new_attempt()).await?);
    }
    Ok(())
}
