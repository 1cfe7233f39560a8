import inspect
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import pytest

from orders import order
from outlay import (
    AgentClient,
    AlreadyPaid,
    Denied,
    ExecutorClient,
    Guard,
    LeftToExecutor,
    MaybePaid,
    Money,
    Pending,
    Reason,
    Refused,
    State,
    Unavailable,
    UnpaidFolder,
)
from outlay.testing import Server


@pytest.fixture
def guard(workspace):
    return Guard(workspace.agent, workspace.executor)


@pytest.fixture
def paid():
    return []


@pytest.fixture
def buy(guard, paid):
    return guard.paid(order)(paid.append)


def left(workspace):
    return workspace.owner.usage()[0].left


def pending_id(buy, *arguments, **more):
    with pytest.raises(Pending) as pending:
        buy(*arguments, **more)
    return pending.value.spend.id


def race(buy, *arguments):
    def attempt(_):
        with suppress(AlreadyPaid, MaybePaid):
            buy(*arguments)

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(attempt, range(8)))


def test_the_function_gets_the_stored_action_and_runs_once(buy, paid, tool):
    buy("4.50", tool, arguments={"sku": "A4"})
    with pytest.raises(MaybePaid if tool == "pay" else AlreadyPaid):
        buy("4.50", tool, arguments={"sku": "A4"})
    [payment] = paid
    assert (payment.spend.destination, payment.spend.arguments) == ("acct_example", {"sku": "A4"})
    assert payment.spend.state is (State.AUTHORIZED if tool == "pay" else State.SETTLED)


def test_racing_calls_pay_once(buy, paid, tool):
    race(buy, "4.50", tool)
    assert len(paid) == 1


def test_an_approved_card_pays_once(workspace, buy, paid, tool):
    spend_id = pending_id(buy, "30", tool)
    assert (pending_id(buy, "30", tool), paid) == (spend_id, [])
    workspace.approve(spend_id)
    race(buy, "30", tool)
    assert len(paid) == 1


def test_denied_and_declined_spends_do_not_run(workspace, buy, paid, tool):
    with pytest.raises(Denied) as denied:
        buy("500", tool, "big")
    assert (denied.value.reason, denied.value.cap.left) == (Reason.OVER_CAP, 100)
    workspace.owner.decline(pending_id(buy, "30", tool), "Too dear.")
    with pytest.raises(Denied) as declined:
        buy("30", tool)
    assert (declined.value.spend.note, paid) == ("Too dear.", [])


def test_a_guard_can_wait_for_the_person(workspace, paid, tool):
    guard = Guard(workspace.agent, workspace.executor, wait=20)
    spend = guard.ask(**order("30", tool))
    with ThreadPoolExecutor(1) as thread:
        call = thread.submit(guard.paid(order)(paid.append), "30", tool)
        assert workspace.agent.wait(spend.id, 0.2).state is State.PENDING
        assert not call.done()
        workspace.approve(spend.id)
        call.result()
    assert len(paid) == 1


def test_an_exception_leaves_the_spend_counted(workspace, guard, buy, paid, tool):
    with pytest.raises(TimeoutError), guard.paying(**order("10", tool)):
        raise TimeoutError
    with pytest.raises(MaybePaid):
        buy("10", tool)
    assert (left(workspace), paid) == (90, [])


def test_an_admin_reconciles_an_unknown_outcome(workspace, guard):
    with pytest.raises(TimeoutError), guard.paying(**order("10", "transfer")) as payment:
        raise TimeoutError
    assert workspace.owner.reconcile(payment.spend.id, paid=False).state is State.FAILED


def test_saying_that_no_money_moved_releases_the_hold(server, tool):
    workspace = server.workspace(self_settle=True)

    @Guard(workspace.agent, workspace.executor).paid(order)
    def buy(payment):
        payment.not_paid("é" * 5000)
        raise LookupError

    with pytest.raises(LookupError):
        buy("10", tool)
    assert left(workspace) == 100


