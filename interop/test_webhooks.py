"""Webhooks, against the official Standard Webhooks library."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from queue import Queue
from threading import Thread
from types import SimpleNamespace

import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from verifier import verify_checkpoint, verify_export


@pytest.fixture
def hook(server):
    """A new webhook, whose `receive` waits for an event and gives its body and headers."""
    messages = Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            self.send_response(204)
            self.end_headers()
            messages.put((body, dict(self.headers)))

        def log_message(self, *_):
            pass

    def receive(event):
        while True:
            body, headers = messages.get(timeout=20)
            if json.loads(body)["type"] == event:
                return body, headers

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as endpoint:
        Thread(target=endpoint.serve_forever, args=[0.05], daemon=True).start()
        added = server.json("webhook", "add", f"http://127.0.0.1:{endpoint.server_port}/")
        yield SimpleNamespace(id=added["webhook"]["id"], secret=added["secret"], receive=receive)
        server.run("webhook", "remove", added["webhook"]["id"])
        endpoint.shutdown()


def test_a_spends_event_verifies(server, hook):
    [spend] = server.spend(amount="150.00", memo="A private memo")
    body, headers = hook.receive("spend.pending")
    data = Webhook(hook.secret).verify(body, headers)["data"]
    assert (data["workspaceId"], data["spend"]["id"]) == (server.workspace_id, spend["id"])
    assert b"A private memo" not in body
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(body.replace(b"150", b"151"), headers)


def test_both_secrets_verify_during_a_rotation(server, hook):
    new = server.json("webhook", "rotate-secret", hook.id)["secret"]
    assert new != hook.secret
    [spend] = server.spend()
    message = hook.receive("spend.authorized")
    for secret in hook.secret, new:
        assert Webhook(secret).verify(*message)["data"]["spend"]["id"] == spend["id"]


def test_an_immediate_rotation_ends_the_old_secret(server, hook):
    new = server.json("webhook", "rotate-secret", hook.id, "--immediately")["secret"]
    server.run("webhook", "test", hook.id)
    message = hook.receive("webhook.test")
    assert Webhook(new).verify(*message)["type"] == "webhook.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(hook.secret).verify(*message)


def test_the_checkpoint_event_binds_a_later_export(server, hook):
    event = Webhook(hook.secret).verify(*hook.receive("ledger.checkpoint"))
    note, key = event["data"]["checkpoint"], server.key()
    server.spend(3)
    entries = verify_export(server.export(), key, [note])
    assert verify_checkpoint(note, key).size == len(entries) - 3
