//! Refunds, late and unrequested payments, unknown outcomes and repeated invoices.

use futures_util::future::join_all;
use outlay_api::{Reason, State, v1::*};

use crate::{tenant::*, world::*};

async fn refunds_count_once_and_never_pass_what_was_paid(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let held = tenant.ask("60").await;
    tenant.executor.ok(redeem(&held)).await;
    assert_eq!(tenant.executor.refused(refund(&held, "1", "early")).await, Reason::WrongState);
    tenant.executor.ok(settle(&held, "50")).await;
    join_all((0..5).map(|_| tenant.executor.ok(refund(&held, "10", "a")))).await;
    assert_eq!(
        tenant.executor.refused(refund(&held, "11", "a")).await,
        Reason::IdempotencyConflict
    );
    assert_eq!(tenant.usage().await, ["50.00", "0.00", "50.00"]);

    tenant.apply(&format!("refunds_restore_room: true\n{DAY_100}")).await;
    let racing =
        join_all(["b", "c", "d"].map(|key| tenant.executor.call(refund(&held, "15", key)))).await;
    assert_eq!(count(racing.iter().map(Result::is_ok), true), 2);
    assert_eq!(tenant.get(&held).await.refunded_amount, spend("40.00").amount);
    world.restart().await;
    assert_eq!(tenant.through(&world.url).usage().await, ["20.00", "0.00", "80.00"]);
}

async fn a_late_payment_counts_in_full_even_past_a_cap(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (failed, denied) = (tenant.ask("60").await, tenant.ask("60").await);
    tenant.executor.ok(redeem(&failed)).await;
    tenant.executor.ok(fail(&failed)).await;
    tenant.ask("70").await;
    assert!(tenant.executor.refusal(settle(&failed, "")).await.message.contains("as late"));
    let late = |spend| SettleSpendRequest { late: true, ..settle(spend, "") };
    assert_eq!(tenant.executor.refused(late(&denied)).await, Reason::WrongState);
    assert_eq!(tenant.agent.refused(late(&failed)).await, Reason::NotAllowed);

    let settled = tenant.executor.ok(late(&failed)).await;
    assert_eq!((settled.reason(), settled.flagged), (Reason::LateSettlement, true));
    assert_eq!(tenant.executor.refused(late(&failed)).await, Reason::WrongState);
    assert_eq!(tenant.usage().await, ["60.00", "70.00", "0.00"]);
    assert_eq!(tenant.ask("0.01").await.reason(), Reason::OverCap);
}

async fn a_charge_that_no_one_requested_counts_once_and_blocks_its_agent(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let asked = RequestSpendRequest { payee: "Stranger".into(), ..spend("130") };
    let charge = |charge| RecordChargeRequest { agent: "wren".into(), charge: Some(charge) };
    assert_eq!(tenant.executor.refused(charge(self_paid("1"))).await, Reason::NotAllowed);
    let recorded = join_all((0..5).map(|_| tenant.executor.ok(charge(asked.clone())))).await;
    assert_eq!(count(recorded.iter().map(|spend| spend.replayed), false), 1);
    assert_eq!(
        (outcome(&recorded[0]), recorded[0].flagged),
        ((State::Settled, Reason::UnrequestedCharge), true)
    );
    let other = RequestSpendRequest { amount: spend("1").amount, ..asked };
    assert_eq!(tenant.executor.refused(charge(other)).await, Reason::IdempotencyConflict);
    assert_eq!(tenant.usage().await, ["130.00", "0.00", "0.00"]);
    assert_eq!(tenant.agent.refused(spend("1")).await, Reason::AgentBlocked);
}

async fn an_admin_reconciles_an_unknown_outcome(world: &mut World) {
    let tenant = world.tenant(DAY_100).await;
    let (paid, unpaid) = (tenant.ask("60").await, tenant.ask("30").await);
    let reconcile = |spend: &Spend, paid, amount: &str| ReconcileSpendRequest {
        id: spend.id.clone(),
        paid,
        amount: amount.into(),
        note: "Statement".into(),
    };
    assert_eq!(tenant.owner.refused(reconcile(&paid, Some(true), "")).await, Reason::WrongState);
    for spend in [&paid, &unpaid] {
        tenant.executor.ok(redeem(spend)).await;
    }
    assert_eq!(
        tenant.owner.refused(reconcile(&paid, None, "")).await,
        Reason::InvalidInput,
        "silence frees nothing"
    );
    assert_eq!(tenant.owner.ok(reconcile(&paid, Some(true), "55")).await.note, "Statement");
    assert_eq!(tenant.owner.ok(reconcile(&unpaid, Some(false), "")).await.state(), State::Failed);
    assert_eq!(tenant.usage().await, ["55.00", "0.00", "45.00"]);
}

async fn of_racing_spends_with_one_reference_only_one_passes(world: &mut World) {
    let (tenant, neighbour) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
    let invoice = || RequestSpendRequest { reference: "INV-7".into(), ..spend("1") };
    let requests: Vec<_> = (0..10).map(|_| invoice()).collect();
    let spends = join_all(requests.iter().map(|request| tenant.agent.ok(request.clone()))).await;
    assert_eq!(count(spends.iter().map(Spend::reason), Reason::DuplicateReference), 9);
    assert_eq!(neighbour.agent.ok(invoice()).await.state(), State::Authorized);

    world.restart().await;
    let tenant = tenant.through(&world.url);
    let another = tenant.agent.ok(invoice()).await;
    assert_eq!(another.reason(), Reason::DuplicateReference);
    for (request, first) in requests.into_iter().zip(&spends) {
        assert_eq!(
            tenant.agent.ok(request).await.state(),
            first.state(),
            "a retry is not a repeat"
        );
    }
    join_all(spends.iter().chain([&another]).map(|spend| tenant.agent.ok(cancel(spend)))).await;
    assert_eq!(tenant.agent.ok(invoice()).await.state(), State::Authorized);
}

on_both_stores!(
    refunds_count_once_and_never_pass_what_was_paid,
    a_late_payment_counts_in_full_even_past_a_cap,
    a_charge_that_no_one_requested_counts_once_and_blocks_its_agent,
    an_admin_reconciles_an_unknown_outcome,
    of_racing_spends_with_one_reference_only_one_passes,
);
