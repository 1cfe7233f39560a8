//! Several real processes of each service, on PostgreSQL and Redis.

use futures_util::future::{join, join_all};
use outlay_api::{Reason, State, v1::*};
use outlay_testbed::Wiring;

use crate::{tenant::*, world::*};

/// Over all time, so that no run can meet the end of a window.
const TOTAL_100: &str = "caps: [{ scope: agent, per: total, limit: 100 USD }]";

#[tokio::test]
async fn racing_requests_never_pass_a_cap() {
    for (replicas, wiring) in [(2, Wiring::Shared), (2, Wiring::Apart), (3, Wiring::Apart)] {
        let processes = Processes::start(replicas, wiring, &[]).await;
        for _ in 0..3 {
            let tenants = processes.tenants(TOTAL_100).await;
            let spends = join_all(
                tenants.iter().cycle().take(40).map(|tenant| tenant.agent.retrying(spend("7"))),
            )
            .await;
            let reasons: Vec<_> = spends.into_iter().map(|spend| spend.unwrap().reason()).collect();
            assert_eq!(
                (count(&reasons, &Reason::WithinPolicy), count(&reasons, &Reason::OverCap)),
                (14, 26)
            );
            assert_eq!(count(tenants[0].steps().await, State::Authorized), 14);
            assert_eq!(tenants[1].usage().await, ["0.00", "98.00", "2.00"]);
        }
    }
}

#[tokio::test]
async fn one_key_one_click_and_one_redeem_win_across_replicas() {
    let processes = Processes::start(3, Wiring::Apart, &[]).await;
    let tenants = processes.tenants(&format!("{TOTAL_100}\nreview: [{{ above: 10 USD }}]")).await;
    let (everywhere, request) = (|| tenants.iter().cycle().take(30), spend("30"));
    let card = join_all(everywhere().map(|tenant| tenant.agent.retrying(request.clone())))
        .await
        .remove(0)
        .unwrap();
    only_winner(join_all(everywhere().map(|tenant| tenant.owner.retrying(approve(&card)))).await);
    only_winner(join_all(everywhere().map(|tenant| tenant.executor.retrying(redeem(&card)))).await);
    assert_eq!(tenants[2].steps().await, [State::Pending, State::Authorized, State::Redeemed]);
    assert_eq!(tenants[1].usage().await, ["0.00", "30.00", "70.00"]);
}

#[tokio::test]
async fn once_a_change_has_returned_no_replica_acts_on_the_old_state() {
    let processes = Processes::start(3, Wiring::Apart, &[]).await;
    let tenants = processes.tenants(TOTAL_100).await;
    let busy = join_all(tenants.iter().map(async |tenant| {
        for _ in 0..20 {
            drop(tenant.agent.call(spend("0.01")).await);
        }
    }));
    let block = async {
        tenants[0].owner.retrying(BlockAgentRequest { name: "wren".into() }).await.unwrap();
        for tenant in &tenants {
            assert_eq!(
                tenant.agent.retrying(spend("1")).await.unwrap_err().reason(),
                Reason::AgentBlocked
            );
        }
    };
    join(busy, block).await;
    tenants[1].owner.ok(UnblockAgentRequest { name: "wren".into() }).await;
    eventually(async || (tenants[2].usage().await[1] == "0.00").then_some(())).await;

    for (index, tenant) in tenants.iter().enumerate() {
        let next = &tenants[(index + 1) % 3];
        assert_eq!(next.ask("1").await.state(), State::Authorized);
        tenant.apply("caps: []").await;
        assert_eq!(
            next.agent.ok(RequestSpendRequest { dry_run: true, ..spend("1") }).await.reason(),
            Reason::NoCap
        );
        tenant.apply(TOTAL_100).await;
    }
}

