import type { Fields } from "./api.js";
import type { CallOptions } from "./channel.js";
import { BudgetClient, type ClientOptions, spends } from "./client.js";
import { errorFor, type OutlayError } from "./errors.js";
import type * as proto from "./gen/index.js";
import { jsonText } from "./input.js";
import { type Cost, settlement } from "./payment.js";
import { type Money, type Quantity, type Spend, toReason, toSpend, toUsage } from "./spend.js";

type Restated = "amount" | "quantities" | "arguments" | "preview" | "dryRun";

export interface SpendRequest<A = unknown>
  extends Omit<Fields<proto.RequestSpendRequest>, Restated> {
  /** Names this spend for ever. Derive it from the work, so that a rerun sends the same one. */
  idempotencyKey: string;
  tool: string;
  amount: Money;
  quantities?: Quantity[];
  /** The tool's arguments: any JSON value. */
  arguments?: A;
  /** What the arguments resolve to now: any JSON value. */
  preview?: unknown;
}

/** Proposes spends. Its credential is `OUTLAY_AGENT_KEY` by default, and never `OUTLAY_TOKEN`. */
export class AgentClient extends BudgetClient {
  constructor(options: ClientOptions = {}) {
    super("OUTLAY_AGENT_KEY", options);
  }

  /** Asks to spend. A denial is an answer, not an error. */
  async request<A>(request: SpendRequest<A>, options?: CallOptions): Promise<Spend<A>> {
    return toSpend(await this.channel.unary(spends.requestSpend, encode(request), options));
  }

  /** Says what `request` would, and records nothing, so it raises no card. */
  async dryRun<A>(
    request: Omit<SpendRequest<A>, "idempotencyKey">,
    options?: CallOptions,
  ): Promise<Omit<Spend<A>, "card">> {
    const dry = { ...encode(request), dryRun: true };
    return toSpend(await this.channel.unary(spends.requestSpend, dry, options));
  }

  /** Asks for several spends in one call. Each gets its spend or its error, in order. */
  async requestMany<A>(
    requests: SpendRequest<A>[],
    options?: CallOptions,
  ): Promise<(Spend<A> | OutlayError)[]> {
    const batch = { requests: requests.map(encode) };
    const { answers } = await this.channel.unary(spends.requestSpends, batch, options);
    return answers.map(({ outcome }) => {
      if (outcome.case === "spend") return toSpend<A>(outcome.value);
      if (!outcome.value) return errorFor("INTERNAL", "Outlay sent an empty answer.", {});
      const { reason, message, cap } = outcome.value;
      return errorFor(toReason(reason), message, { cap: cap && toUsage(cap) });
    });
  }

  /** Records what a self-paid spend cost. The agent needs the self-settle grant. */
  async settle(id: string, cost: Cost = {}, options?: CallOptions): Promise<Spend> {
    return toSpend(await this.channel.unary(spends.settleSpend, settlement(id, cost), options));
  }

  /** Records that a self-paid spend moved no money. The agent needs the self-settle grant. */
  async fail(id: string, note = "", options?: CallOptions): Promise<Spend> {
    return toSpend(await this.channel.unary(spends.failSpend, { id, note }, options));
  }
}

function encode(request: Omit<SpendRequest, "idempotencyKey">) {
  return { ...request, arguments: jsonText(request.arguments), preview: jsonText(request.preview) };
}
