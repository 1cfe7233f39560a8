import type { AgentClient, SpendRequest } from "./agent.js";
import type { CallOptions } from "./channel.js";
import { claimUnpaid, rememberUnpaid } from "./claims.js";
import { RefusedError } from "./errors.js";
import { type ExecutorClient, payRedeemed } from "./executor.js";
import { type Paid, type Pay, runPayment } from "./payment.js";
import type { Spend } from "./spend.js";

export interface GuardOptions<A> {
  agent: AgentClient;
  /** Redeems and settles. Without it, a spend that is not self-paid is left to its executor. */
  executor?: ExecutorClient;
  /** Resolves the preview afresh for the redeem, if the tool has no resolver. */
  preview?: (spend: Spend<A>) => unknown;
  /**
   * Decides who pays a self-paid spend: it must return true at most once for an id, as an insert
   * under a unique index does. By default only the process that first asked may pay.
   */
  claim?: (spendId: string) => boolean | Promise<boolean>;
}

export interface GuardCallOptions extends CallOptions {
  /** Whether to wait for a person, or for how many milliseconds. */
  wait?: boolean | number;
}

/** The function ran in this call only if `status` is "paid" or "failed". */
export type Outcome<A, R> =
  | Paid<A, R>
  /** A person must decide. Call again with the same request. */
  | { status: "pending"; spend: Spend<A> & { state: "PENDING" } }
  /** This key will not be paid; `spend.state` and `spend.reason` say why. */
  | { status: "denied"; spend: Spend<A> }
  /** Another call has paid, is paying, or may have. */
  | { status: "replayed"; spend: Spend<A> }
  /** The tool has an executor, and this guard has none. */
  | { status: "delegated"; spend: Spend<A> };

export interface Guarded<A, R> {
  (request: SpendRequest<A>, options?: GuardCallOptions): Promise<Outcome<A, R>>;
  /** Only asks, and leaves the payment to a later call. For a framework's approval hook. */
  ask(request: SpendRequest<A>, options?: CallOptions): Promise<Spend<A>>;
}

/** Puts `pay` behind Outlay: it runs only for an authorized spend, and at most once for a key. */
export function guard<A = unknown, R = unknown>(
  { agent, executor, preview, claim }: GuardOptions<A>,
  pay: Pay<A, R>,
): Guarded<A, R> {
  async function ask(request: SpendRequest<A>, options?: CallOptions): Promise<Spend<A>> {
    const spend = await agent.request(request, options);
    if (spend.dryRun) throw new TypeError("A guard takes no dry run. Use `agent.dryRun`.");
    const open = spend.state === "PENDING" || spend.state === "AUTHORIZED";
    if (open && !spend.replayed && !claim) rememberUnpaid(spend.id);
    return spend;
  }

  async function run(request: SpendRequest<A>, options: GuardCallOptions = {}) {
    let spend = await ask(request, options);
    if (spend.state === "PENDING" && options.wait) {
      const timeoutMs = options.wait === true ? undefined : options.wait;
      spend = await agent.wait<A>(spend.id, { ...options, timeoutMs });
    }
    if (spend.state === "PENDING") return notRun(spend);
    options.signal?.throwIfAborted();
    const ours = claimUnpaid(spend.id);
    if (spend.state !== "AUTHORIZED") return notRun(spend);
    if (spend.selfPaid) {
      const claimed = claim ? (await claim(spend.id)) === true : ours;
      return claimed ? paySelf(spend, options) : notRun(spend);
    }
    return executor ? payThrough(executor, spend, options) : notRun(spend);
  }

  function paySelf(spend: Spend<A>, options: CallOptions): Promise<Outcome<A, R>> {
    return runPayment(spend, pay, options, {
      // It already counts in full, and most agents may not settle.
      settle: async (cost, trace) => (cost ? agent.settle(spend.id, cost, trace) : spend),
      fail: (note, trace) => agent.fail(spend.id, note, trace),
    });
  }

  async function payThrough(payer: ExecutorClient, spend: Spend<A>, options: CallOptions) {
    const redeeming = { ...options, attemptId: undefined, preview: await preview?.(spend) };
    return payer.redeem<A>(spend.id, redeeming).then(
      (attempt) => payRedeemed(payer, attempt, pay, options),
      async (error: unknown) => {
        // Another call redeemed it first, or it closed meanwhile.
        if (!(error instanceof RefusedError && error.reason === "WRONG_STATE")) throw error;
        return notRun(await payer.get<A>(spend.id, options));
      },
    );
  }

  return Object.assign(run, { ask });
}

function notRun<A>(spend: Spend<A>): Outcome<A, never> {
  switch (spend.state) {
    case "PENDING":
      return { status: "pending", spend };
    case "AUTHORIZED":
      return { status: spend.selfPaid ? "replayed" : "delegated", spend };
    case "REDEEMED":
    case "SETTLED":
      return { status: "replayed", spend };
    default:
      return { status: "denied", spend };
  }
}
