import { setTimeout as sleep } from "node:timers/promises";
import type { DescMethod } from "@bufbuild/protobuf";
import type { OutlayError } from "./errors.js";

const FIRST_PAUSE_MS = 100;
const PAUSE_MS_MAX = 2_000;

/** Reads and upserts are known by their verbs, so that a new RPC needs no entry here. */
const REPEATABLE_NAME = /^(Get|List|Prove|Upsert)[A-Z]|^(MintToken|ReportApprovals)$/;

interface Keyed {
  idempotencyKey?: string;
  attemptId?: string;
  dryRun?: boolean;
  charge?: Keyed;
  credit?: Keyed;
  requests?: Keyed[];
}

/** Whether sending this twice does no more than sending it once. */
export function isRepeatable(method: DescMethod, request: object): boolean {
  return REPEATABLE_NAME.test(method.name) || isKeyed(request);
}

function isKeyed(request: Keyed): boolean {
  const inner = request.charge ?? request.credit;
  if (inner) return isKeyed(inner);
  if (request.requests) return request.requests.every(isKeyed);
  return Boolean(request.idempotencyKey || request.attemptId || request.dryRun);
}

/** Doubles with each failure, with jitter, and is never less than the server asked for. */
export function pauseMs(failures: number, error?: OutlayError): number {
  const ceiling = Math.min(FIRST_PAUSE_MS * 2 ** failures, PAUSE_MS_MAX);
  return Math.max(error?.retryAfterMs ?? 0, (ceiling * (1 + Math.random())) / 2);
}

export async function pause(ms: number, signal: AbortSignal | undefined): Promise<void> {
  // Node wraps the signal's reason in an error of its own.
  await sleep(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
