import type {
  DescMessage,
  DescMethodServerStreaming,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import type { Connection } from "./connection.js";
import { fromStatus, UnavailableError } from "./errors.js";
import { checkInput } from "./input.js";
import { isRepeatable, pause, pauseMs } from "./retry.js";

/** The server gives up on a call after 10 s; this leaves time to hear so, and to retry. */
const DEFAULT_TIMEOUT_MS = 15_000;
/** The `grpc-timeout` header holds eight digits. */
const TIMEOUT_MS_MAX = 99_999_999;
const DEFAULT_RETRIES = 3;
/** About half a minute of pauses, which outlasts a restart. */
const RECONNECTS_MAX = 24;

/** W3C trace context. */
export interface TraceContext {
  traceparent?: string;
  tracestate?: string;
}

export interface CallOptions extends TraceContext {
  /** Ends the call, which then throws the signal's reason. */
  signal?: AbortSignal;
  /** The deadline, retries included. Streams have none by default. */
  timeoutMs?: number;
}

export interface ChannelOptions {
  /** The deadline of each call, retries included: 15 s by default. */
  timeoutMs?: number;
  /** How many times a call that is safe to repeat is sent again: 3 by default. */
  retries?: number;
  /** Asked at each call that has no `traceparent` of its own. */
  traceContext?: () => TraceContext | undefined;
  /** The workspace to open with an outside issuer's token. */
  workspace?: string;
}

/** Sends one credential's calls. Deadlines, retries and errors are handled here alone. */
export class Channel {
  readonly #authorization: string;

  constructor(
    readonly connection: Connection,
    credential: string,
    readonly options: ChannelOptions,
  ) {
    this.#authorization = `Bearer ${credential}`;
  }

  async unary<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    options: CallOptions = {},
  ): Promise<MessageShape<O>> {
    checkInput(method.input, request);
    const { signal } = options;
    const { transport } = this.connection;
    const headers = this.#headers(options);
    const end = deadline(options.timeoutMs ?? this.options.timeoutMs ?? DEFAULT_TIMEOUT_MS);
    for (let failures = 0; ; failures++) {
      signal?.throwIfAborted();
      try {
        return (await transport.unary(method, signal, msUntil(end), headers, request)).message;
      } catch (thrown) {
        signal?.throwIfAborted();
        const error = fromStatus(thrown);
        const ms = pauseMs(failures, error);
        const again =
          error instanceof UnavailableError &&
          failures < (this.options.retries ?? DEFAULT_RETRIES) &&
          performance.now() + ms < end &&
          isRepeatable(method, request);
        if (!again) throw error;
        await pause(ms, signal);
      }
    }
  }

  async *stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodServerStreaming<I, O>,
    request: MessageInitShape<I>,
    options: CallOptions = {},
  ): AsyncGenerator<MessageShape<O>> {
    checkInput(method.input, request);
    const { signal } = options;
    signal?.throwIfAborted();
    const headers = this.#headers(options);
    const timeoutMs = msUntil(deadline(options.timeoutMs));
    // Connect leaves a stream open when its reader stops early, and the process with it.
    const reader = new AbortController();
    const stop = () => reader.abort();
    signal?.addEventListener("abort", stop);
    let messages: AsyncIterator<MessageShape<O>> | undefined;
    try {
      const { transport } = this.connection;
      const call = await transport.stream(method, reader.signal, timeoutMs, headers, only(request));
      messages = call.message[Symbol.asyncIterator]();
      for (let next = await messages.next(); !next.done; next = await messages.next()) {
        yield next.value;
      }
    } catch (thrown) {
      signal?.throwIfAborted();
      throw fromStatus(thrown);
    } finally {
      signal?.removeEventListener("abort", stop);
      stop();
      // Connect clears its deadline's timer only once a read has failed.
      while (messages && !(await messages.next().catch(() => ({ done: true }))).done);
    }
  }

  /** A stream that is opened again, with a fresh `request()`, until its reader or deadline ends it. */
  async *follow<I extends DescMessage, O extends DescMessage>(
    method: DescMethodServerStreaming<I, O>,
    request: () => MessageInitShape<I>,
    options: CallOptions = {},
  ): AsyncGenerator<MessageShape<O>, void> {
    const end = deadline(options.timeoutMs);
    for (let failures = 0; performance.now() < end; failures++) {
      let error = new UnavailableError("UNAVAILABLE", "Outlay ended the stream.");
      try {
        const remaining = { ...options, timeoutMs: msUntil(end) };
        for await (const message of this.stream(method, request(), remaining)) {
          failures = 0;
          yield message;
        }
      } catch (thrown) {
        if (!(thrown instanceof UnavailableError)) throw thrown;
        error = thrown;
      }
      if (failures >= RECONNECTS_MAX) throw error;
      await pause(Math.min(pauseMs(failures, error), msUntil(end) ?? Infinity), options.signal);
    }
  }

  #headers(options: CallOptions): { [name: string]: string } {
    const headers: { [name: string]: string } = { authorization: this.#authorization };
    const trace = options.traceparent ? options : this.options.traceContext?.();
    if (trace?.traceparent) headers.traceparent = trace.traceparent;
    if (trace?.tracestate) headers.tracestate = trace.tracestate;
    if (this.options.workspace) headers["outlay-workspace"] = this.options.workspace;
    return headers;
  }
}

function deadline(timeoutMs: number | undefined): number {
  return performance.now() + (timeoutMs ?? Infinity);
}

/** At least 1, since Connect takes 0 as no deadline. */
function msUntil(end: number): number | undefined {
  if (end === Infinity) return undefined;
  return Math.min(Math.max(1, Math.ceil(end - performance.now())), TIMEOUT_MS_MAX);
}

async function* only<T>(item: T): AsyncGenerator<T> {
  yield item;
}
