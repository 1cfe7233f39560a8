import type { CallOptions, TraceContext } from "./channel.js";
import { SettleSpendRequestSchema } from "./gen/index.js";
import { checkInput } from "./input.js";
import type { Quantity, Spend } from "./spend.js";

/** What was really paid and delivered, where that differs from what was asked for. */
export interface Cost {
  /** A decimal in the spend's currency. */
  amount?: string;
  quantities?: Quantity[];
}

/** Throw this from a paid function only when it is certain that nothing was paid. */
export class NoMoneyMoved extends Error {
  override readonly name = "NoMoneyMoved";
}

/** Pays the stored action. `spend.id` is the idempotency key to give the payment rail. */
export type Pay<A, R> = (spend: Spend<A>, payment: Payment) => R | Promise<R>;

export interface Payment {
  /** Says what the payment cost. Without it, the spend counts in full. */
  report(cost: Cost): void;
  /** The caller's signal. */
  signal: AbortSignal | undefined;
}

/** What came of running a paid function. With `reportError`, the spend is still counted in full. */
export type Paid<A, R> =
  | { status: "paid"; spend: Spend<A>; value: R; reportError?: unknown }
  | { status: "failed"; spend: Spend<A>; error: NoMoneyMoved; reportError?: unknown };

/** How an outcome reaches the ledger. */
interface Books {
  settle(cost: Cost | undefined, trace: TraceContext): Promise<Spend>;
  fail(note: string, trace: TraceContext): Promise<Spend>;
}

/** A note may have 2,000 bytes, and a character here takes at most three. */
const NOTE_CHARACTERS_MAX = 600;

/** Runs `pay` once and records its outcome. Any exception but NoMoneyMoved records nothing. */
export async function runPayment<A, R>(
  spend: Spend<A>,
  pay: Pay<A, R>,
  { signal, traceparent, tracestate }: CallOptions,
  books: Books,
): Promise<Paid<A, R>> {
  // Reports do not take the signal: money that moved is recorded even if the caller has left.
  const trace = { traceparent, tracestate };
  // A failure to report is not thrown: the caller would lose what it paid for, and might pay again.
  const record = (report: () => Promise<Spend>) =>
    report().then(
      (recorded) => ({ spend: recorded as Spend<A> }),
      (reportError: unknown) => ({ spend, reportError }),
    );
  let cost: Cost | undefined;
  let value: R;
  try {
    const report = (reported: Cost) => {
      cost = reported;
    };
    value = await pay(spend, { report, signal });
  } catch (error) {
    if (!(error instanceof NoMoneyMoved)) throw error;
    const note = error.message.slice(0, NOTE_CHARACTERS_MAX);
    return { status: "failed", error, ...(await record(() => books.fail(note, trace))) };
  }
  return { status: "paid", value, ...(await record(() => books.settle(cost, trace))) };
}

export function settlement(id: string, cost: Cost): Cost & { id: string } {
  // Before the spread, which would turn a bare number into nothing, and so settle in full.
  checkInput(SettleSpendRequestSchema, cost);
  return { ...cost, id };
}
