import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { AdminClient, AgentClient, type ClientOptions, ExecutorClient } from "@outlay/sdk";
import { all, left, nextCard, node, script, server, spendOf, until } from "./fixture.js";
import { type Fault, startProxy } from "./proxy.js";

async function behindProxy(t: TestContext, options: ClientOptions = {}) {
  const proxy = await startProxy(t);
  const direct = await server.createWorkspace();
  const as = (credential: string) => ({ ...options, url: proxy.url, credential });
  return {
    proxy,
    direct,
    agent: new AgentClient(as(direct.credentials.agent)),
    executor: new ExecutorClient(as(direct.credentials.executor)),
    owner: new AdminClient(as(direct.credentials.owner)),
  };
}

/** A google.rpc.Status with ErrorInfo and RetryInfo, as a loaded server sends. */
function busy(retryMs: number): Fault {
  const field = (number: number, ...parts: (string | Uint8Array)[]) => {
    const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
    return new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(bytes).finish();
  };
  const detail = (type: string, ...fields: Uint8Array[]) =>
    field(3, field(1, `type.googleapis.com/google.rpc.${type}`), field(2, ...fields));
  const nanos = new BinaryWriter().tag(2, WireType.Varint).int32(retryMs * 1e6);
  const status = Buffer.concat([
    Buffer.from([8, 14]),
    detail("ErrorInfo", field(1, "BUSY"), field(2, "outlay")),
    detail("RetryInfo", field(1, nanos.finish())),
  ]);
  return { "grpc-status": "14", "grpc-status-details-bin": status.toString("base64") };
}

test("lost replies are retried with the same key and attempt id", async (t) => {
  const { proxy, agent, executor, owner } = await behindProxy(t);
  const methods = ["RequestSpend", "RedeemSpend", "SettleSpend"];
  for (const method of methods) proxy.faults[method] = ["lose-reply"];
  const { id } = await agent.request(spendOf("5", "order"));
  assert.equal((await executor.settle(await executor.redeem(id))).state, "SETTLED");
  for (const method of methods) {
    const [first, ...rest] = proxy.callsOf(method).map(({ body }) => body);
    assert.deepEqual(rest, [first]);
  }
  assert.equal(await left(owner), "95.00");
});

test("a refusal, and a call that is not safe to repeat, are sent once", async (t) => {
  const { proxy, agent, owner } = await behindProxy(t);
  await assert.rejects(agent.request(spendOf("-1")), { reason: "INVALID_INPUT" });
  assert.equal(proxy.callsOf("RequestSpend").length, 1);
  proxy.faults.RotateAgentKey = ["lose-reply"];
  const rotation = owner.api.agent.rotateAgentKey({ name: "agent" });
  await assert.rejects(rotation, { name: "UnavailableError", reason: "UNAVAILABLE" });
  assert.equal(proxy.callsOf("RotateAgentKey").length, 1);
});

test("a busy server is given the time that it asks for, a bounded number of times", async (t) => {
  const { proxy, agent } = await behindProxy(t, { retries: 1 });
  proxy.faults.RequestSpend = [busy(400), busy(400)];
  await assert.rejects(agent.request(spendOf("5")), { reason: "BUSY", retryAfterMs: 400 });
  const [first, second] = proxy.callsOf("RequestSpend");
  assert.ok(second.time - first.time >= 395);
});

test("a deadline or a signal ends a call that hangs", async (t) => {
  const { proxy, agent } = await behindProxy(t);
  proxy.faults.RequestSpend = ["hang", "hang"];
  await assert.rejects(agent.request(spendOf("5"), { timeoutMs: 500 }), {
    name: "UnavailableError",
    message: /deadline/,
  });
  const caller = new AbortController();
  const call = agent.request(spendOf("5"), { signal: caller.signal });
  await until(() => proxy.callsOf("RequestSpend").length === 2);
  caller.abort(new RangeError("mine"));
  await assert.rejects(call, RangeError);
});

test("a wait outlives a broken connection", async (t) => {
  const { proxy, agent, direct } = await behindProxy(t);
  const waiting = agent.wait((await agent.request(spendOf("30"))).id);
  await until(() => proxy.callsOf("WatchSpend").length === 1);
  proxy.cut();
  await until(() => proxy.callsOf("WatchSpend").length === 2);
  await direct.owner.approve(await nextCard(direct.owner));
  assert.equal((await waiting).reason, "APPROVED");
});

test("following the ledger has no gap or repeat across a broken connection", async (t) => {
  const { proxy, owner, direct } = await behindProxy(t);
  const before = (await all(direct.owner.entries())).length;
  const seen = [];
  for await (const record of owner.followEntries()) {
    seen.push(record);
    if (seen.length > before) break;
    if (seen.length < before) continue;
    proxy.cut();
    await direct.agent.request(spendOf("5"));
  }
  assert.deepEqual(seen, await all(direct.owner.entries()));
  assert.equal(proxy.callsOf("WatchEntries").length, 2);
});

test("trace context comes from the call, or else the client", async (t) => {
  const [ambient, own] = ["1", "2"].map((n) => `00-${n.repeat(32)}-${n.repeat(16)}-01`);
  const traceContext = () => ({ traceparent: ambient, tracestate: "a=b" });
  const { proxy, agent } = await behindProxy(t, { traceContext });
  await agent.request(spendOf("5"));
  await agent.request(spendOf("5"), { traceparent: own });
  const sent = proxy
    .callsOf("RequestSpend")
    .map((c) => [c.headers.traceparent, c.headers.tracestate]);
  assert.deepEqual(sent, [
    [ambient, "a=b"],
    [own, undefined],
  ]);
});

test("TLS trusts a CA from the option or the variable, and no unknown one", async (t) => {
  const folder = mkdtempSync(join(tmpdir(), "outlay-tls-"));
  t.after(() => rmSync(folder, { recursive: true }));
  const command =
    "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem " +
    "-days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1";
  execFileSync("openssl", command.split(" "), { cwd: folder, stdio: "pipe" });
  const [key, cert] = ["key.pem", "cert.pem"].map((name) => readFileSync(join(folder, name)));
  const { url } = await startProxy(t, { key, cert });
  const workspace = await server.createWorkspace();
  const credential = workspace.credentials.agent;

  const stranger = new AgentClient({ url, credential, retries: 0 });
  await assert.rejects(stranger.request(spendOf("5")), /self-signed/);
  const spend = await new AgentClient({ url, credential, ca: cert }).request(spendOf("5"));
  assert.deepEqual([spend.state, spend.replayed], ["AUTHORIZED", false]);
  const code = script(`console.log((await new sdk.AgentClient().get("${spend.id}")).state)`);
  const variables = { OUTLAY_URL: url, OUTLAY_CA_FILE: join(folder, "cert.pem") };
  assert.equal(await node(code, workspace, variables), "AUTHORIZED");
});
