//! Batching without timers: what is waiting is sent as soon as an earlier batch is back.
//!
//! A lone item goes at once, and batches grow only as far as the load makes them.

use std::sync::Arc;

use outlay_api::{Refusal, Result};
use tokio::sync::{Semaphore, mpsc, oneshot};

/// About a second of work. Anything that waited longer would time out, so it is refused instead.
pub const QUEUE_MAX: usize = 16_384;
/// Past this a larger batch saves little, and the services take turns instead of working at once.
const BATCH_MAX: usize = 64;
/// One batch is prepared while the other is away.
const IN_FLIGHT_MAX: usize = 2;

/// Where an item's answer goes.
pub type Answer<T> = oneshot::Sender<T>;

pub struct Batcher<I, O> {
    queue: mpsc::Sender<(I, Answer<O>)>,
}

impl<I: Send + 'static, O: Send + 'static> Batcher<I, O> {
    /// Runs `send` on each batch, until the batcher is dropped.
    pub fn spawn<F>(send: impl Fn(Vec<(I, Answer<O>)>) -> F + Send + 'static) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::channel(QUEUE_MAX);
        tokio::spawn(async move {
            let in_flight = Arc::new(Semaphore::new(IN_FLIGHT_MAX));
            while let Ok(permit) = Arc::clone(&in_flight).acquire_owned().await {
                let mut batch = Vec::new();
                if waiting.recv_many(&mut batch, BATCH_MAX).await == 0 {
                    break;
                }
                let sending = send(batch);
                tokio::spawn(async move {
                    sending.await;
                    drop(permit);
                });
            }
        });
        Self { queue }
    }

    pub async fn ask(&self, item: I) -> Result<O> {
        let (answer, answered) = oneshot::channel();
        self.queue.try_send((item, answer)).map_err(|_| Refusal::busy())?;
        answered.await.map_err(|_| Refusal::internal("a batch left an item unanswered"))
    }
}

/// Sends an answer to a caller that may have stopped waiting.
pub fn answer<T>(to: Answer<T>, value: T) {
    drop(to.send(value));
}
