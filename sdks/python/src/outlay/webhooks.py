"""Verifies what Outlay posts to your endpoints, as Standard Webhooks specifies."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Any

from google.protobuf import json_format
from google.protobuf.timestamp_pb2 import Timestamp
from standardwebhooks import Webhook, WebhookVerificationError

from outlay import v1
from outlay._errors import OutlayError
from outlay._spend import Spend

__all__ = ["BadSignature", "Event", "Verifier"]


class BadSignature(OutlayError):
    """The message is not from Outlay, was altered, or is more than five minutes old."""


@dataclass(frozen=True)
class Event:
    #: The same in every attempt at a delivery: use it to drop repeats.
    id: str
    type: str
    time: datetime
    workspace_id: str
    #: The ledger entry that raised it, or 0.
    sequence: int
    spend: Spend | None
    checkpoint: v1.Checkpoint | None
    #: The payload's whole `data`.
    data: Mapping[str, Any] = field(repr=False)


class Verifier:
    """Holds one `whsec_` secret. Give it the body's bytes exactly as they arrived."""

    def __init__(self, secret: str) -> None:
        self._webhook = Webhook(secret)

    def json(self, body: bytes | str, headers: Mapping[str, str]) -> Any:
        """Returns any signed body, such as the question to a resolver."""
        try:
            return self._webhook.verify(body, dict(headers.items()))
        except WebhookVerificationError as error:
            raise BadSignature(str(error)) from None

    def event(self, body: bytes | str, headers: Mapping[str, str]) -> Event:
        payload = self.json(body, headers)
        data = payload["data"]
        time = Timestamp()
        time.FromJsonString(payload["timestamp"])
        spend = _parse(data.get("spend"), v1.Spend())
        return Event(
            id=next(value for name, value in headers.items() if name.lower() == "webhook-id"),
            type=payload["type"],
            time=time.ToDatetime(timezone.utc),
            workspace_id=data.get("workspaceId", ""),
            sequence=int(data.get("sequence", 0)),
            spend=None if spend is None else Spend(spend),
            checkpoint=_parse(data.get("checkpoint"), v1.Checkpoint()),
            data=data,
        )


def _parse(value: Any, message: Any) -> Any:
    if value is None:
        return None
    return json_format.ParseDict(value, message, ignore_unknown_fields=True)
