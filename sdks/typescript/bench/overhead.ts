// Times one call at a time through the SDK and through Connect's bare stub, in alternation.
import { cpus, loadavg } from "node:os";
import { createClient } from "@connectrpc/connect";
import { SpendService } from "@outlay/sdk/proto";
import { startOutlay } from "@outlay/sdk/testing";

const WARM_UP = 500;
const CALLS = 2_000;

const server = await startOutlay();
const policy = "caps: [{ scope: agent, per: day, limit: 1000000.00 USD }]";
const { agent, credentials } = await server.createWorkspace({ policy });
const stub = createClient(SpendService, agent.connection.transport);
const bare = { headers: { authorization: `Bearer ${credentials.agent}` } };

let keys = 0;
const request = () => ({
  idempotencyKey: `key-${keys++}`,
  tool: "pay",
  payee: "example-shop",
  amount: { value: "0.01", currency: "USD" },
});
const { id } = await agent.request(request());

console.log(`Node ${process.version}, ${cpus().length} × ${cpus()[0].model}`);
await compare(
  "request",
  () => stub.requestSpend({ ...request(), arguments: JSON.stringify({ sku: "A4" }) }, bare),
  () => agent.request({ ...request(), arguments: { sku: "A4" } }),
);
await compare(
  "get",
  () => stub.getSpend({ id }, bare),
  () => agent.get(id),
);
await compare(
  "get, with a new client each time",
  () => stub.getSpend({ id }, bare),
  () => agent.withCredential(credentials.agent).get(id),
);
console.log(`Load average ${loadavg()[0]}`);
await server.stop();

async function compare(name: string, ...sides: (() => Promise<unknown>)[]) {
  const times: number[][] = [[], []];
  for (let round = 0; round < WARM_UP + CALLS; round++) {
    for (const side of round % 2 ? [0, 1] : [1, 0]) {
      const start = performance.now();
      await sides[side]();
      if (round >= WARM_UP) times[side].push((performance.now() - start) * 1000);
    }
  }
  const [stubUs, sdkUs] = times.map((list) => Math.round(list.sort((a, b) => a - b)[CALLS / 2]));
  console.log(`${name}: stub ${stubUs} µs, SDK ${sdkUs} µs, ${(sdkUs / stubUs).toFixed(2)}×`);
}
