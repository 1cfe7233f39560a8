//! Redis and memory must give the same verdicts. The ledger would hide a wrong one by correcting it,
//! so they are tested here, without it.

#![cfg(test)]

use std::time::Duration;

use futures_util::future::join_all;
use outlay_api::{WorkspaceId, internal::Verdict, time::SECOND};
use outlay_counters::{Counters, Load, Operation};
use outlay_rules::{Hold, Room};
use outlay_testbed::Redis;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
};

const WORKSPACE: WorkspaceId = WorkspaceId(1);

fn hold(subject: &str, amount: i64, limit: i64) -> Hold {
    Hold { meter: 1, subject: subject.into(), window_start: SECOND, amount, limit }
}

async fn apply(counters: &Counters, load: Load, room: Room, holds: &[Hold]) -> Verdict {
    counters
        .apply(Operation { workspace: WORKSPACE, load, room, holds: holds.into() })
        .await
        .unwrap()
}

async fn take(counters: &Counters, holds: &[Hold]) -> Verdict {
    apply(counters, Load::Nothing, Room::Take, holds).await
}

async fn a_missing_counter_is_never_zero(counters: &Counters) {
    let one = [hold("a", 1, 10)];
    assert_eq!(take(counters, &one).await, Verdict::Missing);
    apply(counters, Load::Nothing, Room::Adjust, &one).await;
    assert_eq!(take(counters, &one).await, Verdict::Missing);
    assert_eq!(apply(counters, Load::Missing(vec![9]), Room::Take, &one).await, Verdict::Fits);
    assert_eq!(apply(counters, Load::Missing(vec![0]), Room::Take, &one).await, Verdict::Over);
    assert_eq!(apply(counters, Load::All(vec![0]), Room::Take, &one).await, Verdict::Fits);
    assert_eq!(
        take(counters, &[Hold { window_start: 2 * SECOND, ..hold("a", 1, 10) }]).await,
        Verdict::Missing
    );
}

async fn a_hold_is_taken_in_all_its_caps_or_none(counters: &Counters) {
    let both = [hold("a", 6, 10), hold("b", 6, 10)];
    assert_eq!(apply(counters, Load::All(vec![0, 5]), Room::Take, &both).await, Verdict::Over);
    assert_eq!(
        apply(counters, Load::Nothing, Room::Check, &[hold("a", 10, 10)]).await,
        Verdict::Fits
    );
    apply(counters, Load::Nothing, Room::Adjust, &[hold("b", -1, 10)]).await;
    assert_eq!(take(counters, &both).await, Verdict::Fits);
    assert_eq!(take(counters, &[hold("a", 5, 10)]).await, Verdict::Over);
    assert_eq!(take(counters, &[hold("a", 4, 10)]).await, Verdict::Fits);
}

async fn totals_are_exact_beyond_a_double(counters: &Counters) {
    let limit = 1_000_000_000_000_000_000;
    assert_eq!(
        apply(
            counters,
            Load::All(vec![999_999_999]),
            Room::Take,
            &[hold("a", limit - 1_000_000_000, limit)]
        )
        .await,
        Verdict::Fits
    );
    for (amount, verdict) in
        [(2, Verdict::Over), (1, Verdict::Fits), (0, Verdict::Fits), (1, Verdict::Over)]
    {
        assert_eq!(take(counters, &[hold("a", amount, limit)]).await, verdict);
    }
    apply(counters, Load::Nothing, Room::Adjust, &[hold("a", -1, limit)]).await;
    assert_eq!(take(counters, &[hold("a", 2, limit)]).await, Verdict::Over);
    assert_eq!(take(counters, &[hold("a", 1, limit)]).await, Verdict::Fits);
}

async fn a_large_batch_keeps_workspaces_apart(counters: &Counters) {
    let operation = |index: i64| {
        let mut holds: Vec<_> = (0..199).map(|cap| hold(&format!("{index}/{cap}"), 1, 1)).collect();
        holds.push(hold("shared", 7, 100));
        Operation {
            workspace: WorkspaceId(index % 2),
            load: Load::Missing(vec![0; 200]),
            room: Room::Take,
            holds,
        }
    };
    let verdicts = join_all((0..64).map(|index| counters.apply(operation(index)))).await;
    assert_eq!(verdicts.iter().filter(|verdict| **verdict == Ok(Verdict::Fits)).count(), 2 * 14);
}

async fn a_lease_has_one_holder_until_it_is_released_or_runs_out(counters: &Counters) {
    let lease = async |lifetime| counters.lease(WORKSPACE, "card", lifetime).await.unwrap();
    let (long, brief) = (Duration::from_secs(600), Duration::from_millis(1));
    let first = lease(long).await.unwrap();
    assert!(lease(long).await.is_none());
    counters.release(first).await;
    let lapsed = lease(brief).await.unwrap();
    tokio::time::sleep(20 * brief).await;
    assert!(lease(long).await.is_some());
    counters.release(lapsed).await;
    assert!(lease(long).await.is_none(), "a former holder releases nothing");
}

macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            async fn memory() {
                super::$test(&super::Counters::in_memory()).await;
            }

            #[tokio::test]
            async fn redis() {
                let redis = super::Redis::start().unwrap();
                super::$test(&super::Counters::connect(&redis.url()).await.unwrap()).await;
            }
        }
    )*};
}

on_both!(
    a_missing_counter_is_never_zero,
    a_hold_is_taken_in_all_its_caps_or_none,
    totals_are_exact_beyond_a_double,
    a_large_batch_keeps_workspaces_apart,
    a_lease_has_one_holder_until_it_is_released_or_runs_out,
);

#[tokio::test]
async fn a_batch_whose_reply_is_lost_counts_once() {
    let (redis, proxy) = (Redis::start().unwrap(), TcpListener::bind("127.0.0.1:0").await.unwrap());
    let (url, upstream) =
        (format!("redis://{}", proxy.local_addr().unwrap()), redis.url().replace("redis://", ""));
    let connect = async move || {
        (proxy.accept().await.unwrap().0, TcpStream::connect(&upstream).await.unwrap())
    };
    tokio::spawn(async move {
        // The first connection is cut just as the verdict comes back.
        let (mut client, mut server) = connect().await;
        let (mut asked, mut answered) = ([0; 16384], [0; 16384]);
        loop {
            tokio::select! {
                Ok(size) = client.read(&mut asked) => server.write_all(&asked[..size]).await.unwrap(),
                Ok(size) = server.read(&mut answered) => match &answered[..size] {
                    b"$1\r\nF\r\n" => break,
                    reply => client.write_all(reply).await.unwrap(),
                },
            }
        }
        drop(client);
        let (mut client, mut server) = connect().await;
        tokio::io::copy_bidirectional(&mut client, &mut server).await
    });
    let counters = Counters::connect(&url).await.unwrap();
    assert_eq!(
        apply(&counters, Load::Missing(vec![0]), Room::Take, &[hold("a", 4, 10)]).await,
        Verdict::Fits
    );
    assert_eq!(take(&counters, &[hold("a", 6, 10)]).await, Verdict::Fits);
    assert_eq!(take(&counters, &[hold("a", 1, 10)]).await, Verdict::Over);
}
