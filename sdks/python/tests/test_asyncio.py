import asyncio

import pytest

from orders import order
from outlay import (
    AlreadyPaid,
    AsyncAdminClient,
    AsyncAgentClient,
    AsyncExecutorClient,
    AsyncGuard,
    MaybePaid,
    Reason,
    Refused,
    State,
    v1,
)


def test_racing_waiters_on_one_card_pay_once(workspace, tool):
    agent = AsyncAgentClient(workspace.agent_key, url=workspace.url)
    owner = AsyncAdminClient(workspace.owner_token, via=agent)
    guard = AsyncGuard(agent, AsyncExecutorClient(workspace.executor_key, via=agent), wait=20)

    @guard.paid(order)
    async def buy(payment):
        return "goods"

    async def main():
        async with agent:
            spend = await guard.ask(**order("30", tool))
            calls = asyncio.gather(*(buy("30", tool) for _ in range(6)), return_exceptions=True)
            assert (await agent.wait(spend.id, 0.2)).state is State.PENDING
            await owner.approve(spend.id, digest=spend.card.digest)
            return await calls

    results = asyncio.run(main())
    assert [r for r in results if not isinstance(r, AlreadyPaid | MaybePaid)] == ["goods"]


def test_a_cancelled_payment_stays_counted(workspace):
    spend = workspace.agent.request(**order(tool="transfer"))

    async def main():
        started = asyncio.Event()

        async def pay():
            async with executor.paying(spend.id):
                started.set()
                await asyncio.sleep(30)

        async with AsyncExecutorClient(workspace.executor_key, url=workspace.url) as executor:
            task = asyncio.create_task(pay())
            await asyncio.wait_for(started.wait(), 20)
            task.cancel()
            await task

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(main())
    assert workspace.agent.get(spend.id).state is State.REDEEMED


def test_retries_pages_and_refusals(workspace, relay):
    async def main():
        async with AsyncAgentClient(workspace.agent_key, url=relay.url) as agent:
            relay.lose["RequestSpend"] = 1
            spends = [await agent.request(**order(key=key)) for key in "abc"]
            assert [spend.replayed for spend in spends] == [True, False, False]
            owner = AsyncAdminClient(workspace.owner_token, via=agent)
            assert len([_ async for _ in owner.each(v1.ListSpendsRequest(page_size=1))]) == 3
            await owner.block_agent("agent")
            await agent.request(**order())

    with pytest.raises(Refused) as refusal:
        asyncio.run(main())
    assert refusal.value.reason is Reason.AGENT_BLOCKED
