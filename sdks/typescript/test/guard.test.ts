import assert from "node:assert/strict";
import { mock, test } from "node:test";
import { AgentClient, ExecutorClient, guard, NoMoneyMoved, UnavailableError } from "@outlay/sdk";
import { all, left, nextCard, node, script, server, spendOf } from "./fixture.js";
import { startProxy } from "./proxy.js";

const noMoneyMoved = () => {
  throw new NoMoneyMoved("Out of stock. ".repeat(500));
};

/** Stands for an insert under a unique index. */
function sharedClaim() {
  const claimed = new Set<string>();
  return async (id: string) => claimed.size < claimed.add(id).size;
}

for (const tool of ["pay", "order"]) {
  const kind = tool === "pay" ? "self-paid" : "with an executor";

  test(`${kind}: racing and repeated calls pay once`, async () => {
    const workspace = await server.createWorkspace();
    const pay = mock.fn(() => "receipt");
    const call = () => guard(workspace, pay)(spendOf("5", tool));
    const outcomes = [...(await Promise.all(Array.from({ length: 8 }, call))), await call()];
    const statuses = outcomes.map(({ status }) => status).sort();
    assert.deepEqual(statuses, ["paid", ...Array(8).fill("replayed")]);
    assert.equal(pay.mock.callCount(), 1);
    await assert.rejects(guard(workspace, pay)(spendOf("6", tool)), {
      reason: "IDEMPOTENCY_CONFLICT",
    });
  });

  test(`${kind}: a card that is approved and resumed pays once`, async () => {
    const workspace = await server.createWorkspace();
    const pay = mock.fn();
    const call = async () => (await guard(workspace, pay)(spendOf("30", tool))).status;
    assert.deepEqual([await call(), await call()], ["pending", "pending"]);
    assert.equal(pay.mock.callCount(), 0);
    await workspace.owner.approve(await nextCard(workspace.owner));
    assert.deepEqual((await Promise.all([call(), call()])).sort(), ["paid", "replayed"]);
    assert.equal(pay.mock.callCount(), 1);
  });

  test(`${kind}: a waiting call pays after approval, and not after a decline`, async () => {
    const { agent, executor, owner } = await server.createWorkspace();
    const pay = mock.fn();
    const buy = guard({ agent, executor }, pay);
    assert.equal((await buy(spendOf("30", tool), { wait: 300 })).status, "pending");
    const approved = buy(spendOf("30", tool), { wait: true });
    await owner.approve(await nextCard(owner));
    assert.equal((await approved).status, "paid");
    const declined = buy(spendOf("31", tool, "second"), { wait: true });
    await owner.decline((await nextCard(owner)).id);
    assert.equal((await declined).status, "denied");
    assert.equal((await buy(spendOf("500", tool, "third"))).status, "denied");
    assert.equal(pay.mock.callCount(), 1);
  });

  test(`${kind}: any other exception leaves the spend counted, and is not run again`, async () => {
    const workspace = await server.createWorkspace({ selfSettle: true });
    const pay = mock.fn(() => Promise.reject(new RangeError("The rail timed out.")));
    const buy = guard(workspace, pay);
    await assert.rejects(buy(spendOf("5", tool)), RangeError);
    const { status, spend } = await buy(spendOf("5", tool));
    assert.deepEqual(
      [status, spend.state],
      ["replayed", spend.selfPaid ? "AUTHORIZED" : "REDEEMED"],
    );
    assert.equal(await left(workspace.owner), "95.00");
    assert.equal(pay.mock.callCount(), 1);
  });

  test(`${kind}: NoMoneyMoved releases the hold, and a lower cost the rest`, async () => {
    const workspace = await server.createWorkspace({ selfSettle: true });
    const { status, spend } = await guard(workspace, noMoneyMoved)(spendOf("5", tool));
    assert.deepEqual([status, spend.state], ["failed", "FAILED"]);
    const cheap = guard(workspace, (_, payment) => payment.report({ amount: "1.25" }));
    assert.equal((await cheap(spendOf("5", tool, "cheap"))).spend.state, "SETTLED");
    assert.equal(await left(workspace.owner), "98.75");
  });
}

