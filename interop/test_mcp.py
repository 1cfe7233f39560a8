"""The MCP server, through both official clients, on both transports, in both protocol eras."""

import contextlib
import json
import os
import threading
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx2
import pytest

from conftest import TIMEOUT, Server, running
from mcp_clients import ProtocolError, Python, TypeScript

VERSIONS = {"auto": "2026-07-28", "legacy": "2025-11-25"}
TOOLS = {"request_spend", "get_spend", "cancel_spend", "list_budgets", "list_payees"}
SECRET = "the-key-to-the-stand-in-api"
POLICY = """
caps:
  - { scope: agent, per: day, limit: 100.00 USD }
review:
  - { above: 20.00 USD }
"""
# A search is authorized at once, and a report needs a person.
PRICES = {"search": "0.25 USD", "report": "30.00 USD"}


class PaidApi(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0))).decode()
        call = (self.command, self.path, body, self.headers["authorization"])
        self.server.calls.append(call)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b'{"hits": 3}')

    do_POST = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def api():
    with ThreadingHTTPServer(("127.0.0.1", 0), PaidApi) as api:
        threading.Thread(target=api.serve_forever, daemon=True).start()
        yield api
        api.shutdown()


@pytest.fixture
def calls(api):
    api.calls = []
    return api.calls


@pytest.fixture(scope="module")
def outlay(api, tmp_path_factory):
    """`outlay up --executor`, which takes a first start to make the executor's key."""
    folder = tmp_path_factory.mktemp("mcp")
    origin = f"http://127.0.0.1:{api.server_port}"
    tool = {
        "origin": origin,
        "payee": "Example API",
        "methods": ["GET", "POST"],
        "paths": ["/v1/*"],
        "secret": {"env": "API_KEY"},
    }
    tools = {name: tool | {"price": price} for name, price in PRICES.items()}
    (folder / "executor.yaml").write_text(json.dumps({"http": tools}))
    (folder / "policy.yaml").write_text(POLICY)
    with running(folder) as started:
        outlay = Server(os.environ["OUTLAY_BINARY"], started)
        outlay.run("policy", "apply", folder / "policy.yaml")
        outlay.run("payee", "add", "Example API", "--destination", origin)
        key = outlay.call("ExecutorService/CreateExecutor", {"name": "apis", "tools": [*PRICES]})
        # It never runs, so its spends stay authorized.
        outlay.run("executor", "create", "bank", "--tool", "transfer")
    options = ["--executor", folder / "executor.yaml", "--executor-listen", "127.0.0.1:0"]
    with running(folder, *options, OUTLAY_TOKEN=key["key"], API_KEY=SECRET) as started:
        outlay.url, outlay.executor_url = started["url"], started["executorUrl"]
        yield outlay


class Agent:
    """A new agent, with a budget of its own. It may self-settle, which MCP must not offer."""

    def __init__(self, outlay):
        self.outlay, self.name = outlay, uuid.uuid4().hex
        agent = {"name": self.name, "tools": ["pay", "transfer", *PRICES], "selfSettle": True}
        self.key = outlay.call("AgentService/CreateAgent", agent)["key"]

    def states(self):
        page = self.outlay.call("SpendService/ListSpends", token=self.key)
        return [spend["state"] for spend in page.get("spends", [])]


@pytest.fixture
def agent(outlay):
    return Agent(outlay)


@pytest.fixture(scope="module", params=[Python, TypeScript])
def library(request):
    with request.param.start() as library:
        yield library


@pytest.fixture(params=["stdio", "http"])
def transport(request):
    return request.param


@pytest.fixture(params=VERSIONS)
def mode(request):
    return request.param


@pytest.fixture
def connect(outlay, agent, library, transport, mode):
    def connect(answer=None, server=outlay, key=agent.key):
        if transport == "http":
            target = {"url": f"{server.url}/mcp", "headers": {"authorization": f"Bearer {key}"}}
        else:
            env = {"OUTLAY_URL": server.url, "OUTLAY_AGENT_KEY": key}
            if server is outlay:
                env["OUTLAY_EXECUTOR_URL"] = outlay.executor_url
            target = {"command": server.binary, "args": ["mcp"], "env": env}
        return stack.enter_context(library.connect(target, mode, answer))

    with contextlib.ExitStack() as stack:
        yield connect