#[tokio::test]
async fn a_card_outlives_the_replica_that_made_it() {
    let mut processes = Processes::start(3, Wiring::Apart, &[]).await;
    let tenants = processes.tenants(&format!("{TOTAL_100}\nreview: [{{ above: 10 USD }}]")).await;
    let card = tenants[0].ask("30").await;
    let cluster = &mut processes.cluster;
    for replicas in
        [&mut cluster.gateways, &mut cluster.approvals, &mut cluster.policies, &mut cluster.ledgers]
    {
        replicas[0].daemon.stop("KILL").unwrap();
    }
    assert_eq!(tenants[1].get(&card).await.expire_time, card.expire_time);
    let mut watching = tenants[2].agent.watch(&card).await;
    assert_eq!(watching.next().await.unwrap().unwrap().state(), State::Pending);
    tenants[1].owner.ok(approve(&card)).await;
    assert_eq!(watching.next().await.unwrap().unwrap().state(), State::Authorized);
    assert_eq!(
        tenants[2].agent.ok(GetSpendRequest { id: card.id }).await.state(),
        State::Authorized
    );
}

#[tokio::test]
async fn traffic_moves_when_replicas_stop_and_is_refused_when_none_is_left() {
    let mut processes = Processes::start(2, Wiring::Shared, &[]).await;
    let mut tenants = Vec::new();
    for _ in 0..6 {
        tenants.push(processes.tenants(TOTAL_100).await.remove(0));
    }
    assert!(processes.cluster.policies[0].daemon.stop("TERM").unwrap().success());
    processes.cluster.ledgers[1].daemon.stop("KILL").unwrap();
    for tenant in &tenants {
        assert_eq!(tenant.agent.retrying(spend("60")).await.unwrap().state(), State::Authorized);
        assert_eq!(tenant.ask("60").await.state(), State::Denied);
    }
    processes.cluster.ledgers[0].daemon.stop("KILL").unwrap();
    assert_eq!(tenants[0].agent.refused(spend("1")).await, Reason::Unavailable);
}

#[tokio::test]
async fn a_demoted_approver_is_refused_on_every_replica_and_another_can_decide() {
    let processes = Processes::start(3, Wiring::Apart, &[]).await;
    let tenants = processes
        .tenants(&format!("{TOTAL_100}\nreview: [{{ above: 10 USD, by: approver }}]"))
        .await;
    let token = tenants[0].member("ana@example.com", Role::Approver).await.credential;
    let card = tenants[0].ask("30").await;
    for tenant in &tenants {
        tenant.owner.with(&token).ok(GetSpendRequest { id: card.id.clone() }).await;
    }
    for (role, reason) in [(Role::Auditor, Reason::NotAllowed), (Role::Member, Reason::NotFound)] {
        tenants[0].set_role("ana@example.com", role).await;
        for tenant in tenants.iter().rev() {
            assert_eq!(tenant.owner.with(&token).refused(approve(&card)).await, reason);
        }
    }
    assert_eq!(tenants[1].owner.ok(approve(&card)).await.state(), State::Authorized);
}

#[tokio::test]
async fn across_replicas_only_the_approved_action_runs_and_only_once() {
    let processes = Processes::start(3, Wiring::Apart, &[]).await;
    let tenants = processes.tenants(&format!("{TOTAL_100}\nreview: [{{ above: 10 USD }}]")).await;
    let request = RequestSpendRequest {
        arguments: r#"{"approved":true}"#.into(),
        preview: "[1]".into(),
        ..spend("30")
    };
    let card = tenants[0].agent.ok(request.clone()).await;
    let click = ApproveSpendRequest { preview: "[1]".into(), ..approve(&card) };
    assert_eq!(tenants[1].agent.refused(click.clone()).await, Reason::NotAllowed);
    assert_eq!(tenants[2].get(&card).await.state(), State::Pending);
    tenants[1].owner.ok(click).await;

    for changed in [
        RequestSpendRequest { amount: spend("31").amount, ..request.clone() },
        RequestSpendRequest { amount: spend("30 EUR").amount, ..request.clone() },
        RequestSpendRequest { destination: "acct_other".into(), ..request.clone() },
        RequestSpendRequest { arguments: "{}".into(), ..request.clone() },
        RequestSpendRequest { preview: "[2]".into(), ..request },
    ] {
        assert_eq!(tenants[2].agent.refused(changed).await, Reason::IdempotencyConflict);
    }
    let claim = |preview: &str| RedeemSpendRequest { preview: preview.into(), ..redeem(&card) };
    assert_eq!(tenants[0].executor.refused(claim("[2]")).await, Reason::PreviewChanged);
    assert_eq!(tenants[2].executor.ok(claim("[1]")).await.amount, card.amount);
    assert_eq!(tenants[1].executor.refused(claim("[1]")).await, Reason::WrongState);
}
