//! Floods write nothing, and leave room for everyone else.

use std::num::NonZero;

use futures_util::future::{join, join_all};
use outlay_api::{Reason, State, v1::*};
use tokio::{io::AsyncWriteExt, net::TcpStream};

use crate::{protocols::http, tenant::*, world::*};

fn reasons(batches: Vec<RequestSpendsResponse>) -> Vec<Reason> {
    let reason = |answer: Answer| match answer.outcome.unwrap() {
        answer::Outcome::Spend(spend) => spend.reason(),
        answer::Outcome::Refusal(refusal) => refusal.reason(),
    };
    batches.into_iter().flat_map(|batch| batch.answers).map(reason).collect()
}

fn hundred(amount: &str) -> RequestSpendsRequest {
    RequestSpendsRequest { requests: (0..100).map(|_| spend(amount)).collect() }
}

#[tokio::test]
async fn an_agent_past_its_rate_is_told_to_wait_and_no_other_is() {
    let mut world = World::start(Stores::Sqlite).await;
    world.policy.agent_rate = NonZero::new(1);
    world.restart().await;
    let tenant = world.tenant(DAY_100).await;
    let authorized =
        count(reasons(vec![tenant.agent.ok(hundred("0.01")).await]), Reason::WithinPolicy);
    assert!((10..50).contains(&authorized), "{authorized}");
    assert_eq!(tenant.steps().await.len(), authorized);
    assert_eq!(
        tenant.owner.create_agent(agent("lark")).await.ok(spend("1")).await.state(),
        State::Authorized
    );
}

#[tokio::test]
async fn an_agent_that_is_denied_without_end_stops_filling_the_ledger() {
    let world = World::start(Stores::Sqlite).await;
    let tenant = world.tenant("").await;
    let mut batches = Vec::new();
    for _ in 0..40 {
        batches.push(tenant.agent.ok(hundred("1")).await);
    }
    let denied = count(reasons(batches), Reason::NoPolicy);
    assert!((2000..3500).contains(&denied), "{denied}");
    assert_eq!(tenant.steps().await.len(), denied);
}

#[tokio::test]
async fn under_overload_requests_are_shed_and_a_block_and_a_neighbour_get_through() {
    let world = World::start(Stores::Postgres).await;
    let (loud, quiet) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
    loud.ask("1").await;
    // Nothing is committed while this lock is held, so the requests pile up.
    let stall = world.sql("BEGIN; LOCK entries; SELECT pg_sleep(1.5); COMMIT");
    let flood = join_all((0..80).map(|_| loud.agent.call(hundred("0.01"))));
    let others = async {
        tokio::time::sleep(std::time::Duration::from_millis(500)).await;
        join(loud.owner.ok(BlockAgentRequest { name: "wren".into() }), quiet.ask("1")).await
    };
    let ((_, batches), (blocked, neighbour)) = join(join(stall, flood), others).await;
    assert!(blocked.blocked && neighbour.state() == State::Authorized);
    let (answered, refused): (Vec<_>, Vec<_>) = batches.into_iter().partition(Result::is_ok);
    assert!(
        count(reasons(answered.into_iter().flatten().collect()), Reason::Busy)
            + 100 * refused.len()
            > 4000
    );
}

#[tokio::test]
async fn large_requests_share_a_budget_and_a_strangers_is_never_read() {
    let shell = crate::shell::Shell::start(&[]);
    let line = "POST /outlay.v1.SpendService/RequestSpend";
    let headers =
        |key: &str| format!("authorization: Bearer {key}\r\ncontent-type: application/json\r\n");
    let unfinished = async |key: &str| {
        let mut stream = TcpStream::connect(&shell.server.url["http://".len()..]).await.unwrap();
        let head = format!("{line} HTTP/1.1\r\n{}content-length: 1040000\r\n\r\n", headers(key));
        drop(stream.write_all(&[head.as_bytes(), &vec![b' '; 1_030_000]].concat()).await);
        stream
    };
    let send = async |padding: usize| {
        http(
            &shell.server.url,
            line,
            &headers(&shell.agent_key),
            &format!("{{}}{}", " ".repeat(padding)),
        )
        .await
        .0
    };
    let _strangers = join_all((0..80).map(|_| unfinished("junk"))).await;
    assert_eq!(send(20_000).await, 400, "it was read, and lacks its fields");

    let mut held = join_all((0..65).map(|_| unfinished(&shell.agent_key))).await;
    // Smaller ones take whatever the large ones left.
    eventually(async || {
        let mut stream = TcpStream::connect(&shell.server.url["http://".len()..]).await.unwrap();
        stream
            .write_all(
                format!(
                    "{line} HTTP/1.1\r\n{}content-length: 20000\r\n\r\n{}",
                    headers(&shell.agent_key),
                    " ".repeat(19_000)
                )
                .as_bytes(),
            )
            .await
            .unwrap();
        held.push(stream);
        (send(20_000).await == 503).then_some(())
    })
    .await;
    shell.ok("freeze");
    held.clear();
    eventually(async || (send(20_000).await != 503).then_some(())).await;
}

#[tokio::test]
async fn one_workspace_cannot_take_every_stream() {
    let world = World::start(Stores::Sqlite).await;
    let (loud, quiet) = (world.tenant(DAY_100).await, world.tenant(DAY_100).await);
    let watch = || WatchEntriesRequest { from_now: true, ..Default::default() };
    let connections = [(); 3].map(|()| loud.through(&world.url).owner);
    let streams =
        join_all(connections.iter().cycle().take(1030).map(|owner| owner.stream(watch()))).await;
    assert_eq!(
        count(
            streams.iter().map(|stream| stream.as_ref().err().map(Refusal::reason)),
            Some(Reason::Busy)
        ),
        6
    );
    assert!(quiet.owner.stream(watch()).await.is_ok());
}
