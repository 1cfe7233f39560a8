import { randomUUID } from "node:crypto";
import type { Api } from "./api.js";
import type { CallOptions } from "./channel.js";
import { Client, type ClientOptions, spends } from "./client.js";
import { jsonText } from "./input.js";
import { type Cost, type Paid, type Pay, runPayment, settlement } from "./payment.js";
import { type Spend, toSpend } from "./spend.js";

/** A redeemed spend and the attempt that holds it. Keep both to report after a restart. */
export interface Attempt {
  spend: { id: string };
  attemptId: string;
}

export interface RedeemOptions extends CallOptions {
  /** Random by default. Give an earlier one to repeat that attempt. */
  attemptId?: string;
  /** The preview, freshly resolved, if the spend has one and its tool has no resolver. */
  preview?: unknown;
}

/** Redeems, pays and settles. Its credential is `OUTLAY_TOKEN` by default. */
export class ExecutorClient extends Client {
  constructor(options: ClientOptions = {}) {
    super("OUTLAY_TOKEN", options);
  }

  /** The RPCs on spends, such as `requestCharge`, with generated messages. */
  get api(): Pick<Api, "spend"> {
    return this.services;
  }

  /** Redeems a spend, runs `pay` on the stored action, and settles or fails it. */
  async pay<A, R>(
    id: string,
    pay: Pay<A, R>,
    options: Omit<RedeemOptions, "attemptId"> = {},
  ): Promise<Paid<A, R>> {
    return payRedeemed(this, await this.redeem<A>(id, options), pay, options);
  }

  /** Claims an authorized spend, once, and returns the action to pay. */
  async redeem<A = unknown>(
    id: string,
    options: RedeemOptions = {},
  ): Promise<Attempt & { spend: Spend<A> }> {
    const { attemptId = randomUUID() } = options;
    const request = { id, attemptId, preview: jsonText(options.preview) };
    const spend = toSpend<A>(await this.channel.unary(spends.redeemSpend, request, options));
    return { spend, attemptId };
  }

  /** Records what was paid: everything, by default. */
  async settle(
    { spend, attemptId }: Attempt,
    cost: Cost & { late?: boolean } = {},
    options?: CallOptions,
  ): Promise<Spend> {
    const request = { ...settlement(spend.id, cost), attemptId };
    return toSpend(await this.channel.unary(spends.settleSpend, request, options));
  }

  /** Records that no money moved. If that is in doubt, leave the spend to be reconciled. */
  async fail({ spend, attemptId }: Attempt, note = "", options?: CallOptions): Promise<Spend> {
    const request = { id: spend.id, attemptId, note };
    return toSpend(await this.channel.unary(spends.failSpend, request, options));
  }

  /** Records that some of a payment came back, once for each key. */
  async refund(
    id: string,
    refund: { amount: string; idempotencyKey: string },
    options?: CallOptions,
  ): Promise<Spend> {
    return toSpend(await this.channel.unary(spends.refundSpend, { ...refund, id }, options));
  }

  /** The spends that wait to be redeemed now, without their arguments. */
  async *payable(options?: CallOptions): AsyncGenerator<Spend<undefined>> {
    for (let pageToken = "", more = true; more; ) {
      const page = await this.channel.unary(spends.listPayableSpends, { pageToken }, options);
      yield* page.spends.map(toSpend<undefined>);
      ({ resumeToken: pageToken, more } = page);
    }
  }
}

export function payRedeemed<A, R>(
  executor: ExecutorClient,
  attempt: Attempt & { spend: Spend<A> },
  pay: Pay<A, R>,
  options: CallOptions,
): Promise<Paid<A, R>> {
  return runPayment(attempt.spend, pay, options, {
    settle: (cost, trace) => executor.settle(attempt, cost, trace),
    fail: (note, trace) => executor.fail(attempt, note, trace),
  });
}
