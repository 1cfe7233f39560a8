"""How full a cap is."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from decimal import Decimal

from google.protobuf.timestamp_pb2 import Timestamp

from outlay import v1


@dataclass(frozen=True)
class Usage:
    """One cap or prepaid balance. Its figures are in `unit`."""

    rule: str
    unit: str
    limit: Decimal
    used: Decimal
    held: Decimal
    left: Decimal
    reset_time: datetime | None
    prepaid: bool
    proto: v1.Usage = field(repr=False, compare=False)

    @classmethod
    def from_proto(cls, usage: v1.Usage) -> "Usage":
        return cls(
            rule=usage.rule,
            unit=usage.unit,
            limit=Decimal(usage.limit or 0),
            used=Decimal(usage.used or 0),
            held=Decimal(usage.held or 0),
            left=Decimal(usage.left or 0),
            reset_time=instant(usage.reset_time),
            prepaid=usage.prepaid,
            proto=usage,
        )


def instant(time: Timestamp) -> datetime | None:
    return time.ToDatetime(timezone.utc) if time.seconds or time.nanos else None
