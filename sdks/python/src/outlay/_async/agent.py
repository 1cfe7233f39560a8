"""The client of a program that proposes spends."""

from collections.abc import AsyncGenerator, Iterable, Mapping

from typing_extensions import Unpack

from outlay import v1
from outlay._async.client import AsyncClient
from outlay._errors import CallError, from_refusal
from outlay._money import Exact, decimal_text, quantity_messages
from outlay._request import SpendRequest, request_message
from outlay._spend import Spend
from outlay._usage import Usage


class AsyncAgentClient(AsyncClient):
    """Acts with an agent's key or minted token; by default, OUTLAY_AGENT_KEY."""

    _VARIABLE = "OUTLAY_AGENT_KEY"

    async def request(self, **request: Unpack[SpendRequest]) -> Spend:
        """Asks to spend. A denial is an answer, not an exception."""
        return Spend(await self._call(request_message(**request)))

    async def dry_run(self, **request: Unpack[SpendRequest]) -> Spend:
        """Says what `request` would answer, and records nothing."""
        return Spend(await self._call(request_message(**request, dry_run=True)))

    async def request_many(self, requests: Iterable[SpendRequest]) -> list[Spend | CallError]:
        """Asks for several at once. Each gets its own answer or error, in order."""
        batch = v1.RequestSpendsRequest(requests=[request_message(**each) for each in requests])
        return [
            Spend(answer.spend) if answer.HasField("spend") else from_refusal(answer.refusal)
            for answer in (await self._call(batch)).answers
        ]

    async def cancel(self, spend_id: str) -> Spend:
        return Spend(await self._call(v1.CancelSpendRequest(id=spend_id)))

    async def settle(
        self,
        spend_id: str,
        amount: Exact | None = None,
        *,
        quantities: Mapping[str, Exact] | None = None,
    ) -> Spend:
        """Reports what a self-paid spend cost. It needs the self-settle grant."""
        request = v1.SettleSpendRequest(
            id=spend_id, amount=decimal_text(amount), quantities=quantity_messages(quantities)
        )
        return Spend(await self._call(request))

    async def fail(self, spend_id: str, note: str = "") -> Spend:
        """Reports that a self-paid spend moved no money. It needs the self-settle grant."""
        return Spend(await self._call(v1.FailSpendRequest(id=spend_id, note=note)))

    async def usage(self) -> list[Usage]:
        """The caps that bind this agent."""
        return [Usage.from_proto(usage) async for usage in self._each(v1.ListUsageRequest())]

    def payees(self) -> AsyncGenerator[v1.Payee, None]:
        """Yields the payees that this agent may pay."""
        return self._each(v1.ListPayeesRequest())
