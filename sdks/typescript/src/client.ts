import { type Api, bindApi, type Fields, paginate } from "./api.js";
import { type CallOptions, Channel, type ChannelOptions } from "./channel.js";
import { Connection, type ConnectionOptions } from "./connection.js";
import { UnavailableError } from "./errors.js";
import * as proto from "./gen/index.js";
import { type Spend, type State, toSpend, toUsage, type Usage } from "./spend.js";

export interface ClientOptions extends ConnectionOptions, ChannelOptions {
  /** A key or token. Only if this is left out is the client's variable read. */
  credential?: string;
  /** Another client's connection, in place of `url` and `ca`. */
  connection?: Connection;
}

export type SpendFilter = Omit<Fields<proto.ListSpendsRequest>, "state"> & { state?: State };

export const spends = proto.SpendService.method;

/** What every kind of caller may do. */
export abstract class Client {
  // Private to the language, so that no logger or serializer reaches the credential.
  readonly #channel: Channel;
  #api: Api | undefined;

  protected constructor(variable: string, options: ClientOptions) {
    // A tenant's token that turns out undefined must not become the process's own credential.
    const given = "credential" in options;
    const credential = (given ? options.credential : process.env[variable])?.trim();
    // Checked here because the error of an invalid header would quote it.
    if (!credential || !/^[!-~]+$/.test(credential)) {
      const source = given ? "`credential`" : variable;
      throw new TypeError(`${source} must hold a key or token, on one line.`);
    }
    const { connection = new Connection(options), timeoutMs, retries, traceContext } = options;
    const settings = { timeoutMs, retries, traceContext, workspace: options.workspace };
    this.#channel = new Channel(connection, credential, settings);
  }

  get connection(): Connection {
    return this.#channel.connection;
  }

  protected get channel(): Channel {
    return this.#channel;
  }

  protected get services(): Api {
    this.#api ??= bindApi(this.#channel);
    return this.#api;
  }

  /** The same kind of client for another credential, on the same connection. It does no I/O. */
  withCredential(credential: string): this {
    const Same = this.constructor as new (options: ClientOptions) => this;
    const { connection, options } = this.#channel;
    return new Same({ ...options, workspace: undefined, connection, credential });
  }

  async get<A = unknown>(id: string, options?: CallOptions): Promise<Spend<A>> {
    return toSpend(await this.#channel.unary(spends.getSpend, { id }, options));
  }

  /** The spends that the caller may see, the most recently changed first. */
  async *spends(filter: SpendFilter = {}, options?: CallOptions): AsyncGenerator<Spend> {
    const state = filter.state && proto.Spend_State[filter.state];
    if (filter.state && state === undefined) throw new TypeError(`No state is ${filter.state}.`);
    const { listSpends } = this.services.spend;
    yield* paginate(listSpends, (page) => page.spends.map(toSpend), { ...filter, state }, options);
  }

  /** Waits until a spend is no longer pending. If `timeoutMs` passes first, returns it pending. */
  async wait<A = unknown>(id: string, options?: CallOptions): Promise<Spend<A>> {
    let spend: Spend<A> | undefined;
    for await (const step of this.#channel.follow(spends.watchSpend, () => ({ id }), options)) {
      spend = toSpend(step);
      if (spend.state !== "PENDING") break;
    }
    if (spend) return spend;
    throw new UnavailableError("UNAVAILABLE", "Outlay gave no answer before the deadline.");
  }
}

/** What agents and members may both do. */
export abstract class BudgetClient extends Client {
  /** Gives up a pending or authorized spend. */
  async cancel(id: string, options?: CallOptions): Promise<Spend> {
    return toSpend(await this.channel.unary(spends.cancelSpend, { id }, options));
  }

  /** How full each cap is. An agent gets those that bind it. */
  usage(filter?: Fields<proto.ListUsageRequest>, options?: CallOptions): AsyncGenerator<Usage> {
    const { listUsage } = this.services.policy;
    return paginate(listUsage, (page) => page.usage.map(toUsage), filter, options);
  }

  /** The listed payees. An agent gets those that it may pay. */
  payees(options?: CallOptions): AsyncGenerator<proto.Payee> {
    return paginate(this.services.payee.listPayees, (page) => page.payees, {}, options);
  }
}