@pytest.fixture
def client(connect):
    return connect()


def purchase(amount, key="order", **fields):
    shop = {"tool": "pay", "payee": "example-shop", "currency": "USD"}
    return shop | {"idempotency_key": key, "amount": amount} | fields


def paid_call(tool, **fields):
    return {"idempotency_key": "call", "tool": tool, "path": "/v1/find?q=rust"} | fields


def text(result):
    return "\n".join(block["text"] for block in result["content"])


def data(result):
    assert not result.get("isError"), text(result)
    return result["structuredContent"]


def reason(result):
    assert result.get("isError"), text(result)
    return result["structuredContent"]["error"]["reason"]


def test_no_tool_approves_redeems_or_settles(client, mode):
    assert client.version == VERSIONS[mode]
    tools = client.tools()
    assert {tool["name"] for tool in tools} == TOOLS | {"call_paid_tool"}
    readers = {tool["name"] for tool in tools if tool["annotations"]["readOnlyHint"]}
    assert readers == {"get_spend", "list_budgets", "list_payees"}
    with pytest.raises(ProtocolError, match="there is no tool"):
        client.call("approve_spend", {})


def test_paid_calls_are_not_offered_without_an_executor(connect, server):
    client = connect(server=server, key=server.agent_key)
    assert {tool["name"] for tool in client.tools()} == TOOLS


def test_a_spend_is_authorized_and_the_next_is_denied_with_the_room_left(client):
    first = data(client.call("request_spend", purchase("4.50")))
    assert (first["state"], first["destination"]) == ("AUTHORIZED", "https://shop.example")
    assert first["amount"] == {"value": "4.50", "currency": "USD"}

    result = client.call("request_spend", purchase("96.00", key="more"))
    second = data(result)
    assert (second["state"], second["reason"]) == ("DENIED", "OVER_CAP")
    assert second["cap"]["left"] == "95.50"
    assert "95.50" in text(result)
    assert "Do not pay" in text(result)


def test_a_number_is_not_an_amount(client, agent):
    result = client.call("request_spend", purchase(4.5))
    assert reason(result) == "INVALID_INPUT"
    assert "amount" in text(result)
    assert agent.states() == []


def test_budgets_and_payees(client):
    data(client.call("request_spend", purchase("4.50")))
    budgets = client.call("list_budgets", {})
    assert [cap["left"] for cap in data(budgets)["usage"]] == ["95.50"]
    assert "95.50 USD left" in text(budgets)

    payees = data(client.call("list_payees", {}))["payees"]
    assert {payee["name"] for payee in payees} == {"example-shop", "Example API"}
    found = text(client.call("list_payees", {"query": "shop"}))
    assert found == '"example-shop" at ["https://shop.example"]'


def test_only_a_pending_spend_can_be_cancelled(client, agent):
    for tool in ("pay", "transfer"):
        held = data(client.call("request_spend", purchase("4.50", key=tool, tool=tool)))
        assert reason(client.call("cancel_spend", {"id": held["id"]})) == "WRONG_STATE"
    card = data(client.call("request_spend", purchase("30.00")))
    assert data(client.call("cancel_spend", {"id": card["id"]}))["state"] == "CANCELLED"
    assert sorted(agent.states()) == ["AUTHORIZED", "AUTHORIZED", "CANCELLED"]


@pytest.mark.parametrize("answer", [None, "accept", "decline"])
def test_no_answer_to_a_prompt_decides_a_card(connect, outlay, agent, mode, answer):
    client = connect(answer)
    result = client.call("request_spend", purchase("30.00"))
    card = data(result)
    link = f"{outlay.url}/confirm/{card['id']}"
    assert (card["state"], card["approvalUrl"]) == ("PENDING", link)
    assert link in text(result)
    assert client.prompts() == ([link] if answer and mode == "auto" else [])
    assert agent.states() == ["PENDING"]


