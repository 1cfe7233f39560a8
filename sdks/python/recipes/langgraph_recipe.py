"""A paid tool for LangGraph. A pending spend interrupts the graph.

Resume with `Command(resume=True)`. That approves nothing: the tool asks Outlay again.
"""

from collections.abc import Callable

from langchain_core.tools import BaseTool, tool
from langgraph.prebuilt import ToolRuntime
from langgraph.types import interrupt

from outlay import Guard, Money, NotPayable, Payment, Pending, Refused, SpendRequest


def buy_tool(guard: Guard, outlay_tool: str, pay: Callable[[Payment], str]) -> BaseTool:
    @tool
    def buy(payee: str, dollars: str, item: str, runtime: ToolRuntime) -> str:
        """Buys an item. `dollars` is a decimal such as "4.50"."""
        try:
            amount = Money(dollars, "USD")
        except ValueError as error:
            return str(error)
        request = SpendRequest(
            # A resumed node runs again from its start, so the key must come out the same.
            key=f"{runtime.config['configurable']['thread_id']}:{runtime.tool_call_id}",
            tool=outlay_tool,
            payee=payee,
            amount=amount,
            arguments={"item": item},
        )
        while True:
            try:
                with guard.paying(**request) as payment:
                    return pay(payment)
            except Pending as pending:
                card = pending.spend.proto.card
                interrupt({"spend_id": pending.spend.id, "url": card.url, "text": card.text})
            except (NotPayable, Refused) as outcome:
                return str(outcome)

    return buy
