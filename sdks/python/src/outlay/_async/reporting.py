"""Tells Outlay what became of a payment."""

import logging

from outlay._async.client import AsyncClient
from outlay._errors import CallError
from outlay._payment import Payment
from outlay._spend import Spend

_log = logging.getLogger("outlay")


async def report(client: AsyncClient, payment: Payment) -> None:
    if payment._report is None:
        return
    try:
        payment.spend = Spend(await client._call(payment._report))
    except CallError as error:
        # Raising would lose what was bought, and would look like a payment to try again.
        payment.report_error = error
        _log.warning("The outcome of %s may not be recorded: %s", payment.spend.id, error)
