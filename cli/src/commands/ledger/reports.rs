//! The tables of totals and of payments.

use anyhow::Result;
use outlay_api::{
    v1::{list_totals_request::Group, *},
    word,
};

use super::Filter;
use crate::{output::instant, session::Session};

pub async fn totals(
    session: &Session,
    filter: Filter,
    by: Option<i32>,
    time_zone: Option<String>,
) -> Result<()> {
    let request = ListTotalsRequest {
        filter: filter.into(),
        group_by: by.unwrap_or_default(),
        time_zone: time_zone.unwrap_or_default(),
        ..Default::default()
    };
    let has_period = request
        .filter
        .as_ref()
        .is_some_and(|filter| filter.since_time.or(filter.until_time).is_some());
    if has_period
        && request.time_zone.is_empty()
        && matches!(request.group_by(), Group::Day | Group::Month)
    {
        session.output.note(
            "Rows are in the policy's time zone. A date given to --since or --until is in UTC.",
        );
    }
    let skipped = usize::from(by.is_none());
    let header = [
        request.group_by().as_str_name(),
        "CURRENCY",
        "STEPS",
        "REQUESTS",
        "REQUESTED",
        "DENIALS",
        "PAYMENTS",
        "PAID",
        "REFUNDED",
    ];
    let row = |total: Total| {
        let [steps, requests, denials, payments] =
            [total.steps, total.requests, total.denials, total.payments]
                .map(|count| count.to_string());
        let group = if total.group.is_empty() { "(none)".into() } else { total.group };
        [
            group,
            total.currency,
            steps,
            requests,
            total.requested,
            denials,
            payments,
            total.paid,
            total.refunded,
        ][skipped..]
            .to_vec()
    };
    session.table(request, &header[skipped..], "No such spends.", row).await
}

pub async fn payments(session: &Session, filter: Filter) -> Result<()> {
    let row = |payment: Payment| {
        let spend = payment.spend.unwrap_or_default();
        let since = match &spend.refunded_amount {
            Some(refunded) => format!("{refunded} refunded"),
            None => word(spend.state().as_str_name()),
        };
        vec![
            instant(payment.pay_time),
            spend.id,
            spend.agent,
            payment.paid_amount.unwrap_or_default().to_string(),
            since,
            spend.payee,
            payment.allowed_by,
        ]
    };
    let request = ListPaymentsRequest { filter: filter.into(), ..Default::default() };
    session
        .table(
            request,
            &["TIME", "SPEND", "AGENT", "PAID", "NOW", "PAYEE", "ALLOWED BY"],
            "No such payments.",
            row,
        )
        .await
}
