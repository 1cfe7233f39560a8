//! Incidents: spends that should not have happened. Each report is a new entry.

use outlay_api::{
    Refusal, Result,
    v1::{
        Details, Incident, ListIncidentsRequest, ListIncidentsResponse, ReportIncidentRequest,
        Spend,
        change::{Action, Subject},
        incident::Status,
    },
};

use super::Edit;
use crate::{Caller, Config, Draft, page, spend::Stored, text};

pub fn report(
    config: &Config,
    caller: &Caller,
    stored: &Stored,
    request: &ReportIncidentRequest,
) -> Result<Edit<Incident>> {
    let before = config.incidents.get(stored.id());
    let (spend, asked) = stored.parts();
    let mut details = before.map_or_else(
        || Details { note: String::new(), ..asked.clone() },
        |record| record.details.clone(),
    );
    for (field, new, kept) in [
        ("symptom", &request.symptom, &mut details.symptom),
        ("cause", &request.cause, &mut details.cause),
        ("fix", &request.fix, &mut details.fix),
    ] {
        if !text::note(field, new)?.trim().is_empty() {
            kept.clone_from(new);
        }
    }
    if details.symptom.is_empty() {
        return Err(Refusal::invalid("symptom", "it is missing; say what went wrong"));
    }
    let status = match request.status() {
        Status::Unspecified => before.map_or(Status::Open, |record| record.incident.status()),
        status => status,
    };
    let incident =
        Incident { spend: Some(spend.clone()), status: status.into(), ..Incident::default() };
    let answer = shown(&incident, &details);
    let action = if before.is_some() { Action::Updated } else { Action::Created };
    Ok(Edit::new(
        Draft { details, ..Draft::change(caller.actor(), action, Subject::Incident(incident)) },
        answer,
    ))
}

pub fn list(config: &Config, request: &ListIncidentsRequest) -> Result<ListIncidentsResponse> {
    let paging = (request.page_size, request.page_token.as_str());
    let (incidents, next_page_token) = page::of_map(&config.incidents, paging, |record| {
        Some(shown(&record.incident, &record.details))
    })?;
    Ok(ListIncidentsResponse { incidents, next_page_token })
}

fn shown(incident: &Incident, details: &Details) -> Incident {
    let Details { symptom, cause, fix, memo, .. } = details.clone();
    let spend = incident.spend.clone().map(|spend| Spend { memo, ..spend });
    Incident { spend, status: incident.status, symptom, cause, fix }
}
