import { readFileSync } from "node:fs";
import type { Transport } from "@connectrpc/connect";
import { createGrpcTransport, Http2SessionManager } from "@connectrpc/connect-node";

const DEFAULT_URL = "http://127.0.0.1:7420";
/** A wait for a card is silent for up to an hour, so only pings can find that the server is gone. */
const PING_INTERVAL_MS = 30_000;

export interface ConnectionOptions {
  /** The server. By default `OUTLAY_URL`, or else http://127.0.0.1:7420. */
  url?: string;
  /** PEM certificates to trust in place of Node's. By default, the file `OUTLAY_CA_FILE`. */
  ca?: string | Buffer;
}

/** One HTTP/2 connection, opened at the first call. While idle, it lets the process exit. */
export class Connection {
  readonly url: string;
  readonly #sessions: Http2SessionManager;
  readonly #transport: Transport;

  constructor(options: ConnectionOptions = {}) {
    this.url = options.url ?? (process.env.OUTLAY_URL || DEFAULT_URL);
    const url = URL.canParse(this.url) ? new URL(this.url) : undefined;
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new TypeError(`Outlay's URL must be like ${DEFAULT_URL}, with no user or password.`);
    }
    const tls = url.protocol === "https:" ? { ca: options.ca ?? caFromEnvironment() } : {};
    this.#sessions = new Http2SessionManager(url, { pingIntervalMs: PING_INTERVAL_MS }, tls);
    this.#transport = createGrpcTransport({ baseUrl: this.url, sessionManager: this.#sessions });
  }

  /** For Connect's `createClient`. It adds no credential, deadline or retry. */
  get transport(): Transport {
    return this.#transport;
  }

  /** Drops the socket. A later call or retry opens another. */
  close(): void {
    this.#sessions.abort();
  }
}

function caFromEnvironment(): Buffer | undefined {
  const file = process.env.OUTLAY_CA_FILE;
  return file ? readFileSync(file) : undefined;
}
