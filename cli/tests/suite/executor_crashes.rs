//! Killing an executor at each step of a payment.

use std::sync::Arc;

use outlay_api::{State, v1::ListSpendsRequest};
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::watch,
};

use crate::{
    paid_apis::Paid,
    tenant::DAY_100,
    world::{Stores, World, eventually},
};

on_both_stores!(a_kill_at_any_step_neither_pays_twice_nor_frees_money_that_moved);

type Trigger = Arc<dyn Fn(&str) -> bool + Send + Sync>;

/// A way to the gateway that passes nothing more once some bytes meet `trigger`.
async fn gate(gateway: &str, trigger: Trigger) -> (String, watch::Receiver<bool>) {
    async fn pass(
        mut from: impl AsyncRead + Unpin,
        mut to: impl AsyncWrite + Unpin,
        trigger: Trigger,
        shut: watch::Sender<bool>,
    ) -> std::io::Result<()> {
        let mut bytes = vec![0; 1 << 16];
        while let length @ 1.. = from.read(&mut bytes).await? {
            if trigger(&String::from_utf8_lossy(&bytes[..length])) {
                shut.send_replace(true);
            }
            if !*shut.borrow() {
                to.write_all(&bytes[..length]).await?;
            }
        }
        Ok(())
    }
    let (listener, (shut, is_shut)) =
        (TcpListener::bind("127.0.0.1:0").await.unwrap(), watch::channel(false));
    let (url, gateway) = (
        format!("http://{}", listener.local_addr().unwrap()),
        gateway["http://".len()..].to_owned(),
    );
    tokio::spawn(async move {
        while let Ok((near, _)) = listener.accept().await {
            let (near, far) =
                (near.into_split(), TcpStream::connect(&gateway).await.unwrap().into_split());
            tokio::spawn(pass(near.0, far.1, trigger.clone(), shut.clone()));
            tokio::spawn(pass(far.0, near.1, trigger.clone(), shut.clone()));
        }
    });
    (url, is_shut)
}

async fn a_kill_at_any_step_neither_pays_twice_nor_frees_money_that_moved(world: &mut World) {
    // The message that never arrives, how many calls the API has had by then, and the end after a retry.
    let steps = [
        ("the request", "/search", 0, (State::Settled, 1)),
        ("the authorization", "may now redeem", 0, (State::Settled, 1)),
        ("the redemption's answer", "is paying it", 0, (State::Redeemed, 0)),
        ("the API's response", "", 1, (State::Redeemed, 1)),
        ("the settlement", "spd_", 1, (State::Redeemed, 1)),
        ("the settlement's answer", "It was paid.", 1, (State::Settled, 1)),
    ];
    for (step, text, calls, end) in steps {
        let paid = Paid::set_up(world, DAY_100, "price: 2 USD").await;
        let api = paid.api.clone();
        if text.is_empty() {
            api.hang();
        }
        let (gateway, mut is_shut) = gate(
            &world.url,
            Arc::new(move |bytes| bytes.contains(text) && api.received().len() == calls),
        )
        .await;
        let mut doomed = paid.executor(&gateway).await;
        let url = doomed.process.url.clone();
        let kill = async {
            is_shut.wait_for(|is_shut| *is_shut).await.unwrap();
            doomed.process.daemon.stop("KILL").unwrap();
        };
        assert!(
            tokio::join!(paid.try_call(&url, "POST /search", "one"), kill).0.is_none(),
            "{step}"
        );

        paid.api.answer("200 OK", "found");
        let executor = paid.executor(&world.url).await;
        for _ in 0..2 {
            paid.call(&executor, "POST /search", "one").await;
        }
        let spends = paid.tenant.agent.ok(ListSpendsRequest::default()).await.spends;
        assert_eq!(
            (spends.len(), (spends[0].state(), paid.api.received().len())),
            (1, end),
            "{step}"
        );
        world.pass(2 * outlay_api::time::HOUR);
        assert_eq!(paid.tenant.usage().await[2], "98.00", "{step}");
        world.pass(22 * outlay_api::time::HOUR);
    }
}

#[tokio::test]
async fn a_caller_who_leaves_and_a_stop_do_not_cut_a_payment_short() {
    let world = World::start(Stores::Sqlite).await;
    let paid = Paid::set_up(&world, DAY_100, "price: 2 USD, timeout: 1s").await;
    let mut executor = paid.executor(&world.url).await;
    paid.api.hang();
    tokio::select! {
        answer = paid.call(&executor, "GET /search", "one") => panic!("{answer:?}"),
        _ = eventually(async || paid.api.received().pop()) => {}
    }
    assert!(executor.process.daemon.stop("TERM").unwrap().success());
    assert!(executor.log().contains("the outcome is unknown"));
}
