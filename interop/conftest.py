"""A real `outlay up` for each test module."""

import contextlib
import json
import os
import select
import subprocess
import urllib.error
import urllib.request
import uuid

import pytest

TIMEOUT = 30
POLICY = """
caps:
  - { scope: agent, per: spend, limit: 500.00 USD }
review:
  - { above: 100.00 USD }
"""


def environment(**settings):
    return {k: v for k, v in os.environ.items() if not k.startswith("OUTLAY_")} | settings


class Server:
    """One workspace, with an owner, an agent, a payee and POLICY."""

    def __init__(self, binary, started):
        self.binary = binary
        self.url = started["url"]
        self.operator_key = started["operatorKey"]
        self.token = ""
        login = self.json("login", started["invite"])
        self.token, self.workspace_id = login["token"], login["workspaceId"]
        self.agent_key = self.json("init")["key"]
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def run(self, *arguments):
        """Runs a command as the owner, and returns what it printed."""
        done = subprocess.run(
            [self.binary, *arguments],
            env=environment(OUTLAY_URL=self.url, OUTLAY_TOKEN=self.token),
            capture_output=True,
            encoding="utf-8",
            timeout=TIMEOUT,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def json(self, *arguments):
        return json.loads(self.run(*arguments, "--json"))

    def call(self, method, body=None, token=None):
        """Calls the JSON API, by default as the owner."""
        request = urllib.request.Request(
            f"{self.url}/outlay.v1.{method}",
            json.dumps(body or {}).encode(),
            {"authorization": f"Bearer {token or self.token}", "content-type": "application/json"},
        )
        try:
            with self.opener.open(request, timeout=TIMEOUT) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            pytest.fail(f"{method}: {error.code} {error.read().decode()}")

    def spend(self, count=1, amount="1.00", **fields):
        """Requests up to 100 spends as the agent, and returns them."""
        request = {
            "tool": "pay",
            "payee": "example-shop",
            "amount": {"value": amount, "currency": "USD"},
            **fields,
        }
        requests = [request | {"idempotencyKey": uuid.uuid4().hex} for _ in range(count)]
        response = self.call("SpendService/RequestSpends", {"requests": requests}, self.agent_key)
        return [answer["spend"] for answer in response["answers"]]

    def key(self):
        return self.run("ledger", "key").strip()

    def checkpoint(self):
        return self.run("ledger", "checkpoint")

    def export(self, *arguments):
        text = self.run("ledger", "export", *arguments)
        return [json.loads(line) for line in text.split("\n") if line]


@contextlib.contextmanager
def running(folder, *options, **settings):
    """Runs `outlay up` on the data in `folder`, and yields what it announces."""
    log = folder / "log"
    command = [os.environ["OUTLAY_BINARY"], "up", "--data", folder / "data", "--json"]
    command += ["--listen", "127.0.0.1:0", *options]
    env = environment(**settings)
    with (
        log.open("w") as errors,
        subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=errors) as up,
    ):
        try:
            ready, _, _ = select.select([up.stdout], [], [], TIMEOUT)
            started = up.stdout.readline() if ready else b""
            assert started, f"outlay up did not start: {log.read_text()}"
            yield json.loads(started)
        finally:
            up.kill()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("server")
    with running(folder, "--allow-egress", "127.0.0.1/32") as started:
        server = Server(os.environ["OUTLAY_BINARY"], started)
        (folder / "policy.yaml").write_text(POLICY)
        server.run("policy", "apply", folder / "policy.yaml")
        yield server
