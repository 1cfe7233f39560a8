import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import type { AdminClient, Spend, SpendRequest } from "@outlay/sdk";
import { startOutlay, type TestWorkspace } from "@outlay/sdk/testing";

// Never stopped: each test file must end by itself all the same.
export const server = await startOutlay({ args: ["--allow-egress", "127.0.0.1/32"] });

/** `pay` is self-paid and `order` has an executor. Above 20.00 USD a person must approve. */
export function spendOf(value: string, tool = "pay", idempotencyKey = "key"): SpendRequest {
  return { idempotencyKey, tool, payee: "example-shop", amount: { value, currency: "USD" } };
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

export async function until(condition: () => unknown): Promise<void> {
  for (const end = Date.now() + 20_000; !(await condition()); await sleep(10)) {
    assert.ok(Date.now() < end, `Still false: ${condition}`);
  }
}

export async function nextCard(owner: AdminClient): Promise<Spend & { state: "PENDING" }> {
  let card: Spend | undefined;
  await until(async () => {
    [card] = await all(owner.spends({ state: "PENDING" }));
    return card;
  });
  assert.ok(card?.state === "PENDING");
  return card;
}

export async function left(owner: AdminClient): Promise<string> {
  const [cap] = await all(owner.usage());
  return cap.left;
}

/** Runs Node as a user's process would be run, and fails unless it ends by itself. */
export async function node(
  args: string[],
  { credentials }: TestWorkspace,
  variables: NodeJS.ProcessEnv = {},
): Promise<string> {
  const env = {
    PATH: process.env.PATH,
    OUTLAY_BINARY: process.env.OUTLAY_BINARY,
    OUTLAY_URL: server.url,
    OUTLAY_AGENT_KEY: credentials.agent,
    ...variables,
  };
  const options = { env, cwd: new URL(".", import.meta.url), timeout: 30_000 };
  return (await promisify(execFile)(process.execPath, args, options)).stdout.trim();
}

export function script(code: string): string[] {
  return ["--input-type=module", "-e", `import * as sdk from "@outlay/sdk"; ${code}`];
}
