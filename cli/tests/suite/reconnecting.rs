//! Calls that are under way when a server asks for a new connection.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use bytes::Bytes;
use futures_util::future::{BoxFuture, join_all};
use http_body_util::BodyExt;
use outlay_api::{Reason, Refusal, Result, WorkspaceId, internal::Call, v1::GetPolicyRequest};
use outlay_client::Client;
use outlay_keys::{Keys, RootKey};
use outlay_runtime::{
    Link, Service,
    serve::{self, CancellationToken, Port},
};
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::{TcpListener, TcpStream},
    sync::Notify,
};
use tonic::{Status, body::Body};

const CALLERS: usize = 16;
const CALLS_EACH: usize = 250;
const CALLS_A_CONNECTION: usize = 40;

#[derive(Default)]
struct Tally {
    calls: AtomicUsize,
    has_had_enough: Notify,
}

impl Tally {
    fn count(&self) -> Refusal {
        if (self.calls.fetch_add(1, Relaxed) + 1).is_multiple_of(CALLS_A_CONNECTION) {
            self.has_had_enough.notify_waiters();
        }
        Refusal::new(Reason::NotFound, "It arrived.")
    }
}

struct Counting(Arc<Tally>);

impl Service for Counting {
    fn call(&self, _: Call) -> BoxFuture<'static, Result<Bytes>> {
        Box::pin(std::future::ready(Err(self.0.count())))
    }
}

/// Stopping says the same goodbye to a connection as old age does, so servers take turns on one port.
fn take_turns<F: Future<Output = anyhow::Result<()>> + Send + 'static>(
    serve: impl Fn(Port, Arc<Tally>, CancellationToken) -> F + Send + 'static,
) -> (String, Arc<Tally>) {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let (url, tally) =
        (format!("http://{}", listener.local_addr().unwrap()), Arc::<Tally>::default());
    let shared = Arc::clone(&tally);
    tokio::spawn(async move {
        loop {
            let port = TcpListener::from_std(listener.try_clone().unwrap()).unwrap().into();
            let stop = CancellationToken::new();
            tokio::spawn(serve(port, Arc::clone(&shared), stop.clone()));
            shared.has_had_enough.notified().await;
            stop.cancel();
        }
    });
    (url, tally)
}

async fn each_arrives_once(tally: &Tally, call: impl AsyncFn() -> Refusal) {
    let caller = async |caller| {
        for turn in 0..CALLS_EACH {
            // Out of step with each other, so that some are leaving as the goodbye arrives.
            for _ in 0..(caller * 7 + turn) % 20 {
                tokio::task::yield_now().await;
            }
            assert_eq!(call().await.message, "It arrived.");
        }
    };
    join_all((0..CALLERS).map(caller)).await;
    assert_eq!(tally.calls.load(Relaxed), CALLERS * CALLS_EACH);
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_client_loses_and_repeats_no_call() {
    let (url, tally) = take_turns(|port, tally, stop| {
        let answer = move |request: http::Request<Body>| {
            let tally = Arc::clone(&tally);
            async move {
                request.into_body().collect().await.unwrap();
                Status::from(tally.count()).into_http()
            }
        };
        port.serve(&[], answer, stop)
    });
    let client = Client::new(&url, "key").unwrap();
    each_arrives_once(&tally, async || client.call(GetPolicyRequest::default()).await.unwrap_err())
        .await;
}

#[tokio::test(flavor = "multi_thread", worker_threads = 1)]
async fn a_link_to_one_replica_loses_and_repeats_no_call() {
    let keys = Arc::new(Keys::new(&RootKey::generate()).unwrap());
    let own = Arc::clone(&keys);
    let (url, tally) = take_turns(move |port, tally, stop| {
        serve::internal(port, Arc::new(Counting(tally)), Arc::clone(&own), stop)
    });
    let (link, request) =
        (Link::remote("it", &[url], &keys, false).unwrap(), GetPolicyRequest::default());
    each_arrives_once(&tally, async || link.call(WorkspaceId::NONE, &request).await.unwrap_err())
        .await;
}

#[tokio::test]
async fn a_connection_made_just_before_a_stop_gets_its_first_answer() {
    let (port, stop) =
        (Port::from(TcpListener::bind("127.0.0.1:0").await.unwrap()), CancellationToken::new());
    let address = port.listener.local_addr().unwrap();
    let mut early = TcpStream::connect(address).await.unwrap();
    let stopping = stop.clone();
    let answer = move |_| {
        stopping.cancel();
        std::future::ready(http::Response::new(Body::empty()))
    };
    tokio::spawn(port.serve(&[], answer, stop));
    for stream in [&mut TcpStream::connect(address).await.unwrap(), &mut early] {
        stream.write_all(b"GET / HTTP/1.0\r\n\r\n").await.unwrap();
        let mut answer = String::new();
        stream.read_to_string(&mut answer).await.unwrap();
        assert!(answer.starts_with("HTTP/1.0 200"), "{answer:?}");
    }
}
