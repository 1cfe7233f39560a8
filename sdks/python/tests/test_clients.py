from datetime import datetime, timedelta, timezone
from decimal import Decimal
from itertools import islice

import pytest

from orders import order
from outlay import AdminClient, AgentClient, Money, Reason, Refused, State, v1


def test_a_denial_has_the_room_left_and_the_reset_time(workspace):
    workspace.agent.request(**order("15.25", key="first"))
    spend = workspace.agent.request(**order("90"))
    assert (spend.state, spend.reason) == (State.DENIED, Reason.OVER_CAP)
    assert spend.cap.left == Decimal("84.75")
    assert timedelta() < spend.cap.reset_time - datetime.now(timezone.utc) <= timedelta(days=1)
    with pytest.raises(TypeError, match="compare its `state`"):
        bool(spend)


def test_a_refused_click_has_the_cap(workspace):
    first, second = (workspace.agent.request(**order("60", key=key)) for key in "ab")
    workspace.approve(first.id)
    with pytest.raises(Refused) as refusal:
        workspace.approve(second.id)
    assert (refusal.value.reason, refusal.value.cap.left) == (Reason.OVER_CAP, 40)


def test_a_dry_run_records_nothing(workspace):
    assert workspace.agent.dry_run(**order()).state is State.AUTHORIZED
    assert list(workspace.agent.spends()) == []


def test_each_request_of_a_batch_has_its_own_answer(workspace):
    batch = [order(key="a"), order("500", key="b"), order("-1", key="c")]
    allowed, denied, refused = workspace.agent.request_many(batch)
    assert (allowed.state, denied.state) == (State.AUTHORIZED, State.DENIED)
    assert (type(refused), refused.reason) == (Refused, Reason.INVALID_INPUT)


def test_an_agent_reads_its_room_and_payees(workspace):
    workspace.agent.request(**order())
    assert [usage.left for usage in workspace.agent.usage()] == [Decimal("95.50")]
    assert [payee.name for payee in workspace.agent.payees()] == ["example-shop"]


def test_lists_go_through_every_page(workspace):
    ids = [workspace.agent.request(**order(key=str(n))).id for n in range(5)]
    workspace.agent.request(**order("500"))
    listed = workspace.agent.spends(state=State.AUTHORIZED, page_size=2)
    assert [spend.id for spend in listed] == ids[::-1]
    request = v1.ListSpendsRequest(page_size=2)
    assert len(list(workspace.owner.each(request))) == 6
    assert request.page_token == ""


def test_an_executor_redeems_settles_and_refunds(workspace):
    executor, attempt = workspace.executor, "an-attempt-of-enough-bytes"
    asked = workspace.agent.request(**order(tool="transfer", arguments={"n": Decimal("1.10")}))
    assert [spend.id for spend in executor.payable()] == [asked.id]
    assert executor.redeem(asked.id, attempt_id=attempt).arguments == {"n": "1.10"}
    assert executor.get_by_attempt(attempt).id == asked.id
    assert executor.settle(asked.id, "4", attempt_id=attempt).settled_amount == Money(4, "USD")
    assert executor.refund(asked.id, "1", key="r").refunded_amount == Money(1, "USD")


def test_an_executor_asks_for_a_charge_and_records_one(workspace):
    asked = workspace.executor.request_charge("agent", **order(tool="transfer", key="a"))
    recorded = workspace.executor.record_charge("agent", **order(tool="transfer", key="b"))
    assert (asked.reason, recorded.reason) == (Reason.WITHIN_POLICY, Reason.UNREQUESTED_CHARGE)


def test_an_agent_with_the_grant_settles_fails_and_cancels(server):
    agent = server.workspace(self_settle=True).agent
    a, b, c = (agent.request(**order(key=key)).id for key in "abc")
    assert agent.settle(a, 0).settled_amount == Money(0, "USD")
    assert (agent.fail(b).state, agent.cancel(c).state) == (State.FAILED, State.CANCELLED)


def test_the_operator_credits_a_balance_once(server, workspace):
    expiry = datetime.now(timezone.utc) + timedelta(days=1)
    for _ in range(2):
        server.operator.credit(workspace.id, Money(7, "USD"), key="trial", expire_time=expiry)
    assert [usage.left for usage in workspace.owner.usage() if usage.prepaid] == [7]


def test_the_admin_client_streams(workspace):
    watch = workspace.owner.stream(v1.WatchEntriesRequest(from_now=True))
    assert not next(watch).records
    spend = workspace.agent.request(**order())
    [record] = islice((record for page in watch for record in page.records), 1)
    assert record.entry.step.spend.id == spend.id


def test_the_wrong_kind_of_request_is_explained(workspace):
    with pytest.raises(TypeError, match="Use `stream`"):
        workspace.owner.call(v1.WatchEntriesRequest())
    with pytest.raises(TypeError, match="No method takes a Money"):
        workspace.owner.call(v1.Money())
    with pytest.raises(TypeError, match="paged list"):
        next(workspace.owner.each(v1.GetPolicyRequest()))


def test_an_agent_never_inherits_a_persons_token(workspace, monkeypatch):
    monkeypatch.setenv("OUTLAY_URL", workspace.url)
    monkeypatch.setenv("OUTLAY_TOKEN", workspace.owner_token)
    with pytest.raises(ValueError, match="OUTLAY_AGENT_KEY"):
        AgentClient()
    monkeypatch.setenv("OUTLAY_AGENT_KEY", workspace.agent_key)
    with AgentClient() as agent, AdminClient() as admin:
        assert admin.get(agent.request(**order()).id).state is State.AUTHORIZED


@pytest.mark.parametrize("missing", ["", None])
def test_a_tenants_missing_token_is_not_the_operators(server, monkeypatch, missing):
    monkeypatch.setenv("OUTLAY_TOKEN", server.operator_key)
    with pytest.raises(ValueError, match="Pass a credential"):
        AdminClient(missing, via=server.operator)


def test_a_borrowed_connection_stays_open(server, workspace):
    token = server.operator.mint_token(workspace.id, agent="agent")
    with AgentClient(token, via=server.operator) as agent:
        spend = agent.request(**order())
    assert workspace.owner.get(spend.id).id == spend.id
    with pytest.raises(Refused) as refusal:
        AgentClient(server.workspace().agent_key, via=server.operator).get(spend.id)
    assert refusal.value.reason is Reason.NOT_FOUND


def test_secrets_are_in_no_repr(server, workspace):
    created = workspace.owner.create_agent("other", "pay")
    imported = workspace.owner.call(v1.ImportAgentsRequest(csv="name,tools\nthird,pay\n"))
    session = server.operator.call(v1.MintTokenRequest(workspace_id=workspace.id, agent="agent"))
    shown = [server, workspace, created, imported, session, imported.rows]
    text = repr(shown) + "".join(map(str, shown))
    secrets = [server.operator_key, workspace.owner_token, workspace.agent_key]
    for secret in (*secrets, created.key, imported.rows[0].secret, session.token):
        assert len(secret) > 20
        assert secret not in text
    assert "other" in text
