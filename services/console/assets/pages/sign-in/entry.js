// What the ways of signing in share.

import { call } from "../../api/client.js";
import { go, localPath } from "../../app/navigation.js";
import { h } from "../../ui/element.js";

const WORKSPACE = "outlay.workspace";
const FLOW = "outlay.flow";

/**
 * @param {string} title
 * @param {import("../../ui/element.js").Child} text
 */
export function heading(title, text) {
  return h("div", {}, h("h1", { tabindex: -1 }, title), h("p", { class: "muted" }, text));
}

/** Reads a secret from the address, and removes it from there and from the history. */
export function takeFragment() {
  const fragment = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  return fragment;
}

/**
 * @param {Api<"Session">} session
 * @param {string} next
 */
export function enter({ workspaceId = "" }, next) {
  localStorage.setItem(WORKSPACE, workspaceId);
  go(next, { replace: true });
}

/**
 * @param {string | null} workspace By default, the one that this browser was last in.
 * @param {string} next
 */
export async function leaveForProvider(workspace, next) {
  const workspaceId = workspace ?? localStorage.getItem(WORKSPACE) ?? undefined;
  const { url = "", flow } = await call("SessionService/StartSingleSignOn", { workspaceId });
  sessionStorage.setItem(FLOW, JSON.stringify({ flow, next }));
  location.assign(url);
}

/** @param {URLSearchParams} answer */
export async function returnFromProvider(answer) {
  const { flow, next } = JSON.parse(sessionStorage.getItem(FLOW) ?? "{}");
  sessionStorage.removeItem(FLOW);
  const [code, state] = [answer.get("code"), answer.get("state")];
  // The provider's own words are not shown: anyone can put them in a link.
  if (!flow) throw new Error("This sign-in did not begin in this tab.");
  if (!code || !state) throw new Error("Your identity provider did not sign you in.");
  enter(await call("SessionService/FinishSingleSignOn", { flow, state, code }), localPath(next));
}
