//! Accepting connections, and ending them: when they are silent or old, and when the service stops.

use std::{convert::Infallible, pin::pin, sync::Arc, time::Duration};

use futures_util::FutureExt;
use http::{Request, Response};
use hyper::{body::Incoming, service::service_fn};
use hyper_util::{
    rt::{TokioExecutor, TokioIo, TokioTimer},
    server::conn::auto::Builder,
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::TcpListener,
    sync::SetOnce,
    time::{sleep, timeout},
};
use tokio_util::task::TaskTracker;
use tonic::body::Body;

use super::{CancellationToken, DEADLINE, Socket, Tls, WINDOW_BYTES};

const CONNECTIONS_MAX: usize = 10_000;
const STREAMS_MAX: u32 = 1024;
/// Several times the largest token, with cookies.
const HEADER_BYTES_MAX: u16 = 32 * 1024;
const FIRST_REQUEST_WAIT: Duration = Duration::from_secs(1);
const IDLE_MAX: Duration = Duration::from_secs(120);
/// A client is then asked to connect again, which is how a new replica comes to get its traffic.
const AGE_MAX: Duration = Duration::from_secs(300);

pub async fn accept<F>(
    listener: TcpListener,
    mut tls: Option<Tls>,
    answer: impl Fn(Request<Body>) -> F + Clone + Send + Sync + 'static,
    stop: &CancellationToken,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let Ok((stream, _)) =
            accepted.inspect_err(|error| tracing::warn!(%error, "cannot accept a connection"))
        else {
            sleep(Duration::from_millis(100)).await;
            continue;
        };
        if connections.len() >= CONNECTIONS_MAX || stream.set_nodelay(true).is_err() {
            continue;
        }
        let acceptor = tls.as_mut().map(Tls::acceptor);
        let answer = answer.clone();
        let stop = stop.clone();
        connections.spawn(async move {
            match acceptor {
                None => serve(stream, answer, stop).await,
                Some(acceptor) => {
                    if let Some(Ok(Ok(stream))) =
                        stop.run_until_cancelled(timeout(DEADLINE, acceptor.accept(stream))).await
                    {
                        Box::pin(serve(stream, answer, stop)).await;
                    }
                }
            }
        });
    }
    drop(listener);
    connections.close();
    drop(timeout(DEADLINE, connections.wait()).await);
}

async fn serve<F>(
    stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
    answer: impl Fn(Request<Body>) -> F + Send + Sync + 'static,
    stop: CancellationToken,
) where
    F: Future<Output = Response<Body>> + Send + 'static,
{
    let first_request = Arc::new(SetOnce::new());
    let service = service_fn({
        let first_request = Arc::clone(&first_request);
        move |request: Request<Incoming>| {
            first_request.set(()).unwrap_or_default();
            answer(request.map(Body::new)).map(Ok::<_, Infallible>)
        }
    });
    let mut builder = Builder::new(TokioExecutor::new());
    builder
        .http1()
        .timer(TokioTimer::new())
        .header_read_timeout(IDLE_MAX)
        .max_buf_size(HEADER_BYTES_MAX.into());
    builder
        .http2()
        .timer(TokioTimer::new())
        .auto_date_header(false)
        .keep_alive_interval(IDLE_MAX)
        .max_concurrent_streams(STREAMS_MAX)
        .max_header_list_size(HEADER_BYTES_MAX.into())
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(WINDOW_BYTES);
    let mut connection = pin!(builder.serve_connection(TokioIo::new(Socket::new(stream)), service));
    let lifetime = async {
        sleep(DEADLINE - FIRST_REQUEST_WAIT).await;
        if first_request.initialized() {
            sleep(AGE_MAX).await;
        }
    };
    let ending = async {
        // Until its first bytes show its protocol, a connection can only be cut, and not told to go.
        drop(timeout(FIRST_REQUEST_WAIT, first_request.wait()).await);
        stop.run_until_cancelled(lifetime).await
    };
    tokio::select! {
        biased;
        _ = connection.as_mut() => return,
        _ = ending => connection.as_mut().graceful_shutdown(),
    }
    // One that has asked nothing has nothing to finish, but a first request may be on its way.
    if timeout(FIRST_REQUEST_WAIT, connection.as_mut()).await.is_err()
        && first_request.initialized()
    {
        drop(connection.await);
    }
}
