import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from queue import Queue
from threading import Thread

import pytest

from orders import order
from outlay import Money, State, v1
from outlay.webhooks import BadSignature, Verifier


@pytest.fixture
def endpoint():
    posts = Queue()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.put((self.rfile.read(int(self.headers["content-length"])), self.headers))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(["a recipient"]).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        Thread(target=http.serve_forever, args=[0.05]).start()
        yield f"http://127.0.0.1:{http.server_port}/", posts
        http.shutdown()


def test_an_event_from_the_server_verifies_and_an_altered_one_does_not(workspace, endpoint):
    url, posts = endpoint
    created = workspace.owner.call(v1.CreateWebhookRequest(url=url, events=["spend.pending"]))
    spend = workspace.agent.request(**order("30"))
    body, headers = posts.get(timeout=20)

    verifier = Verifier(created.secret)
    event = verifier.event(body, headers)
    assert (event.type, event.workspace_id) == ("spend.pending", workspace.id)
    assert (event.id, event.sequence > 0) == (headers["webhook-id"], True)
    assert (event.spend.id, event.spend.state) == (spend.id, State.PENDING)
    assert event.spend.amount == Money(30, "USD")
    assert created.secret not in repr(verifier) + repr(created)
    for altered in ((body.replace(b"30.00", b"31.00"), headers), (body, {})):
        with pytest.raises(BadSignature):
            verifier.event(*altered)


def test_a_question_to_a_resolver_verifies(workspace, endpoint):
    url, posts = endpoint
    secret = workspace.owner.call(v1.SetResolverRequest(tool="transfer", url=url)).secret
    spend = workspace.agent.request(**order(tool="transfer", arguments={"audience": 7}))
    assert spend.preview == ["a recipient"]
    assert Verifier(secret).json(*posts.get(timeout=20))["arguments"] == {"audience": 7}
