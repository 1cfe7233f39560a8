"""Which calls may be repeated, and when."""

import random
import time
from typing import Any

from outlay import v1
from outlay._errors import PASSING_REASONS, CallError
from outlay._route import Route

_PAUSE_FIRST = 0.1
_PAUSE_MAX = 2.0

_REPEATABLE_VERBS = ("Get", "List", "Prove", "Upsert")
# Each of these carries a key or an attempt id, or sets a state outright.
_REPEATABLE = (
    v1.RequestSpendRequest,
    v1.RequestSpendsRequest,
    v1.RequestChargeRequest,
    v1.RecordChargeRequest,
    v1.RedeemSpendRequest,
    v1.RefundSpendRequest,
    v1.CreditBalanceRequest,
    v1.ApplyPlanRequest,
    v1.MintTokenRequest,
)


def is_repeatable(route: Route, request: Any) -> bool:
    if isinstance(request, v1.SettleSpendRequest | v1.FailSpendRequest):
        return bool(request.attempt_id)
    verb_allows = route.path.rpartition("/")[2].startswith(_REPEATABLE_VERBS)
    return route.idempotent or verb_allows or isinstance(request, _REPEATABLE)


def resumed(request: Any, last: Any) -> Any:
    """The request that goes on after a stream's last message, or None if there is none."""
    if last is None or isinstance(request, v1.WatchSpendRequest):
        return request
    if token := getattr(last, "resume_token", ""):
        return altered(request, "resume_token", token)
    return None


def altered(request: Any, field: str, value: str) -> Any:
    copy = type(request)()
    copy.CopyFrom(request)
    setattr(copy, field, value)
    return copy


def pause_after(error: CallError, failures: int, deadline: float) -> float | None:
    """How long to pause before another try, or None if that would be of no use."""
    if error.reason not in PASSING_REASONS:
        return None
    backoff = min(_PAUSE_FIRST * 2.0 ** min(failures, 16), _PAUSE_MAX)
    pause = (error.retry_after or 0) + backoff * random.uniform(0.5, 1)
    return pause if time.monotonic() + pause < deadline else None