def test_get_spend_waits_for_the_approval(client, outlay):
    card = data(client.call("request_spend", purchase("30.00")))
    assert data(client.call("get_spend", {"id": card["id"]}))["state"] == "PENDING"
    person = threading.Timer(0.1, outlay.run, ["approval", "approve", card["id"]])
    began = time.monotonic()
    person.start()
    decided = data(client.call("get_spend", {"id": card["id"], "wait_seconds": 20}))
    person.join()
    assert (decided["state"], decided["reason"]) == ("AUTHORIZED", "APPROVED")
    assert time.monotonic() - began < 20


def test_a_paid_call_is_made_with_the_executors_credential(client, agent, calls):
    result = client.call("call_paid_tool", paid_call("search", body={"n": 1}))
    assert (data(result)["status"], data(result)["body"]) == (200, '{"hits": 3}')
    assert '{"hits": 3}' in text(result)
    assert calls == [("POST", "/v1/find?q=rust", '{"n":1}', f"Bearer {SECRET}")]
    assert agent.states() == ["SETTLED"]


def test_a_paid_call_waits_for_a_person_and_pays_once(connect, outlay, agent, calls):
    client, call = connect("accept"), paid_call("report")
    cards = [data(client.call("call_paid_tool", call)) for _ in range(3)]
    assert {card["id"] for card in cards} == {cards[0]["id"]}
    assert (agent.states(), calls) == (["PENDING"], [])

    outlay.run("approval", "approve", cards[0]["id"])
    assert data(client.call("call_paid_tool", call))["body"] == '{"hits": 3}'
    assert data(client.call("call_paid_tool", call))["state"] == "SETTLED"
    other = paid_call("report", path="/v1/other")
    assert reason(client.call("call_paid_tool", other)) == "IDEMPOTENCY_CONFLICT"
    assert (agent.states(), len(calls)) == (["SETTLED"], 1)


def test_a_replayed_request_is_one_card_one_payment_and_then_a_conflict(client, outlay, agent):
    cards = [data(client.call("request_spend", purchase("30.00"))) for _ in range(3)]
    assert [card.get("replayed", False) for card in cards] == [False, True, True]
    assert agent.states() == ["PENDING"]

    outlay.run("approval", "approve", cards[0]["id"])
    for _ in range(2):
        again = data(client.call("request_spend", purchase("30.00")))
        assert (again["id"], again["state"]) == (cards[0]["id"], "AUTHORIZED")
    assert reason(client.call("request_spend", purchase("31.00"))) == "IDEMPOTENCY_CONFLICT"
    assert data(client.call("list_budgets", {}))["usage"][0]["left"] == "70.00"
    assert agent.states() == ["AUTHORIZED"]


def test_a_replay_does_not_read_like_leave_to_pay_again(client):
    first, again = (client.call("request_spend", purchase("4.50")) for _ in range(2))
    assert data(again)["replayed"]
    assert data(again)["next"] != data(first)["next"]
    assert text(again) != text(first)


def test_a_minted_token_stands_in_for_the_key(connect, outlay, agent):
    mint = {"workspaceId": outlay.workspace_id, "agent": agent.name}
    token = outlay.call("SessionService/MintToken", mint, outlay.operator_key)["token"]
    data(connect(key=token).call("request_spend", purchase("4.50")))
    assert agent.states() == ["AUTHORIZED"]


@pytest.mark.parametrize(("caller", "status"), [("no one", 401), ("wrong", 401), ("member", 403)])
def test_http_challenges_all_but_an_agent(outlay, agent, caller, status):
    wrong = agent.key[:-8] + agent.key[-8:][::-1].swapcase()
    key = {"no one": None, "wrong": wrong, "member": outlay.token}[caller]
    headers = {"accept": "application/json, text/event-stream"}
    headers |= {"authorization": f"Bearer {key}"} if key else {}
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    metadata = f"{outlay.url}/.well-known/oauth-protected-resource/mcp"
    with httpx2.Client(timeout=TIMEOUT, trust_env=False) as http:
        response = http.post(f"{outlay.url}/mcp", json=listing, headers=headers)
        assert response.status_code == status
        assert response.headers["www-authenticate"].startswith("Bearer ")
        assert f'resource_metadata="{metadata}"' in response.headers["www-authenticate"]
        assert http.get(metadata).json()["resource"] == f"{outlay.url}/mcp"
