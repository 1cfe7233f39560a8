import { once } from "node:events";
import http2 from "node:http2";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import type { TestContext } from "node:test";
import { server } from "./fixture.js";

/** Forward, forward and then lose the reply, say nothing, or answer with these gRPC trailers. */
export type Fault = "none" | "lose-reply" | "hang" | http2.OutgoingHttpHeaders;

export interface Call {
  method: string;
  headers: http2.IncomingHttpHeaders;
  body: Buffer;
  time: number;
}

/** An HTTP/2 proxy on loopback before the test server. It records calls and injects faults. */
export async function startProxy(t: TestContext, tls?: { key: Buffer; cert: Buffer }) {
  const front = tls ? http2.createSecureServer(tls) : http2.createServer();
  const upstream = http2.connect(server.url);
  const sessions: http2.Http2Session[] = [];
  const calls: Call[] = [];
  const faults: { [method: string]: Fault[] } = {};
  const ignore = () => {};

  front.on("session", (session: http2.Http2Session) => sessions.push(session));
  front.on("stream", async (stream: http2.ServerHttp2Stream, headers: Call["headers"]) => {
    stream.on("error", ignore);
    const method = String(headers[":path"]).split("/")[2];
    const body = await buffer(stream.iterator({ destroyOnReturn: false })).catch(ignore);
    if (!body || stream.destroyed) return;
    calls.push({ method, headers, body, time: performance.now() });
    const fault = faults[method]?.shift() ?? "none";
    if (fault === "hang") return;
    if (fault !== "none" && fault !== "lose-reply") {
      return stream.respond({ "content-type": "application/grpc", ...fault }, { endStream: true });
    }
    const call = upstream.request({ ...headers, ":scheme": "http" }).on("error", ignore);
    stream.on("close", () => call.close(http2.constants.NGHTTP2_CANCEL));
    call.end(body).on("response", (reply) => {
      if (fault === "lose-reply" || stream.destroyed) return stream.session?.destroy();
      if (reply["grpc-status"]) return stream.respond(reply, { endStream: true });
      const trailers = {};
      call.on("trailers", (received) => Object.assign(trailers, received));
      stream.on("wantTrailers", () => stream.sendTrailers(trailers));
      stream.respond(reply, { waitForTrailers: true });
      call.pipe(stream);
    });
  });

  await once(front.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    for (const session of sessions) session.destroy();
  };
  const close = () => {
    front.close();
    cut();
    upstream.destroy();
  };
  t.after(close);
  const url = `${tls ? "https" : "http"}://127.0.0.1:${(front.address() as AddressInfo).port}`;
  const callsOf = (method: string) => calls.filter((call) => call.method === method);
  return { url, faults, callsOf, sessions, cut, close };
}
