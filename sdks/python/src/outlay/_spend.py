"""A spend, in Python's types."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Any

from outlay import v1
from outlay._enums import REASONS, STATES, Reason, State
from outlay._money import Money
from outlay._usage import Usage, instant


class Spend:
    """One proposed payment, as it was when Outlay answered. `proto` has every field."""

    # Fields are converted when they are read, since most callers read only two or three.
    __slots__ = ("proto",)

    def __init__(self, proto: v1.Spend) -> None:
        self.proto = proto

    def __repr__(self) -> str:
        return f"<Spend {self.id} {self.state} ({self.reason}): {self.amount} to {self.payee!r}>"

    def __bool__(self) -> bool:
        # Otherwise `if agent.request(...):` would pay on a denial.
        raise TypeError("A spend is neither true nor false: compare its `state`, or use `is None`.")

    @property
    def id(self) -> str:
        """Also the idempotency key to give the payment rail."""
        return self.proto.id

    @property
    def state(self) -> State:
        return STATES.get(self.proto.state, State.STATE_UNSPECIFIED)

    @property
    def reason(self) -> Reason:
        return REASONS.get(self.proto.reason, Reason.REASON_UNSPECIFIED)

    @property
    def message(self) -> str:
        """The reason in a sentence, with what to do."""
        return self.proto.message

    @property
    def replayed(self) -> bool:
        """Whether this answers a repeat of an earlier request."""
        return self.proto.replayed

    @property
    def self_paid(self) -> bool:
        return self.proto.self_paid

    @property
    def tool(self) -> str:
        return self.proto.tool

    @property
    def amount(self) -> Money:
        return Money(self.proto.amount.value or 0, self.proto.amount.currency)

    @property
    def settled_amount(self) -> Money | None:
        return _money(self.proto.settled_amount)

    @property
    def refunded_amount(self) -> Money | None:
        return _money(self.proto.refunded_amount)

    @property
    def quantities(self) -> dict[str, Decimal]:
        return {quantity.name: Decimal(quantity.value) for quantity in self.proto.quantities}

    @property
    def payee(self) -> str:
        return self.proto.payee

    @property
    def destination(self) -> str:
        return self.proto.destination

    @property
    def arguments(self) -> Any:
        return json.loads(self.proto.arguments or "null")

    @property
    def preview(self) -> Any:
        return json.loads(self.proto.preview or "null")

    @property
    def memo(self) -> str:
        return self.proto.memo

    @property
    def note(self) -> str:
        """The latest note of an approver or executor."""
        return self.proto.note

    @property
    def cap(self) -> Usage | None:
        """The cap that denied it."""
        return Usage.from_proto(self.proto.cap) if self.proto.HasField("cap") else None

    @property
    def card(self) -> v1.Card | None:
        """While it is pending: its link, text and digest."""
        return self.proto.card if self.proto.HasField("card") else None

    @property
    def expire_time(self) -> datetime | None:
        return instant(self.proto.expire_time)


def _money(money: v1.Money) -> Money | None:
    return Money(money.value, money.currency) if money.value else None
