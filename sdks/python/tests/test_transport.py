import time
from threading import Event, Timer

import grpc
import pytest
import trustme
from google.rpc import error_details_pb2, status_pb2

from orders import order
from outlay import (
    AdminClient,
    AgentClient,
    ExecutorClient,
    Reason,
    Refused,
    State,
    Unavailable,
    trace_context,
    v1,
)
from outlay.testing import Server
from relay import Relay

TRACEPARENT = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"


@pytest.fixture
def agent(workspace, relay):
    with AgentClient(workspace.agent_key, url=relay.url) as agent:
        yield agent


def test_a_retry_keeps_its_key(agent, relay):
    relay.lose["RequestSpend"] = 2
    assert agent.request(**order()).replayed
    assert len(relay.requests("RequestSpend")) == 3
    assert len(list(agent.spends())) == 1


def test_a_retry_keeps_its_attempt(workspace, agent, relay):
    spend = agent.request(**order(tool="transfer"))
    relay.lose.update(RedeemSpend=1, SettleSpend=1)
    with ExecutorClient(workspace.executor_key, via=agent).paying(spend.id) as payment:
        pass
    assert (payment.spend.state, payment.report_error) == (State.SETTLED, None)
    for method in ("RedeemSpend", "SettleSpend"):
        first, second = relay.requests(method)
        assert first == second


def test_what_is_not_safe_to_repeat_is_sent_once(workspace, agent, relay):
    relay.lose["RotateAgentKey"] = 1
    with pytest.raises(Unavailable):
        AdminClient(workspace.owner_token, via=agent).call(v1.RotateAgentKeyRequest(name="agent"))
    assert len(relay.calls) == 1


def test_a_refusal_is_not_retried(agent, relay):
    agent.request(**order("1"))
    with pytest.raises(Refused) as refusal:
        agent.request(**order("2"))
    assert (refusal.value.reason, len(relay.calls)) == (Reason.IDEMPOTENCY_CONFLICT, 2)


def test_busy_is_retried_no_sooner_than_the_server_asks(agent, relay):
    times = []

    def busy(context):
        times.append(time.monotonic())
        status = status_pb2.Status(code=14, message="Too much to do.")
        status.details.add().Pack(error_details_pb2.ErrorInfo(domain="outlay", reason="BUSY"))
        status.details.add().Pack(error_details_pb2.RetryInfo(retry_delay={"nanos": 300_000_000}))
        context.set_trailing_metadata([("grpc-status-details-bin", status.SerializeToString())])
        context.abort(grpc.StatusCode.UNAVAILABLE, status.message)

    relay.instead["RequestSpend"] = busy
    with pytest.raises(Unavailable) as error:
        agent.with_options(retries=1).request(**order())
    first, second = times
    assert (error.value.reason, error.value.retry_after) == (Reason.BUSY, 0.3)
    assert second - first >= 0.3


def test_a_call_ends_at_its_deadline(agent, relay):
    released = Event()
    relay.instead["RequestSpend"] = lambda _: released.wait(10) and b""
    with pytest.raises(Unavailable) as error:
        agent.with_options(timeout=0.2).request(**order())
    released.set()
    assert error.value.code is grpc.StatusCode.DEADLINE_EXCEEDED


def test_a_trace_context_is_sent_inside_its_block(agent, relay):
    with trace_context(TRACEPARENT, "vendor=1"):
        agent.dry_run(**order())
    assert relay.last_metadata()["traceparent"] == TRACEPARENT
    assert relay.last_metadata()["tracestate"] == "vendor=1"
    with trace_context("not\nsendable"):
        agent.dry_run(**order())
    assert "traceparent" not in relay.last_metadata()


def test_a_workspace_can_be_named(workspace, agent, relay):
    AdminClient(workspace.owner_token, via=agent).in_workspace(workspace.id).usage()
    assert relay.last_metadata()["outlay-workspace"] == workspace.id


def test_tls_trusts_the_given_authority_and_no_other(workspace, tmp_path, monkeypatch):
    authority, right, wrong = trustme.CA(), tmp_path / "right.pem", tmp_path / "wrong.pem"
    authority.cert_pem.write_to_path(right)
    trustme.CA().cert_pem.write_to_path(wrong)
    leaf = authority.issue_cert("127.0.0.1")
    pair = (leaf.private_key_pem.bytes(), leaf.cert_chain_pems[0].bytes())
    with Relay(workspace.url, grpc.ssl_server_credentials([pair])) as relay:

        def ask(**options):
            with AgentClient(workspace.agent_key, url=relay.url, retries=0, **options) as agent:
                return agent.dry_run(**order()).state

        for options in ({}, {"ca_file": wrong}):
            with pytest.raises(Unavailable):
                ask(**options)
        assert relay.calls == []
        assert ask(ca_file=right) is State.AUTHORIZED
        monkeypatch.setenv("OUTLAY_CA_FILE", str(right))
        assert ask() is State.AUTHORIZED


@pytest.mark.parametrize(
    "url", ["127.0.0.1:1", "ftp://127.0.0.1", "http://a:b@127.0.0.1", "http://127.0.0.1/path"]
)
def test_a_url_that_would_be_misread_is_refused(url):
    with pytest.raises(ValueError, match="HOST"):
        AgentClient("key", url=url)


def test_a_wait_that_runs_out_returns_the_pending_spend(workspace):
    spend = workspace.agent.request(**order("30"))
    assert workspace.agent.wait(spend.id, timeout=0.2).state is State.PENDING


def test_waits_and_streams_outlive_a_restart():
    with Server() as server:
        workspace = server.workspace()
        watch = workspace.owner.stream(v1.WatchEntriesRequest(from_now=True))
        next(watch)
        states = (record.entry.step.spend.state for page in watch for record in page.records)
        spend = workspace.agent.request(**order("30"))
        assert next(states) == v1.Spend.PENDING

        def restart_and_approve():
            server.stop()
            server.start()
            workspace.owner.with_options(retries=20).get(spend.id)
            workspace.approve(spend.id)

        restart = Timer(0.2, restart_and_approve)
        restart.start()
        try:
            assert workspace.agent.wait(spend.id, timeout=30).state is State.AUTHORIZED
        finally:
            restart.join()
        assert next(states) == v1.Spend.AUTHORIZED
