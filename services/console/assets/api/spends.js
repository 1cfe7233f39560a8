import { call } from "./client.js";

/**
 * @param {Api<"ListSpendsRequest">} request
 * @param {AbortSignal} signal
 * @returns {import("./pages.js").Pages<Api<"Spend">>}
 */
export function spendPages(request, signal) {
  return async (pageToken) => {
    const page = await call("SpendService/ListSpends", { ...request, pageToken }, { signal });
    return [page.spends, page.nextPageToken];
  };
}
