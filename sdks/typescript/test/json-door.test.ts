import assert from "node:assert/strict";
import { test } from "node:test";
import { Code, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { Spend_State, SpendService } from "@outlay/sdk/proto";
import { server } from "./fixture.js";

for (const httpVersion of ["1.1", "2"] as const) {
  test(`Connect's JSON over HTTP/${httpVersion} gets answers and refusals`, async () => {
    const { credentials } = await server.createWorkspace();
    const options = { baseUrl: server.url, httpVersion, useBinaryFormat: false };
    const client = createClient(SpendService, createConnectTransport(options));
    const request = (value: string, key = credentials.agent) =>
      client.requestSpend(
        {
          idempotencyKey: "a",
          tool: "pay",
          payee: "example-shop",
          amount: { value, currency: "USD" },
        },
        { headers: { authorization: `Bearer ${key}` } },
      );
    const spend = await request("4.50");
    assert.deepEqual([spend.state, spend.amount?.value], [Spend_State.AUTHORIZED, "4.50"]);
    await assert.rejects(request("4.51"), { code: Code.AlreadyExists, rawMessage: /key/ });
    await assert.rejects(request("-1"), { code: Code.InvalidArgument, rawMessage: /amount/ });
    await assert.rejects(request("4.50", "wrong"), { code: Code.Unauthenticated });
  });
}
