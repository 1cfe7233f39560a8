"""W3C trace context for outgoing calls."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

try:
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    _propagator: TraceContextTextMapPropagator | None = TraceContextTextMapPropagator()
except ImportError:
    _propagator = None

Metadata = tuple[tuple[str, str], ...]

_given: ContextVar[Metadata] = ContextVar("outlay_trace_context", default=())


@contextmanager
def trace_context(traceparent: str, tracestate: str = "") -> Iterator[None]:
    """Sends this context with the block's calls, in place of OpenTelemetry's current one."""
    headers = {"traceparent": traceparent, "tracestate": tracestate}
    # These often come from an incoming request, and one that gRPC cannot send would fail the call.
    sendable = ((k, v) for k, v in headers.items() if v and v.isascii() and v.isprintable())
    token = _given.set(tuple(sendable))
    try:
        yield
    finally:
        _given.reset(token)


def trace_metadata() -> Metadata:
    given = _given.get()
    if given or _propagator is None:
        return given
    headers: dict[str, str] = {}
    _propagator.inject(headers)
    return tuple(headers.items())