def test_paying_less_releases_the_rest(server, tool):
    workspace = server.workspace(self_settle=True)
    request = order("10", tool, quantities={"pieces": 4})
    with Guard(workspace.agent, workspace.executor).paying(**request) as payment:
        payment.paid("7.50", quantities={"pieces": 3})
    assert payment.spend.settled_amount == Money("7.50", "USD")
    assert payment.spend.proto.settled_quantities[0].value == "3"
    assert left(workspace) == Decimal("92.50")


def test_without_self_settle_a_self_paid_spend_counts_in_full(workspace, guard):
    with guard.paying(**order("10")) as payment:
        payment.not_paid()
    assert (payment.report_error.reason, left(workspace)) == (Reason.NOT_ALLOWED, 90)


def test_only_an_executor_pays_for_its_tools(workspace, paid):
    with pytest.raises(LeftToExecutor):
        Guard(workspace.agent).paid(order)(paid.append)("1", "transfer")
    assert paid == []


def test_a_changed_preview_stops_the_payment(workspace, paid):
    recipients = ["a"]
    guard = Guard(workspace.agent, workspace.executor, resolve=lambda _: recipients)
    buy = guard.paid(order)(paid.append)
    workspace.approve(pending_id(buy, "30", "transfer", preview=["a"]), preview=["a"])
    recipients.append("b")
    with pytest.raises(Refused) as refusal:
        buy("30", "transfer", preview=["a"])
    assert (refusal.value.reason, paid) == (Reason.PREVIEW_CHANGED, [])
    recipients.pop()
    buy("30", "transfer", preview=["a"])
    assert [payment.spend.preview for payment in paid] == [["a"]]


def test_nothing_runs_while_outlay_is_out_of_reach(paid):
    with Server() as server:
        agent = server.workspace().agent.with_options(retries=1)
        server.stop()
        with pytest.raises(Unavailable):
            Guard(agent).paid(order)(paid.append)()
    assert paid == []


def test_a_self_paid_spend_whose_first_answer_was_lost_is_not_paid(workspace, relay, paid):
    relay.lose["RequestSpend"] = 1
    with AgentClient(workspace.agent_key, url=relay.url) as agent, pytest.raises(MaybePaid):
        Guard(agent).paid(order)(paid.append)()
    assert paid == []


def test_a_lost_settlement_does_not_lose_the_result(workspace, relay, caplog):
    relay.lose["SettleSpend"] = 1
    with ExecutorClient(workspace.executor_key, url=relay.url, retries=0) as executor:
        buy = Guard(workspace.agent, executor).paid(order)(lambda _: "goods")
        assert buy("1", "transfer") == "goods"
    assert "may not be recorded" in caplog.text


RESUME = """
import sys
from outlay import *

url, key, *folder = sys.argv[1:]
options = {"unpaid": UnpaidFolder(*folder)} if folder else {}
guard = Guard(AgentClient(key, url=url), **options)
try:
    with guard.paying(key="order", tool="pay", payee="example-shop", amount=Money(30, "USD")):
        print("paid")
except MaybePaid:
    print("not run")
"""


def test_a_self_paid_card_is_resumed_once_by_a_process_that_shares_the_folder(workspace, tmp_path):
    def resume(*folder):
        command = [sys.executable, "-c", RESUME, workspace.url, workspace.agent_key, *folder]
        return subprocess.check_output(command, text=True, timeout=60).strip()

    workspace.approve(Guard(workspace.agent, unpaid=UnpaidFolder(tmp_path)).ask(**order("30")).id)
    assert [resume(), resume(tmp_path), resume(tmp_path)] == ["not run", "paid", "not run"]


def test_a_guarded_function_has_its_own_name_and_the_requests_signature(guard):
    @guard.paid(order)
    def buy(payment):
        """Buys."""

    assert (buy.__name__, buy.__doc__) == ("buy", "Buys.")
    assert inspect.signature(buy).parameters == inspect.signature(order).parameters


def test_a_function_that_would_run_later_cannot_be_guarded(guard):
    async def coroutine(payment): ...

    def generator(payment):
        yield

    for function in (coroutine, generator):
        with pytest.raises(TypeError, match="cannot guard"):
            guard.paid(order)(function)
