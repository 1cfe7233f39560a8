"""Writes what follows from the protos, so that a new RPC needs no code by hand."""

from pathlib import Path

HEADER = "# Generated from proto/outlay/v1. Do not edit.\n"

CALLS = """\
# mypy: disable-error-code="performance-limit"
from collections.abc import AsyncGenerator
from typing import Any, overload

from outlay import v1
from outlay._async.client import AsyncClient


class AsyncCalls(AsyncClient):
{call}
    async def call(self, request: Any) -> Any:
        "Calls the method that takes this request."
        return await self._call(request)

{each}
    def each(self, request: Any) -> AsyncGenerator[Any, None]:
        "Yields the items of every page of a list."
        return self._each(request)

{stream}
    def stream(self, request: Any) -> AsyncGenerator[Any, None]:
        "Yields the messages of a stream, and resumes it if it breaks."
        return self._stream(request)
"""


def write(files, package):
    messages = {message.name: message for file in files for message in file.message_type}
    methods = [
        (f"/{file.package}.{service.name}/{method.name}", method)
        for file in files
        for service in file.service
        for method in service.method
    ]
    if len({method.input_type for _, method in methods}) != len(methods):
        raise RuntimeError("Each RPC needs a request type of its own, which is how it is named.")
    reason = next(enum for file in files for enum in file.enum_type if enum.name == "Reason")
    state = next(enum for enum in messages["Spend"].enum_type if enum.name == "State")
    for name, text in {
        "v1/__init__.py": exports(files),
        "_enums.py": "from enum import Enum\n" + enum_class(reason) + enum_class(state),
        "_routes.py": routes(methods, messages),
        "_async/calls.py": calls(methods, messages),
    }.items():
        (package / name).write_text(HEADER + text)


def exports(files):
    return "".join(
        f"from outlay.v1.{Path(file.name).stem}_pb2 import {item.name} as {item.name}\n"
        for file in files
        for item in (*file.message_type, *file.enum_type)
    )


def enum_class(enum):
    members = "".join(f'    {value.name} = "{value.name}"\n' for value in enum.value)
    numbers = ", ".join(f"{value.number}: {enum.name}.{value.name}" for value in enum.value)
    return (
        f"\n\nclass {enum.name}(str, Enum):\n{members}\n"
        "    def __str__(self) -> str:\n        return self.name\n"
        f"\n\n{enum.name.upper()}S = {{{numbers}}}\n"
    )


def routes(methods, messages):
    rows = ""
    for path, method in methods:
        items = page_items(method, messages)
        rows += (
            f"    v1.{short(method.input_type)}: Route({path!r}, v1.{short(method.output_type)}, "
            f"{method.server_streaming}, {items.name if items else None!r}, "
            f"{bool(method.options.idempotency_level)}),\n"
        )
    imports = "from outlay import v1\nfrom outlay._route import Route\n"
    return f"{imports}\nROUTES: dict[type, Route] = {{\n{rows}}}\n"


def calls(methods, messages):
    overloads = {"call": "", "each": "", "stream": ""}

    def add(keyword, name, method, result):
        overloads[name] += (
            f"    @overload\n    {keyword} {name}"
            f"(self, request: v1.{short(method.input_type)}) -> {result}: ...\n"
        )

    for _, method in methods:
        response = f"v1.{short(method.output_type)}"
        if method.server_streaming:
            add("def", "stream", method, f"AsyncGenerator[{response}, None]")
        else:
            add("async def", "call", method, response)
        if items := page_items(method, messages):
            add("def", "each", method, f"AsyncGenerator[v1.{short(items.type_name)}, None]")
    return CALLS.format(**overloads)


def page_items(method, messages):
    """The field that holds a page's items, if the method is a paged list."""
    fields = messages[short(method.output_type)].field
    if not any(field.name == "next_page_token" for field in fields):
        return None
    return next((f for f in fields if f.label == f.LABEL_REPEATED and f.type_name), None)


def short(type_name):
    return type_name.removeprefix(".outlay.v1.")
