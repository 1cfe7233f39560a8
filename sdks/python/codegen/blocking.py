"""Derives the blocking clients from the asyncio ones, so that their logic is written once."""

import re

REWRITES = [
    (r"\b(async|await) ", ""),
    (r"\bAwaitable, ", ""),
    (r"\bAwaitable\[(\w+)\]", r"\1"),
    (r"\bAsync(?=[A-Z])", ""),
    (r"\basynccontextmanager\b", "contextmanager"),
    (r"\baclosing\b", "closing"),
    (r"\benter_async_context\b", "enter_context"),
    (r"\b__a(enter|exit)__\b", r"__\1__"),
    (r"\bfrom asyncio import sleep\b", "from time import sleep"),
    (r"\bgrpc\.aio\.", "grpc."),
    (r"\boutlay\._async\b", "outlay._sync"),
]


def write(package):
    (package / "_sync").mkdir()
    for source in (package / "_async").glob("*.py"):
        text = source.read_text()
        for pattern, replacement in REWRITES:
            text = re.sub(pattern, replacement, text)
        header = f"# Generated from _async/{source.name}. Do not edit.\n"
        (package / "_sync" / source.name).write_text(header + text)
