import asyncio
from contextlib import asynccontextmanager

import pytest
from agents import Agent, Runner, RunState, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from openai_agents_recipe import Checkout
from outlay import AsyncAgentClient, AsyncExecutorClient, AsyncGuard, State

set_tracing_disabled(True)


@asynccontextmanager
async def conversation(workspace, tool, dollars, paid):
    async def pay(payment):
        paid.append(str(payment.spend.amount))
        return "Bought."

    async def resume(saved):
        state = await RunState.from_string(agent, saved)
        await checkout.release_decided(state)
        return await Runner.run(agent, state)

    async with AsyncAgentClient(workspace.agent_key, url=workspace.url) as client:
        guard = AsyncGuard(client, AsyncExecutorClient(workspace.executor_key, via=client))
        checkout = Checkout(guard, "chat-1", tool)
        arguments = {"payee": "example-shop", "dollars": dollars, "item": "flyers"}
        call, done = function_call("buy", arguments, call_id="call-1"), assistant_message("Done.")
        model = ScriptedModel([[call], [done], [done]])
        agent = Agent(name="Buyer", model=model, tools=[checkout.function_tool(pay)])
        yield await Runner.run(agent, "Buy flyers."), resume


def told(result):
    [output] = [item.output for item in result.new_items if item.type == "tool_call_output_item"]
    return output


@pytest.mark.parametrize("approved", [True, False])
def test_a_card_pauses_the_run_until_a_person_decides(workspace, tool, approved):
    paid = []

    async def main():
        async with conversation(workspace, tool, "30", paid) as (paused, resume):
            saved = paused.to_state().to_string()
            assert (len((await resume(saved)).interruptions), paid) == (1, [])
            [spend] = workspace.owner.spends(state=State.PENDING)
            (workspace.approve if approved else workspace.owner.decline)(spend.id)
            return told(await resume(saved)), told(await resume(saved))

    first, second = asyncio.run(main())
    assert paid == (["30.00 USD"] if approved else [])
    assert ("Bought." if approved else "DECLINED") in first
    assert second.startswith("spd_")


@pytest.mark.parametrize(
    ("dollars", "expected"), [("4.50", "Bought."), ("500", "DENIED"), ("-1", "INVALID_INPUT")]
)
def test_other_outcomes_go_straight_to_the_model(workspace, tool, dollars, expected):
    paid = []

    async def main():
        async with conversation(workspace, tool, dollars, paid) as (result, _):
            return told(result)

    assert expected in asyncio.run(main())
    assert len(paid) == (expected == "Bought.")
