"""What the transport knows of a method."""

from typing import NamedTuple

from google.protobuf.message import Message


class Route(NamedTuple):
    path: str
    response: type[Message]
    streams: bool
    page_items: str | None
    #: Whether the proto gives it an `idempotency_level`.
    idempotent: bool
