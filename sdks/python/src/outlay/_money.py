"""Exact amounts."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation

from outlay import v1

Exact = Decimal | str | int


@dataclass(frozen=True, init=False, slots=True)
class Money:
    """An exact sum, such as `Money("4.50", "USD")`. A float is refused."""

    value: Decimal
    currency: str

    def __init__(self, value: Exact, currency: str) -> None:
        object.__setattr__(self, "value", exact(value))
        object.__setattr__(self, "currency", currency.upper())

    def __str__(self) -> str:
        return f"{self.value:f} {self.currency}"

    def to_proto(self) -> v1.Money:
        return v1.Money(value=f"{self.value:f}", currency=self.currency)


def exact(value: Exact) -> Decimal:
    if isinstance(value, bool) or not isinstance(value, Exact):
        raise TypeError(f"{value!r} is not exact: pass a Decimal, a string or an int.")
    try:
        number = Decimal(value)
        if number.is_finite():
            return number
    except InvalidOperation:
        pass
    raise ValueError(f'{value!r} is not a decimal such as "4.50".')


def decimal_text(value: Exact | None) -> str:
    return "" if value is None else f"{exact(value):f}"


def quantity_messages(quantities: Mapping[str, Exact] | None) -> list[v1.Quantity]:
    return [v1.Quantity(name=k, value=f"{exact(v):f}") for k, v in (quantities or {}).items()]
