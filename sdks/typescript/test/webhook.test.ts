import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { test } from "node:test";
import { verifyWebhook, WebhookVerificationError } from "@outlay/sdk";
import { Webhook } from "standardwebhooks";
import { server, spendOf } from "./fixture.js";

test("a real delivery verifies, and an altered one does not", async (t) => {
  const endpoint = createServer().listen(0, "127.0.0.1");
  t.after(() => endpoint.close().closeAllConnections());
  await once(endpoint, "listening");
  const { id, agent, owner } = await server.createWorkspace();
  const url = `http://127.0.0.1:${(endpoint.address() as AddressInfo).port}/`;
  const { secret } = await owner.api.webhook.createWebhook({ url, events: ["spend.pending"] });
  const delivery = once(endpoint, "request", { signal: AbortSignal.timeout(30_000) });
  const spend = await agent.request(spendOf("30.25"));
  const [request, response] = await delivery;
  const body = await buffer(request);
  response.end();

  const { type, timestamp, data } = verifyWebhook(secret, body, request.headers);
  assert.deepEqual([type, data.workspaceId], ["spend.pending", id]);
  assert.ok(Math.abs(Date.now() - timestamp.getTime()) < 60_000);
  assert.ok(data.sequence && data.sequence > 0n);
  assert.ok(data.spend?.state === "PENDING");
  assert.deepEqual([data.spend.id, data.spend.amount], [spend.id, spend.amount]);
  assert.equal(data.cardUrl, spend.card?.url);
  const altered = body.toString().replace("30.25", "30.26");
  assert.throws(() => verifyWebhook(secret, altered, request.headers), WebhookVerificationError);
});

test("fetch's headers work, and an old or unsigned delivery is refused", () => {
  const secret = `whsec_${Buffer.alloc(32, 1).toString("base64")}`;
  const data = { workspaceId: "ws_1", checkpoint: "A note", spend: { addedLater: true } };
  const body = JSON.stringify({ type: "ledger.checkpoint", timestamp: new Date(), data });
  const signedAt = (time: Date) =>
    new Headers({
      "Webhook-Id": "msg_1",
      "Webhook-Timestamp": String(Math.floor(time.getTime() / 1000)),
      "Webhook-Signature": new Webhook(secret).sign("msg_1", time, body),
    });
  const event = verifyWebhook(secret, body, signedAt(new Date()));
  assert.deepEqual([event.id, event.data.checkpoint], ["msg_1", "A note"]);
  for (const headers of [signedAt(new Date(Date.now() - 600_000)), {}]) {
    assert.throws(() => verifyWebhook(secret, body, headers), WebhookVerificationError);
  }
});
