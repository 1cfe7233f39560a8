use std::{
    sync::{
        Arc,
        atomic::{AtomicI64, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

use outlay_api::time::Micros;

const RELEASED: Micros = Micros::MIN;

/// The only source of the time of day. Tests use a manual one, and move it instead of sleeping.
#[derive(Clone, Debug, Default)]
pub struct Clock {
    manual: Option<Arc<AtomicI64>>,
}

impl Clock {
    pub fn manual(time: Micros) -> Self {
        Self { manual: Some(Arc::new(time.into())) }
    }

    /// Moves a manual clock and its clones. The system's cannot be moved.
    pub fn set(&self, time: Micros) {
        if let Some(manual) = &self.manual {
            manual.store(time, Ordering::SeqCst);
        }
    }

    /// Lets a manual clock and its clones follow the system's from here on.
    pub fn release(&self) {
        self.set(RELEASED);
    }

    pub fn now(&self) -> Micros {
        if let Some(time) = self
            .manual
            .as_ref()
            .map(|manual| manual.load(Ordering::SeqCst))
            .filter(|&time| time != RELEASED)
        {
            return time;
        }
        #[expect(clippy::disallowed_methods, reason = "this is the clock")]
        let elapsed = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
        elapsed.as_micros().try_into().unwrap_or(Micros::MAX)
    }
}
