"""The official MCP clients, behind one blocking interface.

A `target` is a stdio server's command, args and env, or an HTTP server's url and headers.
`answer` is what the client says to every prompt; without one, it cannot prompt.
"""

import contextlib
import json
import select
import subprocess
from pathlib import Path

import httpx2
import mcp
from anyio.from_thread import start_blocking_portal
from mcp.client.streamable_http import streamable_http_client
from mcp.types import ElicitResult

from conftest import TIMEOUT


class ProtocolError(Exception):
    pass


class Python:
    @classmethod
    @contextlib.contextmanager
    def start(cls):
        with start_blocking_portal() as portal:
            yield cls(portal)

    def __init__(self, portal):
        self._portal = portal

    @contextlib.contextmanager
    def connect(self, target, mode, answer):
        self._prompts = []
        opening = self._open(target, mode, answer)
        with self._portal.wrap_async_context_manager(opening) as self._client:
            self.version = self._client.protocol_version
            yield self

    @contextlib.asynccontextmanager
    async def _open(self, target, mode, answer):
        async def prompt(_context, params):
            self._prompts.append(params.url)
            return ElicitResult(action=answer)

        async with contextlib.AsyncExitStack() as stack:
            if "url" in target:
                http = httpx2.AsyncClient(
                    headers=target["headers"], timeout=TIMEOUT, trust_env=False
                )
                await stack.enter_async_context(http)
                server = streamable_http_client(target["url"], http_client=http)
            else:
                server = mcp.StdioServerParameters(**target)
            client = mcp.Client(
                server,
                mode=mode,
                read_timeout_seconds=TIMEOUT,
                elicitation_callback=prompt if answer else None,
            )
            yield await stack.enter_async_context(client)

    def _ask(self, method, *arguments):
        try:
            result = self._portal.call(method, *arguments)
        except mcp.MCPError as error:
            raise ProtocolError(str(error)) from error
        return result.model_dump(mode="json", by_alias=True, exclude_none=True)

    def tools(self):
        return self._ask(self._client.list_tools)["tools"]

    def call(self, name, arguments):
        return self._ask(self._client.call_tool, name, arguments)

    def prompts(self):
        return self._prompts


class TypeScript:
    @classmethod
    @contextlib.contextmanager
    def start(cls):
        command = ["node", Path(__file__).with_name("mcp_client.mjs")]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as node:
            try:
                yield cls(node)
            finally:
                node.kill()

    def __init__(self, node):
        self._node = node

    @contextlib.contextmanager
    def connect(self, target, mode, answer):
        self.version = self._ask("connect", target=target, mode=mode, answer=answer)
        try:
            yield self
        finally:
            self._ask("close")

    def _ask(self, command, **params):
        self._node.stdin.write(json.dumps({"command": command, "params": params}).encode() + b"\n")
        self._node.stdin.flush()
        assert select.select([self._node.stdout], [], [], TIMEOUT)[0], f"{command} timed out"
        reply = json.loads(self._node.stdout.readline())
        if "error" in reply:
            raise ProtocolError(reply["error"])
        return reply["result"]

    def tools(self):
        return self._ask("tools")

    def call(self, name, arguments):
        return self._ask("call", name=name, arguments=arguments)

    def prompts(self):
        return self._ask("prompts")
