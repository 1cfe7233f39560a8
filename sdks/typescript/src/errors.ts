import { durationMs } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { ErrorInfoSchema, RetryInfoSchema } from "./gen/google/rpc/error_details_pb.js";
import { UsageSchema } from "./gen/index.js";
import { type Reason, toUsage, type Usage } from "./spend.js";

/** A call that gave no answer. A denial is an answer, and is never thrown. */
export class OutlayError extends Error {
  override readonly name: string = "OutlayError";
  /** The stable cause. */
  readonly reason: Reason;
  /** The cap in the way, with the room left and the reset time. */
  readonly cap: Usage | undefined;
  /** How long the server asked the caller to wait. */
  readonly retryAfterMs: number | undefined;

  constructor(reason: Reason, message: string, details: Details = {}) {
    super(message, { cause: details.cause });
    this.reason = reason;
    this.cap = details.cap;
    this.retryAfterMs = details.retryAfterMs;
  }
}

/** Outlay refused the call, and did nothing. */
export class RefusedError extends OutlayError {
  override readonly name = "RefusedError";
}

/** Outlay was busy, late or out of reach. The call may have been committed: keep its key. */
export class UnavailableError extends OutlayError {
  override readonly name = "UnavailableError";
}

interface Details {
  cap?: Usage;
  retryAfterMs?: number;
  cause?: unknown;
}

const PASSING: readonly Reason[] = ["BUSY", "UNAVAILABLE", "PREVIEW_UNAVAILABLE"];
/** Connect reports a broken socket or stream under any of these. */
const TRANSPORT_CODES = [
  Code.Unavailable,
  Code.DeadlineExceeded,
  Code.Canceled,
  Code.Aborted,
  Code.Internal,
  Code.Unknown,
];

export function errorFor(reason: Reason, message: string, details: Details): OutlayError {
  if (PASSING.includes(reason)) return new UnavailableError(reason, message, details);
  if (reason === "INTERNAL") return new OutlayError(reason, message, details);
  return new RefusedError(reason, message, details);
}

export function fromStatus(thrown: unknown): OutlayError {
  const cause = ConnectError.from(thrown);
  const info = cause.findDetails(ErrorInfoSchema).find(({ domain }) => domain === "outlay");
  if (!info) {
    const reason = TRANSPORT_CODES.includes(cause.code) ? "UNAVAILABLE" : "INTERNAL";
    return errorFor(reason, `Outlay gave no answer: ${cause.message}`, { cause });
  }
  const [cap] = cause.findDetails(UsageSchema);
  const delay = cause.findDetails(RetryInfoSchema)[0]?.retryDelay;
  return errorFor(info.reason as Reason, cause.rawMessage, {
    cap: cap && toUsage(cap),
    retryAfterMs: delay && durationMs(delay),
    cause,
  });
}
