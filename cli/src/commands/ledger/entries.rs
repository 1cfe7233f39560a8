//! Showing entries: a list, the live feed, or one spend's story.

use std::time::Duration;

use anyhow::{Result, ensure};
use outlay_api::v1::{entry::Fact, *};

use super::Filter;
use crate::{output::instant, session::Session};

const RETRY_PAUSE: Duration = Duration::from_millis(500);

pub async fn list(session: &Session, filter: Filter, newest_first: bool) -> Result<()> {
    let request = ListEntriesRequest { filter: filter.into(), newest_first, ..Default::default() };
    if session.each(request, |record| show(session, &record)).await? == 0 {
        session.output.note("No such entries.");
    }
    Ok(())
}

/// The token outlasts a restart of the server, so no entry is missed or shown twice.
pub async fn follow(session: &Session, filter: Filter) -> Result<()> {
    let mut request = WatchEntriesRequest { filter: filter.into(), ..Default::default() };
    let client = session.client()?;
    loop {
        let mut feed = client.stream(request.clone()).await;
        let refusal = loop {
            match async { feed.as_mut().map_err(|refusal| refusal.clone())?.next().await }.await {
                Ok(Some(WatchEntriesResponse { records, resume_token })) => {
                    session.page::<ListEntriesRequest>(
                        ListEntriesResponse { records, ..Default::default() },
                        |record| show(session, &record),
                    )?;
                    request.resume_token = resume_token;
                }
                Ok(None) => return Ok(()),
                Err(refusal) => break refusal,
            }
        };
        ensure!(refusal.is_retryable() && !request.resume_token.is_empty(), refusal);
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

pub async fn story(session: &Session, id: String) -> Result<()> {
    session.client()?.call(GetSpendRequest { id: id.clone() }).await?;
    let request = ListEntriesRequest {
        filter: Some(EntryFilter { spend_id: id, ..Default::default() }),
        ..Default::default()
    };
    session.each(request, |record| tell(session, &record)).await.map(drop)
}

/// An entry with its texts.
pub fn tell(session: &Session, record: &Record) -> Result<()> {
    show(session, record)?;
    let Details { arguments, preview, memo, note, symptom, cause, fix, .. } =
        record.details.clone().unwrap_or_default();
    if record.entry.as_ref().is_some_and(|entry| !entry.details_digest.is_empty())
        && record.details.is_none()
    {
        session.output.line("         (its details were erased)")?;
    }
    for (label, text) in [
        ("arguments", arguments),
        ("preview", preview),
        ("memo", memo),
        ("note", note),
        ("symptom", symptom),
        ("cause", cause),
        ("fix", fix),
    ] {
        if !text.is_empty() {
            session.output.line(&format!("         {label}: {text}"))?;
        }
    }
    Ok(())
}

fn show(session: &Session, Record { entry, actor, summary, .. }: &Record) -> Result<()> {
    let Some(entry) = entry else { return Ok(()) };
    let spend = match &entry.fact {
        Some(Fact::Step(Step { spend: Some(spend), .. })) => format!("  {}", spend.id),
        _ => String::new(),
    };
    Ok(session.output.line(&format!(
        "{:>5}  {}  {actor}: {summary}{spend}",
        entry.sequence,
        instant(entry.time)
    ))?)
}
