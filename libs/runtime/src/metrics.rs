//! Every metric. Each label has a fixed set of values, so no tenant can make the series grow.

use std::sync::LazyLock;

use outlay_api::{Reason, v1::delivery::Status};
pub use prometheus::Histogram;
use prometheus::{HistogramVec, IntCounter, IntCounterVec, IntGauge};

const SECONDS: [f64; 11] = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.5, 2.5, 10.0];

macro_rules! metrics {
    ($($name:ident: $kind:ty = $register:ident!($($argument:expr),+);)+) => {
        $(
            // Only a misspelt name can fail, and then every start with a monitor does.
            pub static $name: LazyLock<$kind> = LazyLock::new(|| prometheus::$register!($($argument),+).expect("a valid metric"));
        )+

        /// So that a counter is seen at zero before it first counts.
        pub(crate) fn register() {
            $(LazyLock::force(&$name);)+
            register_failures();
        }
    };
}

metrics! {
    CALL_SECONDS: HistogramVec = register_histogram_vec!("outlay_call_seconds", "How long the gateway waited for each unary call.", &["method"], SECONDS.into());
    REFUSALS: IntCounterVec = register_int_counter_vec!("outlay_refusals_total", "Calls that the gateway answered with an error.", &["reason"]);
    STEPS: IntCounterVec = register_int_counter_vec!("outlay_steps_total", "Steps of spends that were committed.", &["state", "reason"]);
    CORRECTIONS: IntCounter = register_int_counter!("outlay_counter_corrections_total", "Times that the ledger found a counter wrong.");
    REWINDS: IntCounter = register_int_counter!("outlay_rewinds_total", "Workspaces frozen because the database lost entries.");
    COMMIT_SECONDS: Histogram = register_histogram!("outlay_commit_seconds", "How long the database took over each batch.", SECONDS.into());
    DELIVERIES: IntCounterVec = register_int_counter_vec!("outlay_delivery_attempts_total", "Webhook attempts, by the status that they left.", &["status"]);
    READY: IntGauge = register_int_gauge!("outlay_ready", "Whether this process can reach its own store.");
}

/// An alert on a series would miss the count that made it.
fn register_failures() {
    for reason in [Reason::Unavailable, Reason::Internal, Reason::Busy] {
        REFUSALS.with_label_values(&[reason.as_str_name()]);
    }
    DELIVERIES.with_label_values(&[Status::Failed.as_str_name()]);
}
