"""Keeps keys, tokens, invites and secrets out of the repr of the API's messages."""

from types import ModuleType
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

_SECRET_NAMES = {"key", "token", "invite", "secret"}
# The path of a Slack or ntfy URL is its credential.
_SECRET_FIELDS = {"outlay.v1.CreateWebhookRequest.url", "outlay.v1.UpdateWebhookRequest.url"}


def hide_secrets(module: ModuleType) -> None:
    for item in vars(module).values():
        if isinstance(item, type) and issubclass(item, Message) and _has_secret(item.DESCRIPTOR):
            for method in ("__repr__", "__str__"):
                setattr(item, method, _redacted)


def _is_secret(field: Any) -> bool:
    named = field.name in _SECRET_NAMES or field.full_name in _SECRET_FIELDS
    return named and field.type == field.TYPE_STRING


def _has_secret(message: Any, outer: tuple[Any, ...] = ()) -> bool:
    if message is None or message in outer or message.GetOptions().map_entry:
        return False
    inner = (*outer, message)
    return any(_is_secret(f) or _has_secret(f.message_type, inner) for f in message.fields)


def _redacted(message: Message) -> str:
    copy = type(message)()
    copy.CopyFrom(message)
    _blank(copy)
    return text_format.MessageToString(copy, as_utf8=True)


def _blank(message: Message) -> None:
    for field, value in message.ListFields():
        if _is_secret(field):
            setattr(message, field.name, "[hidden]")
        elif _has_secret(field.message_type):
            for inner in [value] if isinstance(value, Message) else value:
                _blank(inner)