test("without the self-settle grant, NoMoneyMoved leaves a self-paid spend counted", async () => {
  const workspace = await server.createWorkspace();
  const outcome = await guard(workspace, noMoneyMoved)(spendOf("5"));
  assert.ok(outcome.status === "failed");
  assert.match(String(outcome.reportError), /self-settle/);
  assert.equal(await left(workspace.owner), "95.00");
});

test("another process's self-paid card is paid only under a shared claim", async () => {
  const workspace = await server.createWorkspace();
  const { agent, owner } = workspace;
  const request = spendOf("30");
  const first = `const buy = sdk.guard({ agent: new sdk.AgentClient() }, () => {});
    console.log((await buy(${JSON.stringify(request)})).status);`;
  assert.equal(await node(script(first), workspace), "pending");
  const pay = mock.fn();
  assert.equal((await guard({ agent }, pay)(request)).status, "pending");
  await owner.approve(await nextCard(owner));
  assert.equal((await guard({ agent }, pay)(request)).status, "replayed");
  const buy = guard({ agent, claim: sharedClaim() }, pay);
  assert.deepEqual(
    [(await buy(request)).status, (await buy(request)).status],
    ["paid", "replayed"],
  );
  assert.equal(pay.mock.callCount(), 1);
});

test("a self-paid spend whose first answer was lost is not paid", async (t) => {
  const proxy = await startProxy(t);
  const { credentials } = await server.createWorkspace();
  const agent = new AgentClient({ url: proxy.url, credential: credentials.agent });
  proxy.faults.RequestSpend = ["lose-reply"];
  const pay = mock.fn();
  assert.equal((await guard({ agent }, pay)(spendOf("5"))).status, "replayed");
  assert.equal(pay.mock.callCount(), 0);
});

test("the function gets the stored action, against a fresh preview", async () => {
  const { agent, executor } = await server.createWorkspace();
  let recipients = 38;
  const buy = guard({ agent, executor, preview: () => ({ recipients }) }, (spend) => [
    spend.payee,
    spend.destination,
    spend.arguments,
  ]);
  const action = { payee: "EXAMPLE-SHOP", arguments: ["a"], preview: { recipients: 37 } };
  const request = { ...spendOf("5", "order"), ...action };
  await assert.rejects(buy(request), { reason: "PREVIEW_CHANGED" });
  recipients = 37;
  const outcome = await buy(request);
  assert.ok(outcome.status === "paid");
  assert.deepEqual(outcome.value, ["example-shop", "acct_example", ["a"]]);
});

test("the function does not run for another's tool, a dry run, or with no server", async (t) => {
  const proxy = await startProxy(t);
  const { credentials } = await server.createWorkspace();
  const pay = mock.fn();
  const agent = new AgentClient({ url: proxy.url, credential: credentials.agent, retries: 1 });
  const buy = guard({ agent, claim: sharedClaim() }, pay);
  assert.equal((await buy(spendOf("5", "order"))).status, "delegated");
  // @ts-expect-error
  await assert.rejects(buy({ ...spendOf("5", "pay", "dry"), dryRun: true }), /dry run/);
  proxy.close();
  await assert.rejects(buy(spendOf("5", "pay", "down")), UnavailableError);
  assert.equal(pay.mock.callCount(), 0);
});

test("a payment is settled even if its caller has left", async () => {
  const caller = new AbortController();
  const buy = guard(await server.createWorkspace(), () => caller.abort());
  const { spend } = await buy(spendOf("5", "order"), { signal: caller.signal });
  assert.equal(spend.state, "SETTLED");
});

test("if settling fails, the value is kept and the spend waits to be reconciled", async (t) => {
  const proxy = await startProxy(t);
  const { agent, owner, credentials } = await server.createWorkspace();
  const executor = new ExecutorClient({ url: proxy.url, credential: credentials.executor });
  const outcome = await guard({ agent, executor }, () => {
    proxy.close();
    return "receipt";
  })(spendOf("5", "order"));
  assert.ok(outcome.status === "paid" && outcome.reportError instanceof UnavailableError);
  assert.equal(outcome.value, "receipt");
  const [unknown] = await all(owner.spends({ state: "REDEEMED" }));
  assert.equal((await owner.reconcile(unknown.id, { paid: true })).state, "SETTLED");
});
