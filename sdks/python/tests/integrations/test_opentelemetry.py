from opentelemetry import trace

from orders import order
from outlay import AgentClient


def test_the_current_span_is_the_calls_parent(workspace, relay):
    context = trace.SpanContext(0xAB, 0xCD, is_remote=False, trace_flags=trace.TraceFlags(1))
    agent = AgentClient(workspace.agent_key, url=relay.url)
    with agent, trace.use_span(trace.NonRecordingSpan(context)):
        agent.request(**order())
    assert relay.last_metadata()["traceparent"] == f"00-{0xAB:032x}-{0xCD:016x}-01"
