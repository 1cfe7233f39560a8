import assert from "node:assert/strict";
import { test } from "node:test";
import { guard } from "@outlay/sdk";
import { generateText, type ModelMessage, stepCountIs } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";
import { paidTool, resume } from "../recipes/vercel-ai.js";
import { all, nextCard, server, spendOf } from "./fixture.js";

const usage = {
  inputTokens: { total: 1, noCache: 1, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 1, text: 1, reasoning: 0 },
};

/** Calls the tool, and then says what the tool answered. */
function shopper(price: string) {
  const input = JSON.stringify({ price });
  return new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => {
      const last = prompt.at(-1);
      const answered = last?.role === "tool";
      return {
        content: answered
          ? [{ type: "text", text: JSON.stringify(last.content) }]
          : [{ type: "tool-call", toolCallId: "call_1", toolName: "buy", input }],
        finishReason: { unified: answered ? "stop" : "tool-calls", raw: undefined },
        usage,
        warnings: [],
      };
    },
  });
}

async function startRun(tool: string, price: string) {
  const workspace = await server.createWorkspace();
  const payments: string[] = [];
  const buy = paidTool({
    description: "Buys flyers",
    inputSchema: z.object({ price: z.string() }),
    runId: "run_1",
    spendFor: (input) => spendOf(input.price, tool),
    guarded: guard(workspace, (spend) => payments.push(spend.amount.value)),
  });
  const prompt: ModelMessage = { role: "user", content: "Buy flyers." };
  const run = (...messages: ModelMessage[]) =>
    generateText({ model: shopper(price), tools: { buy }, stopWhen: stepCountIs(3), messages });
  const first = await run(prompt);
  const resumed = async () =>
    (await run(prompt, ...first.response.messages, resume(first.content, ["buy"]))).text;
  return { owner: workspace.owner, payments, first, resumed };
}

for (const tool of ["pay", "order"]) {
  test(`${tool}: a pending spend pauses the run, and resuming twice pays once`, async () => {
    const { owner, payments, first, resumed } = await startRun(tool, "30.00");
    assert.ok(first.content.some(({ type }) => type === "tool-approval-request"));
    assert.deepEqual(payments, []);
    await owner.approve(await nextCard(owner));
    assert.match(await resumed(), /"status":"paid"/);
    assert.match(await resumed(), /"status":"replayed"/);
    assert.deepEqual(payments, ["30.00"]);
    assert.equal((await all(owner.spends())).length, 1);
  });

  test(`${tool}: a spend within policy does not pause`, async () => {
    const { payments, first } = await startRun(tool, "5.00");
    assert.match(first.text, /"status":"paid"/);
    assert.deepEqual(payments, ["5.00"]);
  });
}

test("resuming is no approval, and the model hears of a decline", async () => {
  const { owner, payments, resumed } = await startRun("pay", "30.00");
  const early = resumed();
  await owner.decline((await nextCard(owner)).id, "We have plenty");
  assert.match(await early, /"status":"denied".*We have plenty/);
  assert.deepEqual(payments, []);
});

test("the model hears of a denial, with the room left", async () => {
  const { payments, first } = await startRun("pay", "500.00");
  assert.match(first.text, /"status":"denied".*100\.00/);
  assert.deepEqual(payments, []);
});

test("the model hears of its own malformed amount", async () => {
  const { payments, first } = await startRun("pay", "five");
  assert.match(first.text, /error.*amount/);
  assert.deepEqual(payments, []);
});
