import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { AdminClient, AgentClient, paginate } from "@outlay/sdk";
import * as proto from "@outlay/sdk/proto";
import { startOutlay } from "@outlay/sdk/testing";
import { all, node, script, server, spendOf } from "./fixture.js";
import { startProxy } from "./proxy.js";

test("an agent never takes a person's token", async () => {
  const workspace = await server.createWorkspace();
  const variables = { OUTLAY_AGENT_KEY: undefined, OUTLAY_TOKEN: workspace.credentials.owner };
  const run = node(script("new sdk.AgentClient()"), workspace, variables);
  await assert.rejects(run, /OUTLAY_AGENT_KEY must hold a key/);
});

test("a missing tenant's token does not fall back on the variable", async () => {
  const code = script("new sdk.AgentClient().withCredential(undefined)");
  await assert.rejects(node(code, await server.createWorkspace()), /`credential` must hold a key/);
});

test("no secret shows in a logged client or error", async () => {
  const { agent, executor, owner, credentials } = await server.createWorkspace();
  const refusal = await agent.get("none").catch((error) => error);
  const malformed = await (async () => agent.withCredential(`${credentials.agent}\nx`))().catch(
    (error) => error,
  );
  assert.ok(refusal instanceof Error && malformed instanceof TypeError);
  const things = [agent, executor, owner, owner.api, refusal, malformed];
  const logged = inspect(things, { depth: null, showHidden: true }) + JSON.stringify(things);
  for (const secret of Object.values(credentials)) assert.ok(!logged.includes(secret));
});

test("a script ends by itself, even after leaving streams early", async () => {
  const workspace = await server.createWorkspace();
  const code = script(`
    const agent = new sdk.AgentClient(), admin = new sdk.AdminClient();
    const { id } = await agent.request(${JSON.stringify(spendOf("5"))});
    console.log((await agent.wait(id, { timeoutMs: 600_000 })).state);
    for await (const _ of admin.followEntries({}, { timeoutMs: 600_000 })) break;`);
  const output = await node(code, workspace, { OUTLAY_TOKEN: workspace.credentials.owner });
  assert.equal(output, "AUTHORIZED");
});

test("tenants share one connection and stay apart", async (t) => {
  const proxy = await startProxy(t);
  const [first, second] = [await server.createWorkspace(), await server.createWorkspace()];
  const one = new AgentClient({ url: proxy.url, credential: first.credentials.agent });
  const other = one.withCredential(
    await server.operator.mintToken({ workspaceId: second.id, agent: "agent" }),
  );
  const { id } = await other.request(spendOf("5"));
  await assert.rejects(one.get(id), { name: "RefusedError", reason: "NOT_FOUND" });
  assert.equal((await second.owner.get(id)).state, "AUTHORIZED");
  assert.equal(proxy.sessions.length, 1);
});

test("an operator mirrors a tenant by its own ids", async () => {
  const { operator } = server.operator.api;
  const { id: workspaceId } = await operator.upsertWorkspace({ externalId: "t1", name: "One" });
  const member = { externalId: "u1", email: "u1@example.com", role: proto.Role.OWNER };
  await operator.upsertMember({ workspaceId, ...member });
  const token = await server.operator.mintToken({ workspaceId, memberExternalId: "u1" });
  const { id } = await server.operator.withCredential(token).api.workspace.getWorkspace({});
  assert.equal(id, workspaceId);
});

test("the admin client has every RPC of the protos", () => {
  const bound = Object.values(server.operator.api).flatMap((service) => Object.keys(service));
  const declared = Object.entries(proto)
    .filter(([name]) => name.endsWith("Service"))
    .flatMap(([, service]) => Object.keys((service as { method: object }).method));
  assert.ok(declared.includes("blockAgent"));
  assert.deepEqual(bound.sort(), declared.sort());
});

test("lists fetch pages as they are read", async (t) => {
  const proxy = await startProxy(t);
  const { agent, credentials } = await server.createWorkspace();
  const owner = new AdminClient({ url: proxy.url, credential: credentials.owner });
  const ids = [];
  for (const key of "abcde") ids.push((await agent.request(spendOf("1", "pay", key))).id);
  const spends = owner.spends({ pageSize: 2 });
  const first = await spends.next();
  assert.equal(proxy.callsOf("ListSpends").length, 1);
  assert.deepEqual(
    [first.value, ...(await all(spends))].map(({ id }) => id),
    ids.reverse(),
  );
  const { listEntries } = owner.api.ledger;
  const paged = await all(paginate(listEntries, (page) => page.records, { pageSize: 3 }));
  assert.deepEqual(paged, await all(owner.entries()));
  assert.equal((await all(owner.entries({ filter: { spendId: ids[0] } }))).length, 1);
});

test("the test server names a missing binary, and is gone once stopped", async () => {
  await assert.rejects(startOutlay({ binary: "outlay-that-is-missing" }), /OUTLAY_BINARY.*ENOENT/);
  await assert.rejects(startOutlay({ args: ["--nonsense"] }), /--nonsense/);
  const own = await startOutlay();
  const { agent } = await own.createWorkspace();
  await own.stop();
  await assert.rejects(agent.request(spendOf("1")), { name: "UnavailableError" });
});
