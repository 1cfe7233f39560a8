"""Outlay's services, started from a deployment's own arguments and variables."""

import json
import secrets
import ssl
from contextlib import ExitStack

import trustme

from processes import BINARY, daemon, fetch, free_port, postgres, redis, run

ROLES = ["ledger", "policy", "approval", "notifier", "gateway"]


class Stack(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.root_key = folder, secrets.token_hex(32)
        self.ports = {role: free_port() for role in [*ROLES, "executor", "redis"]}
        self.monitors, self.environments = {}, {}
        self.authority, self.trust = trustme.CA(), ssl.create_default_context()
        self.authority.configure_trust(self.trust)
        self.authority.cert_pem.write_to_path(folder / "ca.crt")

    def start_stores(self):
        self.ports["postgres"] = self.enter_context(postgres())
        self.start_redis()

    def start_redis(self):
        self.redis = self.enter_context(redis(self.ports["redis"], self.folder))

    def start(self, role, arguments, environment, ready_path="/readyz"):
        ports = {"OUTLAY_LISTEN": self.ports[role], "OUTLAY_MONITOR_LISTEN": free_port()}
        for name, port in ports.items():
            assert environment[name].startswith("0.0.0.0:"), "other machines could not reach it"
            environment = environment | {name: f"127.0.0.1:{port}"}
        if role not in ("gateway", "executor"):
            # On loopback it must be asked for.
            environment["OUTLAY_MUTUAL_TLS"] = "true"
        self.environments[role] = environment
        monitor = self.monitors[role] = f"http://{environment['OUTLAY_MONITOR_LISTEN']}"
        self.enter_context(
            daemon(
                [BINARY, *arguments],
                self.folder / f"{role}.log",
                lambda: fetch(monitor + ready_path)[0] == 200,
                environment,
            )
        )

    def outlay(self, *arguments, token=None):
        environment = {
            "OUTLAY_URL": self.url,
            "OUTLAY_TOKEN": token or self.owner,
            "OUTLAY_CA_FILE": self.folder / "ca.crt",
        }
        return json.loads(run(BINARY, "--json", *arguments, env=environment))

    def open_workspace(self, url):
        self.url = url
        operator = run(BINARY, "operator-key", env={"OUTLAY_ROOT_KEY": self.root_key}).strip()
        made = self.outlay("workspace", "create", "Acme", "--owner=a@example.com", token=operator)
        self.owner = self.outlay("login", made["invite"], token=operator)["token"]
        self.agent = self.outlay("init")["key"]

    def spend(self, amount):
        request = {
            "idempotencyKey": secrets.token_hex(8),
            "tool": "pay",
            "payee": "example-shop",
            "amount": {"value": amount, "currency": "USD"},
        }
        status, text = fetch(
            f"{self.url}/outlay.v1.SpendService/RequestSpend",
            json.dumps(request).encode(),
            {"authorization": f"Bearer {self.agent}", "content-type": "application/json"},
            self.trust,
        )
        assert status, text
        return json.loads(text)
