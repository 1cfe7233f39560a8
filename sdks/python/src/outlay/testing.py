"""A real, temporary Outlay for tests. It needs OUTLAY_BINARY, or `outlay` on PATH."""

import json
import os
import select
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from typing_extensions import Self

from outlay import AdminClient, AgentClient, ExecutorClient, v1

__all__ = ["POLICY", "Server", "Workspace"]

POLICY = """\
caps:
  - { scope: agent, per: day, limit: 100.00 USD }
review:
  - { above: 20.00 USD }
"""

_OWNER = "owner@example.com"
_START_SECONDS_MAX = 60
_STOP_SECONDS_MAX = 5


@dataclass(frozen=True)
class Workspace:
    """A workspace with an owner, the agent `agent` and the executor `executor`."""

    id: str
    url: str
    owner: AdminClient
    agent: AgentClient
    executor: ExecutorClient
    owner_token: str = field(repr=False)
    agent_key: str = field(repr=False)
    executor_key: str = field(repr=False)

    def approve(self, spend_id: str, *, preview: Any = None) -> None:
        """Approves a card as the owner, who sponsors the agent."""
        digest = self.owner.get(spend_id).proto.card.digest
        self.owner.approve(spend_id, digest=digest, preview=preview)


class Server:
    """Starts `outlay up` on a free loopback port, with `options` added to its command line."""

    def __init__(self, *options: str) -> None:
        binary = shutil.which(os.environ.get("OUTLAY_BINARY") or "outlay")
        if binary is None:
            raise FileNotFoundError("Put `outlay` on PATH, or set OUTLAY_BINARY to it.")
        self._folder = tempfile.TemporaryDirectory(prefix="outlay-")
        self._command = [binary, "up", "--json", "--data", f"{self._folder.name}/data", *options]
        try:
            ready = self._launch("127.0.0.1:0")
        except BaseException:
            self._folder.cleanup()
            raise
        self.url: str = ready["url"]
        self.operator_key: str = ready["operatorKey"]
        self.operator = AdminClient(self.operator_key, url=self.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def workspace(
        self,
        policy: str = POLICY,
        *,
        self_paid_tools: Sequence[str] = ("pay",),
        executor_tools: Sequence[str] = ("transfer",),
        payees: Mapping[str, str] | None = None,
        self_settle: bool = False,
    ) -> Workspace:
        """Makes a new workspace. `payees` maps names to destinations; by default, example-shop."""
        operator = self.operator
        created = operator.call(v1.CreateWorkspaceRequest(name="Test", owner=_OWNER))
        token = AdminClient(created.invite, via=operator).call(v1.LoginRequest()).token
        owner = AdminClient(token, via=operator)
        tools = (*self_paid_tools, *executor_tools)
        agent_key = owner.create_agent("agent", *tools, self_settle=self_settle).key
        # An executor needs a tool, even if the agent has none of its.
        executor_key = owner.create_executor("executor", *executor_tools or ("unused",)).key
        for payee in ({"example-shop": "acct_example"} if payees is None else payees).items():
            owner.add_payee(*payee)
        owner.apply_policy(policy)
        return Workspace(
            id=created.id,
            url=self.url,
            owner=owner,
            agent=AgentClient(agent_key, via=operator),
            executor=ExecutorClient(executor_key, via=operator),
            owner_token=token,
            agent_key=agent_key,
            executor_key=executor_key,
        )

    def stop(self) -> None:
        """Stops the server and keeps its data, as an outage would."""
        self._process.terminate()
        try:
            self._process.communicate(timeout=_STOP_SECONDS_MAX)
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.communicate()

    def start(self) -> None:
        """Starts it again after `stop`, at the same address."""
        if self._process.poll() is None:
            raise RuntimeError("The server is already running.")
        self._launch(urlsplit(self.url).netloc)

    def close(self) -> None:
        self.operator.close()
        if self._process.returncode is None:
            self.stop()
        self._folder.cleanup()

    def _launch(self, address: str) -> Any:
        # The developer's own settings could point the server at a real database.
        environment = {k: v for k, v in os.environ.items() if not k.startswith("OUTLAY_")}
        log = Path(self._folder.name, "log")
        with log.open("ab") as errors:
            self._process = subprocess.Popen(
                [*self._command, "--listen", address],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                env=environment,
            )
        try:
            output = self._process.stdout
            assert output is not None
            readable, _, _ = select.select([output], [], [], _START_SECONDS_MAX)
            if not (readable and (line := output.readline())):
                raise RuntimeError(f"`outlay up` did not start: {log.read_text()}")
            return json.loads(line)
        except BaseException:
            self.stop()
            raise
