"""The binary, run with the chart's arguments and variables."""

import json
import socket
import ssl

import pytest

import chart
from processes import BINARY, fetch, run, wait_until


def test_a_spend_is_decided_over_tls(release):
    assert release.url.startswith("https://")
    assert release.spend("1.25")["state"] == "AUTHORIZED"
    assert release.spend("1000000")["state"] == "DENIED"


def test_internal_services_answer_no_one_without_a_certificate(release):
    trusting = ssl.create_default_context()
    trusting.check_hostname, trusting.verify_mode = False, ssl.CERT_NONE
    for role in ("policy", "approval", "ledger", "notifier"):
        plain = socket.create_connection(("127.0.0.1", release.ports[role]), timeout=15)
        with (
            trusting.wrap_socket(plain) as connection,
            pytest.raises(ssl.SSLError, match="certificate required"),
        ):
            connection.recv(1)


def test_the_doctor_passes_in_the_ledgers_pod(release):
    assert "ok      append-only" in run(BINARY, "doctor", env=release.environments["ledger"])


def test_the_executor_pays_with_the_secrets_credential(release, outside):
    url, calls = outside
    release.outlay("payee", "add", "Example Search", "--destination", url)
    agent = release.outlay("agent", "create", "researcher", "--tool=search")["key"]
    key = release.outlay("executor", "create", "apis", "--tool=search")["key"]
    release.secrets["outlay-executor"] = {"OUTLAY_TOKEN": key, "SEARCH_KEY": "search-credential"}
    release.start_pod("executor")
    status, text = fetch(
        f"https://localhost:{release.ports['executor']}/tools/search/v1/search",
        headers={"authorization": f"Bearer {agent}", "idempotency-key": "first"},
        trust=release.trust,
    )
    assert status == 200, text
    assert ("/v1/search", "Bearer search-credential") in calls


def test_losing_redis_fails_readiness_and_not_liveness_and_is_logged_as_json(release):
    def probe(role, kind):
        path = chart.container(release.pods[role])[f"{kind}Probe"]["httpGet"]["path"]
        return fetch(release.monitors[role] + path)[0]

    release.redis.terminate()
    release.redis.wait()
    try:
        wait_until(lambda: probe("policy", "readiness") == probe("approval", "readiness") == 503)
        assert probe("policy", "liveness") == probe("policy", "startup") == 200
        assert probe("ledger", "readiness") == 200
        assert release.spend("1")["code"] == "unavailable"
    finally:
        release.start_redis()
    wait_until(lambda: probe("policy", "readiness") == 200)
    assert release.spend("1")["state"] == "AUTHORIZED"
    lines = (release.folder / "policy.log").read_text().splitlines()
    assert lines
    assert all("level" in json.loads(line) for line in lines)
