//! The Rust SDK, as a program would use it.

use std::{cell::Cell, process::Command, time::Duration};

use futures_util::{
    TryStreamExt,
    future::{join, join_all},
};
use outlay_client::{testing::TestServer, v1::*, *};

use crate::{
    shell::{Shell, ran},
    stand_in::StandIn,
    tenant::{ACCOUNT, REVIEW_ABOVE_10, SHOP, approve, count, spend},
    world::*,
};

async fn server() -> (TestServer, AgentClient) {
    let server = TestServer::start(binary(), REVIEW_ABOVE_10).await.unwrap();
    server.payee(SHOP, ACCOUNT).await.unwrap();
    let agent = server.agent("wren", "pay").await.unwrap();
    (server, agent)
}

async fn counted(server: &TestServer) -> [String; 2] {
    let cap = server.owner.call(ListUsageRequest::default()).await.unwrap().usage.remove(0);
    [cap.used, cap.held]
}

#[tokio::test]
async fn a_guard_pays_a_card_once_with_or_without_an_executor() {
    for has_executor in [false, true] {
        let (server, agent) = server().await;
        let (mut guard, runs, request) = (Guard::new(agent), Cell::new(0), spend("30"));
        if has_executor {
            guard = guard.with_executor(server.executor("bank", "pay").await.unwrap());
        }
        let run = || {
            guard.run(request.clone(), async |_| {
                Ok::<_, ()>(Outcome::InFull(runs.replace(runs.get() + 1)))
            })
        };
        let Guarded::Pending(card) = run().await.unwrap() else { panic!("not pending") };
        server.owner.call(approve(&card)).await.unwrap();
        let outcomes = join_all((0..5).map(|_| run())).await;
        assert_eq!(
            (
                count(
                    outcomes.iter().map(|outcome| matches!(outcome, Ok(Guarded::Paid { .. }))),
                    true
                ),
                runs.get()
            ),
            (1, 1)
        );
        assert!(matches!(run().await, Ok(Guarded::Replayed(_))));
        assert_eq!(counted(&server).await, ["30.00", "0.00"]);
    }
}

#[tokio::test]
async fn only_a_payment_that_was_surely_not_made_is_released() {
    let (server, agent) = server().await;
    let guard = Guard::new(agent.clone())
        .with_executor(server.executor("bank", "pay").await.unwrap())
        .waiting(Duration::from_secs(30));
    let run = async |amount, said: Result<Outcome<()>, &'static str>| {
        guard.run(spend(amount), async |_| said).await.unwrap()
    };
    assert!(matches!(run("1", Err("timed out")).await, Guarded::Unknown(..)));
    assert!(matches!(
        run("2", Ok(Outcome::NotMade("refused".into()))).await,
        Guarded::NotMade(Ok(_))
    ));
    let approving = eventually(async || {
        let cards: Vec<_> = server
            .owner
            .list(ListSpendsRequest { state: State::Pending.into(), ..Default::default() })
            .try_collect()
            .await
            .unwrap();
        server.owner.call(approve(cards.first()?)).await.ok()
    });
    assert!(matches!(
        join(run("40", Ok(Outcome::Cost((), "4".into()))), approving).await.0,
        Guarded::Paid { settled: Ok(_), .. }
    ));
    assert_eq!(counted(&server).await, ["4.00", "1.00"]);
    let Decision::Denied(Spend { cap: Some(cap), .. }) = agent.request(spend("96")).await.unwrap()
    else {
        panic!("not denied")
    };
    assert!(cap.left == "95.00" && cap.reset_time.is_some());
}

#[tokio::test]
async fn a_request_outlasts_a_restart_and_nothing_runs_while_outlay_is_out_of_reach() {
    let mut world = World::start(Stores::Sqlite).await;
    let tenant = world.tenant(REVIEW_ABOVE_10).await;
    let client = Client::new(&world.url, &tenant.agent.credential)
        .unwrap()
        .with_deadline(Duration::from_millis(300));
    let guard = Guard::new(AgentClient::new(client));
    world.stop().await;
    let run =
        || guard.run(crate::tenant::self_paid("5"), async |_| Ok::<_, ()>(Outcome::InFull(())));
    assert_eq!(run().await.unwrap_err().reason(), Reason::Unavailable);
    let restart = async {
        tokio::time::sleep(Duration::from_millis(500)).await;
        world.restart().await;
    };
    // An attempt whose answer came too late makes the retry a replay, which is not paid either.
    assert!(matches!(
        join(run(), restart).await.0,
        Ok(Guarded::Paid { .. } | Guarded::Replayed(_))
    ));
    assert!(tenant.through(&world.url).steps().await.len() <= 2, "one spend for each key");
}

#[tokio::test]
async fn a_webhook_is_verified_and_read() {
    let ((server, agent), endpoint) = (server().await, StandIn::start().await);
    let request = CreateWebhookRequest {
        url: endpoint.url.clone(),
        events: vec!["spend.pending".into()],
        ..Default::default()
    };
    let secret = server.owner.call(request).await.unwrap().secret;
    agent.request(spend("30")).await.unwrap();
    let message = eventually(async || endpoint.received().pop()).await;
    let headers = (&message.headers).try_into().unwrap();
    let event = verify_webhook(&secret, &headers, message.body.as_bytes()).unwrap();
    assert_eq!(
        (&*event.kind, event.spend.unwrap().amount),
        ("spend.pending", money("30.00", "USD"))
    );
    assert!(
        verify_webhook(&secret, &headers, message.body.replace("30.00", "3.00").as_bytes())
            .is_err()
    );
}

#[test]
fn the_example_pays_once() {
    let shell = Shell::start(&[]);
    let run = || {
        ran(Command::new(binary().with_file_name("examples/guard"))
            .env("OUTLAY_URL", &shell.server.url)
            .env("OUTLAY_AGENT_KEY", &shell.agent_key))
        .out
    };
    assert!(run().starts_with("Paid "));
    assert!(run().starts_with("Not paying"));
}
