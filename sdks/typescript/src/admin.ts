import type { MessageInitShape } from "@bufbuild/protobuf";
import { type Api, type Fields, paginate } from "./api.js";
import type { CallOptions } from "./channel.js";
import { BudgetClient, type ClientOptions, spends } from "./client.js";
import * as proto from "./gen/index.js";
import { jsonText } from "./input.js";
import { type Spend, toSpend } from "./spend.js";

/** A member or the operator. Its credential is `OUTLAY_TOKEN` by default. */
export class AdminClient extends BudgetClient {
  constructor(options: ClientOptions = {}) {
    super("OUTLAY_TOKEN", options);
  }

  /** Every RPC, with generated messages: `api.agent.blockAgent({ name })`. */
  get api(): Api {
    return this.services;
  }

  /** Approves the card that the person was shown, and no other. */
  async approve(
    shown: { id: string; card: { digest: string } },
    { note, preview }: { note?: string; preview?: unknown } = {},
    options?: CallOptions,
  ): Promise<Spend> {
    const click = { id: shown.id, cardDigest: shown.card.digest, note, preview: jsonText(preview) };
    return toSpend(await this.api.approval.approveSpend(click, options));
  }

  async decline(id: string, note = "", options?: CallOptions): Promise<Spend> {
    return toSpend(await this.api.approval.declineSpend({ id, note }, options));
  }

  /** Records what became of a payment whose outcome is unknown. */
  async reconcile(
    id: string,
    outcome: { paid: boolean; amount?: string; note?: string },
    options?: CallOptions,
  ): Promise<Spend> {
    return toSpend(await this.channel.unary(spends.reconcileSpend, { ...outcome, id }, options));
  }

  /** Replaces the policy with a file's text. */
  applyPolicy(source: string, options?: CallOptions): Promise<proto.PolicyVersion> {
    return this.api.policy.applyPolicy({ source }, options);
  }

  createAgent(agent: Fields<proto.CreateAgentRequest>, options?: CallOptions) {
    return this.api.agent.createAgent(agent, options);
  }

  createExecutor(executor: Fields<proto.CreateExecutorRequest>, options?: CallOptions) {
    return this.api.executor.createExecutor(executor, options);
  }

  addPayee(payee: Fields<proto.AddPayeeRequest>, options?: CallOptions) {
    return this.api.payee.addPayee(payee, options);
  }

  /** The operator's: a short-lived token for a member, agent or executor. */
  async mintToken(whom: Fields<proto.MintTokenRequest>, options?: CallOptions): Promise<string> {
    return (await this.api.session.mintToken(whom, options)).token;
  }

  /** The ledger's entries so far. */
  entries(
    request?: MessageInitShape<typeof proto.ListEntriesRequestSchema>,
    options?: CallOptions,
  ): AsyncGenerator<proto.Record> {
    return paginate(this.api.ledger.listEntries, (page) => page.records, request, options);
  }

  /** The ledger's entries as they are committed, with no gap or repeat if the connection breaks. */
  async *followEntries(
    request: MessageInitShape<typeof proto.WatchEntriesRequestSchema> = {},
    options?: CallOptions,
  ): AsyncGenerator<proto.Record> {
    let next = request;
    const { watchEntries } = proto.LedgerService.method;
    for await (const batch of this.channel.follow(watchEntries, () => next, options)) {
      next = { filter: request.filter, resumeToken: batch.resumeToken };
      yield* batch.records;
    }
  }
}
