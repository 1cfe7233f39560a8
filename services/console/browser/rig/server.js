// A real `outlay up`, and workspaces in it that are set up through its API.

import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { createServer } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const BINARY = process.env.OUTLAY_BINARY ?? "outlay";
export const OWNER = "owner@example.com";
export const LISTED = "DE89370400440532013000";
export const UNLISTED = "DE62370400440532013001";

export const POLICY = `caps:
  - { scope: agent, per: day, limit: 2000.00 USD }
review:
  - { above: 100.00 USD }
`;

/** The caller's own Outlay settings must not reach a test's processes. */
export function environment(settings) {
  const kept = Object.entries(process.env).filter(([name]) => !name.startsWith("OUTLAY_"));
  return { ...Object.fromEntries(kept), BROWSER: "true", ...settings };
}

/** The first line of a child's stream that matches. */
export async function lineOf(stream, pattern) {
  for await (const line of createInterface({ input: stream })) {
    const found = pattern.exec(line);
    if (found) return found[0];
  }
  throw new Error(`The process ended before it printed ${pattern}.`);
}

/** Serves `handler` on a free loopback port. */
export async function listen(handler) {
  const http = createServer(handler).listen(0, "127.0.0.1");
  await once(http, "listening");
  const { port } = http.address();
  const close = () => new Promise((resolve) => http.close(resolve).closeAllConnections());
  return { port, url: `http://127.0.0.1:${port}`, close };
}

export async function startServer({ port = 0, flags = [], settings } = {}) {
  const data = await mkdtemp(join(tmpdir(), "outlay-console-"));
  const up = [
    "up",
    "--json",
    "--data",
    data,
    "--listen",
    `127.0.0.1:${port}`,
    "--allow-egress",
    "127.0.0.1/32",
    ...flags,
  ];
  const child = spawn(BINARY, up, {
    env: environment(settings),
    stdio: ["ignore", "pipe", "inherit"],
  });
  process.once("exit", () => child.kill());
  await once(child, "spawn");
  const exited = once(child, "exit");
  const ready = JSON.parse(await lineOf(child.stdout, /^\{.*/));
  const bound = new URL(ready.url).port;
  const url = `http://127.0.0.1:${bound}`;

  const as =
    (credential) =>
    async (method, request = {}) => {
      const response = await fetch(`${url}/outlay.v1.${method}`, {
        method: "POST",
        headers: { "content-type": "application/json", authorization: `Bearer ${credential}` },
        body: JSON.stringify(request),
      });
      const body = await response.json();
      if (!response.ok) throw new Error(`${method}: ${body.reason}: ${body.message}`);
      return body;
    };
  async function stop() {
    child.kill();
    await exited;
    await rm(data, { recursive: true });
  }
  return { url, origin: `http://localhost:${bound}`, as, operator: as(ready.operatorKey), stop };
}

/** A workspace with only its owner. */
export async function emptyWorkspace(server, name = "Example Inc") {
  const { id, invite } = await server.operator("WorkspaceService/CreateWorkspace", {
    name,
    owner: OWNER,
  });
  const join = async (credential) =>
    server.as((await server.as(credential)("SessionService/Login")).token);
  const owner = await join(invite);
  const inviteOf = async (email, role) =>
    (await owner("WorkspaceService/AddMember", { email, role })).invite;
  return {
    id,
    server,
    owner,
    invite: inviteOf,
    member: async (email, role) => join(await inviteOf(email, role)),
    spend: (spend) => owner("SpendService/GetSpend", { id: spend.id }),
    async agent(agent, tools = ["pay"]) {
      const { key } = await owner("AgentService/CreateAgent", { name: agent, tools });
      return (value, fields) =>
        server.as(key)("SpendService/RequestSpend", {
          idempotencyKey: randomUUID(),
          tool: tools[0],
          payee: "Print Shop",
          amount: { value, currency: "USD" },
          ...fields,
        });
    },
  };
}

/** A workspace with a payee, a policy and the agent wren, for whom `ask` asks. */
export async function workspace(server, source = POLICY, name = undefined) {
  const made = await emptyWorkspace(server, name);
  await made.owner("PayeeService/AddPayee", { name: "Print Shop", destinations: [LISTED] });
  const ask = await made.agent("wren");
  await made.owner("PolicyService/ApplyPolicy", { source });
  return { ...made, ask };
}
