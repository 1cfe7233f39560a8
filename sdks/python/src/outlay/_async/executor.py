"""The client of the trusted program that moves the money."""

import uuid
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

from typing_extensions import Unpack

from outlay import v1
from outlay._async.client import AsyncClient
from outlay._async.reporting import report
from outlay._money import Exact, decimal_text, quantity_messages
from outlay._payment import Payment
from outlay._request import SpendRequest, json_text, request_message
from outlay._spend import Spend


class AsyncExecutorClient(AsyncClient):
    """Acts with an executor's key or minted token; by default, OUTLAY_TOKEN."""

    @asynccontextmanager
    async def paying(self, spend_id: str, *, preview: Any = None) -> AsyncIterator[Payment]:
        """Redeems the spend, and settles it when the block ends.

        After an exception it stays counted, unless the block called `paid` or `not_paid`.
        """
        attempt_id = str(uuid.uuid4())
        spend = await self.redeem(spend_id, attempt_id=attempt_id, preview=preview)
        payment = Payment(spend, attempt_id)
        try:
            yield payment
            if payment._report is None:
                payment.paid()
        finally:
            await report(self, payment)

    async def redeem(self, spend_id: str, *, attempt_id: str, preview: Any = None) -> Spend:
        """Claims the spend for one random attempt, and returns the action to pay."""
        request = v1.RedeemSpendRequest(
            id=spend_id, attempt_id=attempt_id, preview=json_text(preview)
        )
        return Spend(await self._call(request))

    async def settle(
        self,
        spend_id: str,
        amount: Exact | None = None,
        *,
        attempt_id: str = "",
        quantities: Mapping[str, Exact] | None = None,
        late: bool = False,
    ) -> Spend:
        request = v1.SettleSpendRequest(
            id=spend_id,
            amount=decimal_text(amount),
            attempt_id=attempt_id,
            quantities=quantity_messages(quantities),
            late=late,
        )
        return Spend(await self._call(request))

    async def fail(self, spend_id: str, note: str = "", *, attempt_id: str = "") -> Spend:
        """Records that no money moved, for certain."""
        request = v1.FailSpendRequest(id=spend_id, note=note, attempt_id=attempt_id)
        return Spend(await self._call(request))

    async def refund(self, spend_id: str, amount: Exact, *, key: str) -> Spend:
        request = v1.RefundSpendRequest(
            id=spend_id, amount=decimal_text(amount), idempotency_key=key
        )
        return Spend(await self._call(request))

    async def request_charge(self, agent: str, **charge: Unpack[SpendRequest]) -> Spend:
        """Asks for a spend that an agent began at the rail."""
        request = v1.RequestChargeRequest(agent=agent, charge=request_message(**charge))
        return Spend(await self._call(request))

    async def record_charge(self, agent: str, **charge: Unpack[SpendRequest]) -> Spend:
        """Records a payment that no one requested, which blocks the agent."""
        request = v1.RecordChargeRequest(agent=agent, charge=request_message(**charge))
        return Spend(await self._call(request))

    async def get_by_attempt(self, attempt_id: str) -> Spend:
        return Spend(await self._call(v1.GetSpendByAttemptRequest(attempt_id=attempt_id)))

    async def payable(self, *, approved_only: bool = False) -> AsyncGenerator[Spend, None]:
        """Yields the spends that wait to be redeemed now, without their arguments."""
        request = v1.ListPayableSpendsRequest(approved_only=approved_only)
        while True:
            page = await self._call(request)
            for spend in page.spends:
                yield Spend(spend)
            if not page.more:
                return
            request.page_token = page.resume_token
