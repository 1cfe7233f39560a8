import { fromJson, type JsonObject } from "@bufbuild/protobuf";
import { Webhook } from "standardwebhooks";
import * as proto from "./gen/index.js";
import { type Spend, toSpend } from "./spend.js";

export { WebhookVerificationError } from "standardwebhooks";

export interface WebhookEvent {
  /** The same in every attempt to deliver this event, so it finds repeats. */
  id: string;
  /** Such as "spend.pending". */
  type: string;
  timestamp: Date;
  data: {
    workspaceId: string;
    /** The ledger entry that raised it, if one did. */
    sequence: bigint | undefined;
    /** The spend as that entry has it. A client's `get` gives the rest. */
    spend: Omit<Spend, "card" | "arguments" | "preview" | "memo" | "note"> | undefined;
    /** Where a person decides a pending spend. */
    cardUrl?: string;
    /** A signed checkpoint of the ledger, as text. */
    checkpoint?: string;
    [other: string]: unknown;
  };
}

interface Payload {
  type: string;
  timestamp: string;
  data: { workspaceId: string; sequence?: string; spend?: JsonObject; checkpoint?: string };
}

/** A newer server may send more. */
const LENIENT = { ignoreUnknownFields: true };

/** Checks the signature and age of a delivery's raw body, or throws WebhookVerificationError. */
export function verifyWebhook(
  secret: string,
  body: string | Uint8Array,
  headers: Headers | { [name: string]: string | string[] | undefined },
): WebhookEvent {
  const pairs = typeof headers.entries === "function" ? headers.entries() : Object.entries(headers);
  const named = Object.fromEntries(
    Array.from(pairs, ([name, value]) => [name.toLowerCase(), [value].flat().join(" ")]),
  );
  const { type, timestamp, data } = new Webhook(secret).verify(body, named) as Payload;
  return {
    id: named["webhook-id"] as string,
    type,
    timestamp: new Date(timestamp),
    data: {
      ...data,
      sequence: data.sequence === undefined ? undefined : BigInt(data.sequence),
      spend: data.spend && toSpend(fromJson(proto.SpendSchema, data.spend, LENIENT)),
    },
  };
}
