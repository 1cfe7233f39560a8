/** A call that did nothing, or got no answer. */
export class Refusal extends Error {
  /** @param {Api<"Refusal">} body */
  constructor({ reason, message }) {
    super(message ?? "Outlay gave an answer that the console cannot read. Try again.");
    this.reason = reason ?? "UNAVAILABLE";
  }
}

/**
 * @typedef {object} Options
 * @property {AbortSignal} [signal]
 * @property {string} [credential] Sent in place of the session's cookie.
 */

const UNREACHABLE = "Outlay is out of reach. Check the connection and try again.";

/**
 * @template {Method} M
 * @param {M} method
 * @param {RequestOf<M>} request
 * @param {Options} [options]
 * @returns {Promise<ResponseOf<M>>}
 */
export async function call(method, request, options = {}) {
  return (await post(method, request, options)).json();
}

/**
 * @template {Method} M
 * @param {M} method
 * @param {RequestOf<M>} request
 * @param {Options} [options]
 * @returns {AsyncGenerator<ResponseOf<M>>}
 */
export async function* stream(method, request, options = {}) {
  const { body } = await post(method, request, options);
  const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { done, value } = await reader.read();
    if (done) break;
    const lines = (rest + value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines.filter(Boolean)) {
      const message = JSON.parse(line);
      if (message.code && message.reason) throw new Refusal(message);
      yield message;
    }
  }
  if (rest) throw new Refusal({ message: UNREACHABLE });
}

/**
 * @param {unknown} error
 * @param {Api<"Refusal">["reason"]} reason
 */
export function refusedWith(error, reason) {
  return error instanceof Refusal && error.reason === reason;
}

/**
 * For `catch`, where a missing thing is an ordinary answer.
 * @param {unknown} error
 */
export function absent(error) {
  if (refusedWith(error, "NOT_FOUND")) return undefined;
  throw error;
}

/**
 * @param {string} method
 * @param {unknown} request
 * @param {Options} options
 */
async function post(method, request, { signal, credential }) {
  const headers = new Headers({ "content-type": "application/json", "outlay-console": "1" });
  if (credential !== undefined) headers.set("authorization", `Bearer ${credential}`);
  const body = JSON.stringify(request);
  const response = await fetch(`/outlay.v1.${method}`, {
    method: "POST",
    headers,
    body,
    signal,
  }).catch((error) => {
    throw signal?.aborted ? error : new Refusal({ message: UNREACHABLE });
  });
  if (response.ok) return response;
  const refusal = new Refusal(await response.json().catch(() => ({})));
  if (refusal.reason === "BAD_CREDENTIAL" && credential === undefined) {
    dispatchEvent(new Event("signedout"));
  }
  throw refusal;
}
