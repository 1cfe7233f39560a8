//! Logs on stderr, and OpenTelemetry traces where `OTEL_EXPORTER_OTLP_ENDPOINT` is set.

use std::{
    collections::HashMap,
    env,
    io::IsTerminal,
    sync::atomic::{AtomicBool, Ordering},
};

use opentelemetry::{
    propagation::TextMapPropagator,
    trace::{TraceContextExt, TracerProvider},
};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use outlay_api::Method;
use tracing::{Level, Span};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::{
    EnvFilter, Layer, filter::Targets, layer::SubscriberExt, util::SubscriberInitExt,
};

pub const TRACE_PARENT: &str = "traceparent";
const ENDPOINT_VARIABLES: [&str; 2] =
    ["OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"];

static IS_EXPORTING: AtomicBool = AtomicBool::new(false);

pub struct Telemetry(Option<SdkTracerProvider>);

impl Telemetry {
    pub fn start(service: &str) -> anyhow::Result<Self> {
        let filter =
            EnvFilter::try_from_env("OUTLAY_LOG").unwrap_or_else(|_| "error,outlay=info".into());
        let logs = tracing_subscriber::fmt::layer().with_writer(std::io::stderr);
        let logs = match env::var("OUTLAY_LOG_FORMAT").as_deref() {
            Ok("json") => {
                logs.json().flatten_event(true).with_span_list(false).with_filter(filter).boxed()
            }
            Ok("text") | Err(_) => {
                logs.with_ansi(std::io::stderr().is_terminal()).with_filter(filter).boxed()
            }
            Ok(_) => anyhow::bail!("OUTLAY_LOG_FORMAT must be text or json"),
        };
        let exporting = ENDPOINT_VARIABLES.iter().any(|name| env::var_os(name).is_some())
            && !env::var("OTEL_SDK_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("true"));
        IS_EXPORTING.store(exporting, Ordering::Relaxed);
        let provider = exporting.then(|| provider(service)).transpose()?;
        let traces = provider.as_ref().map(|provider| {
            let ours = Targets::new().with_target(module_path!(), Level::DEBUG);
            tracing_opentelemetry::layer().with_tracer(provider.tracer("outlay")).with_filter(ours)
        });
        tracing_subscriber::registry().with(logs).with(traces).try_init()?;
        Ok(Self(provider))
    }

    /// Sends the spans that are still waiting.
    pub async fn stop(self) {
        let Some(provider) = self.0 else { return };
        // The exporter needs this runtime, so the wait must not block it.
        if let Ok(Err(error)) = tokio::task::spawn_blocking(move || provider.shutdown()).await {
            tracing::warn!(%error, "some spans were not exported");
        }
    }
}

/// The span of one service's part in a call. It costs nothing unless the call is in a trace.
pub fn span(service: &str, method: &Method, trace_parent: &str) -> Span {
    if trace_parent.is_empty() && !IS_EXPORTING.load(Ordering::Relaxed) {
        return Span::none();
    }
    let span = tracing::info_span!(
        parent: None,
        "call",
        otel.name = format!("{service} {}", method.names().1),
        otel.kind = "server",
        rpc.method = method.path.trim_start_matches('/'),
        trace_id = tracing::field::Empty,
    );
    let parent = TraceContextPropagator::new()
        .extract(&HashMap::from([(TRACE_PARENT.to_owned(), trace_parent.to_owned())]));
    // It fails where spans are not exported, and then the logs still name the caller's trace.
    let context = span.set_parent(parent.clone()).map_or(parent, |()| span.context());
    span.record("trace_id", context.span().span_context().trace_id().to_string());
    span
}

/// The span of a wait for a store, inside the current call's.
pub fn store_span(store: &str) -> Span {
    if !IS_EXPORTING.load(Ordering::Relaxed) {
        return Span::none();
    }
    tracing::info_span!("store", otel.name = store, otel.kind = "client")
}

/// The current span, for a call to carry. Batches mix traces, so each call has its own.
pub fn trace_parent() -> String {
    let span = Span::current();
    if span.is_disabled() {
        return String::new();
    }
    let mut carrier = HashMap::new();
    TraceContextPropagator::new().inject_context(&span.context(), &mut carrier);
    carrier.remove(TRACE_PARENT).unwrap_or_default()
}

fn provider(service: &str) -> anyhow::Result<SdkTracerProvider> {
    let exporter = opentelemetry_otlp::SpanExporter::builder().with_tonic().build()?;
    let name = env::var("OTEL_SERVICE_NAME").unwrap_or_else(|_| service.into());
    let resource = Resource::builder().with_service_name(name).build();
    Ok(SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource).build())
}
