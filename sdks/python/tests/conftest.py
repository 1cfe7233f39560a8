import os

import pytest

from outlay.testing import Server
from relay import Relay

# The frameworks under test must upload nothing.
os.environ.update(
    OPENAI_AGENTS_DISABLE_TRACING="1", LANGSMITH_TRACING="false", LANGCHAIN_TRACING_V2="false"
)


@pytest.fixture(autouse=True)
def _no_inherited_settings(monkeypatch):
    for name in list(os.environ):
        if name.startswith("OUTLAY_") and name != "OUTLAY_BINARY":
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def server():
    with Server("--allow-egress", "127.0.0.1/32") as server:
        yield server


@pytest.fixture
def workspace(server):
    return server.workspace()


@pytest.fixture
def relay(server):
    with Relay(server.url) as relay:
        yield relay


@pytest.fixture(params=["pay", "transfer"], ids=["self-paid", "executor"])
def tool(request):
    return request.param
