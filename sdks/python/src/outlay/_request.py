"""What an agent asks for."""

import json
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from typing_extensions import Required, TypedDict

from outlay import v1
from outlay._money import Exact, Money, decimal_text, quantity_messages


class SpendRequest(TypedDict, total=False):
    #: Names this spend for ever. Derive it from the order, so that a rerun has the same one.
    key: str
    tool: Required[str]
    amount: Required[Money]
    payee: str
    destination: str
    #: Anything that JSON can hold. A Decimal is sent as a string.
    arguments: Any
    preview: Any
    memo: str
    reference: str
    quantities: Mapping[str, Exact]
    in_app: bool


def request_message(
    *,
    tool: str,
    amount: Money,
    key: str = "",
    arguments: Any = None,
    preview: Any = None,
    quantities: Mapping[str, Exact] | None = None,
    **plain: Any,
) -> v1.RequestSpendRequest:
    if not isinstance(amount, Money):
        raise TypeError(f'The amount must be like Money("4.50", "USD"), not {amount!r}.')
    return v1.RequestSpendRequest(
        idempotency_key=key,
        tool=tool,
        amount=amount.to_proto(),
        arguments=json_text(arguments),
        preview=json_text(preview),
        quantities=quantity_messages(quantities),
        **plain,
    )


def json_text(value: Any) -> str:
    return "" if value is None else _ENCODER.encode(value)


def _encode_decimal(value: object) -> str:
    if isinstance(value, Decimal):
        return decimal_text(value)
    raise TypeError(f"JSON cannot hold a {type(value).__name__}.")


_ENCODER = json.JSONEncoder(
    allow_nan=False, ensure_ascii=False, separators=(",", ":"), default=_encode_decimal
)
