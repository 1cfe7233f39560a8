import assert from "node:assert/strict";
import { test } from "node:test";
import { RefusedError } from "@outlay/sdk";
import { all, left, nextCard, server, spendOf } from "./fixture.js";

test("money comes back digit for digit", async () => {
  const sums = [
    { value: "4300", currency: "JPY" },
    { value: "1.275", currency: "KWD" },
    { value: "400000000000.000003", currency: "USD" },
  ];
  const caps = sums.map((sum) => `{scope: agent, per: day, limit: ${sum.value} ${sum.currency}}`);
  const { agent, executor } = await server.createWorkspace({ policy: `caps: [${caps}]` });
  for (const amount of sums) {
    const spend = await agent.request({ ...spendOf("", "order", amount.currency), amount });
    assert.deepEqual(spend.amount, amount);
    assert.deepEqual(
      (await executor.settle(await executor.redeem(spend.id))).settledAmount,
      amount,
    );
  }
});

test("a number or a misspelt field is refused before anything is sent", async () => {
  const { agent, executor, owner } = await server.createWorkspace();
  const attempt = await executor.redeem((await agent.request(spendOf("5", "order"))).id);
  const other = spendOf("1", "pay", "other");
  const mistakes = [
    // @ts-expect-error
    () => agent.request({ ...other, amount: { value: 4.5, currency: "USD" } }),
    // @ts-expect-error
    () => agent.request({ ...other, amount: 4.5 }),
    // @ts-expect-error
    () => agent.request({ ...other, quantities: [{ value: 3, name: "pieces" }] }),
    () => agent.request({ ...other, arguments: { count: Number.NaN } }),
    // @ts-expect-error
    () => executor.settle(attempt, { amount: 4.5 }),
    // @ts-expect-error
    () => executor.settle(attempt, 4.5),
    // @ts-expect-error
    () => executor.settle(attempt, { value: "4.50" }),
    // @ts-expect-error
    () => owner.api.plan.creditBalance({ credit: { amount: { value: 1, currency: "USD" } } }),
    // @ts-expect-error
    () => all(owner.spends({ state: "pending" })),
  ];
  for (const mistake of mistakes) await assert.rejects(mistake, TypeError);
  const states = (await all(owner.spends())).map(({ state }) => state);
  assert.deepEqual(states, ["REDEEMED"]);
});

test("a denial is an answer, with the room left and the reset time", async () => {
  const { agent } = await server.createWorkspace();
  await agent.request(spendOf("15.25"));
  const { state, reason, cap } = await agent.request(spendOf("90", "pay", "big"));
  assert.deepEqual([state, reason, cap?.left, cap?.unit], ["DENIED", "OVER_CAP", "84.75", "USD"]);
  assert.ok(cap?.resetTime && cap.resetTime > new Date());
});

test("a refused click has the reason, the room left and the reset time", async () => {
  const { agent, owner } = await server.createWorkspace();
  await agent.request(spendOf("90"));
  await agent.request(spendOf("15", "pay", "meanwhile"));
  const error = await owner.approve(await nextCard(owner)).catch((thrown) => thrown);
  assert.ok(error instanceof RefusedError);
  assert.deepEqual([error.reason, error.cap?.left], ["OVER_CAP", "85.00"]);
  assert.ok(error.cap?.resetTime && error.cap.resetTime > new Date());
});

test("a dry run records nothing", async () => {
  const { agent, owner } = await server.createWorkspace();
  assert.equal((await agent.dryRun(spendOf("5"))).state, "AUTHORIZED");
  assert.deepEqual(await all(owner.spends()), []);
});

test("each request of a batch gets its own spend or error", async () => {
  const { agent } = await server.createWorkspace();
  const answers = await agent.requestMany([
    spendOf("5", "pay", "a"),
    spendOf("-5", "pay", "b"),
    spendOf("500", "pay", "c"),
  ]);
  assert.deepEqual(
    answers.map((answer) => [answer instanceof RefusedError, answer.reason]),
    [
      [false, "WITHIN_POLICY"],
      [true, "INVALID_INPUT"],
      [false, "OVER_CAP"],
    ],
  );
});

test("an agent reads its own caps and payees, and cancels", async () => {
  const { agent } = await server.createWorkspace();
  const { id } = await agent.request(spendOf("5", "order"));
  assert.equal((await all(agent.usage()))[0].left, "95.00");
  assert.equal((await all(agent.payees()))[0].name, "example-shop");
  assert.equal((await agent.cancel(id)).state, "CANCELLED");
});

test("an executor finds, pays and refunds a spend", async () => {
  const { agent, executor, owner } = await server.createWorkspace();
  const { id } = await agent.request({ ...spendOf("5", "order"), arguments: { sku: "A4" } });
  assert.equal((await all(executor.payable()))[0].id, id);
  const paid = await executor.pay(id, (spend, payment) => {
    payment.report({ amount: "4.00" });
    return spend.arguments;
  });
  assert.deepEqual(paid.status === "paid" && paid.value, { sku: "A4" });
  assert.equal(await left(owner), "96.00");
  const refunded = await executor.refund(id, { amount: "1.50", idempotencyKey: "return" });
  assert.equal(refunded.refundedAmount?.value, "1.50");
  assert.deepEqual(await all(executor.payable()), []);
});

test("a wait ends at its deadline, at its signal, or with the decision", async () => {
  const { agent, owner } = await server.createWorkspace();
  const { id } = await agent.request(spendOf("30"));
  assert.equal((await agent.wait(id, { timeoutMs: 500 })).state, "PENDING");
  await assert.rejects(agent.wait(id, { signal: AbortSignal.timeout(50) }), {
    name: "TimeoutError",
  });
  const [{ state, note }] = await Promise.all([agent.wait(id), owner.decline(id, "Too much")]);
  assert.deepEqual([state, note], ["DECLINED", "Too much"]);
});

test("a pending spend has its card however it is read, as its type says", async () => {
  const { agent, owner } = await server.createWorkspace();
  const asked = await agent.request(spendOf("30"));
  const [batched] = await agent.requestMany([spendOf("31", "pay", "batched")]);
  assert.ok(!(batched instanceof Error));
  const readings = {
    asked,
    batched,
    got: await agent.get(asked.id),
    listed: await nextCard(owner),
    watched: await agent.wait(asked.id, { timeoutMs: 500 }),
  };
  const lacking = Object.entries(readings).filter(([, spend]) => !spend.card?.url);
  assert.deepEqual(
    lacking.map(([name]) => name),
    [],
  );
});
