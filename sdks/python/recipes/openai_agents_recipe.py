"""A paid tool for the OpenAI Agents SDK. A pending spend pauses the run.

The framework's approval only resumes the run. It approves nothing: the tool asks Outlay again.
"""

import json
from collections.abc import Awaitable, Callable
from typing import Any

from agents import FunctionTool, RunState, function_tool
from agents.tool_context import ToolContext

from outlay import AsyncGuard, Money, NotPayable, Payment, Refused, SpendRequest, State


class Checkout:
    """Make one for each conversation, since a tool call's id is unique only within one."""

    def __init__(self, guard: AsyncGuard, conversation_id: str, tool: str) -> None:
        self._guard = guard
        self._conversation_id = conversation_id
        self._tool = tool

    def function_tool(self, pay: Callable[[Payment], Awaitable[str]]) -> FunctionTool:
        @function_tool(needs_approval=lambda _, given, call_id: self._is_pending(call_id, given))
        async def buy(context: ToolContext[Any], payee: str, dollars: str, item: str) -> str:
            """Buys an item. `dollars` is a decimal such as "4.50"."""
            request = self._request(context.tool_call_id, payee, dollars, item)
            try:
                async with self._guard.paying(**request) as payment:
                    return await pay(payment)
            except (NotPayable, Refused) as outcome:
                return str(outcome)

        return buy

    async def release_decided(self, state: RunState[Any]) -> None:
        """Before resuming a run: lets go on the calls that a person has approved or declined."""
        for call in state.get_interruptions():
            if call.name != "buy" or call.call_id is None:
                continue
            if not await self._is_pending(call.call_id, call.arguments or "{}"):
                state.approve(call)

    async def _is_pending(self, call_id: str, given: dict[str, Any] | str) -> bool:
        try:
            arguments = json.loads(given) if isinstance(given, str) else given
            spend = await self._guard.ask(**self._request(call_id, **arguments))
        except (Refused, TypeError, ValueError):
            # The tool meets the same error, and tells the model.
            return False
        return spend.state is State.PENDING

    def _request(self, call_id: str, payee: str, dollars: str, item: str) -> SpendRequest:
        return SpendRequest(
            key=f"{self._conversation_id}:{call_id}",
            tool=self._tool,
            payee=payee,
            amount=Money(dollars, "USD"),
            arguments={"item": item},
        )
