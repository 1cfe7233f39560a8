import { administers, audits } from "./roles.js";

/**
 * @typedef {object} Visit
 * @property {Api<"Viewer">} viewer Empty on a page that needs no sign-in.
 * @property {string} id The id in the path, if it has one.
 * @property {URLSearchParams} query
 * @property {AbortSignal} signal Aborts when the page is left.
 *
 * @typedef {object} Route
 * @property {() => Promise<{ render(visit: Visit): Promise<Child> | Child }>} load
 * @property {import("./roles.js").Right} [right]
 * @property {boolean} [open] Whether it needs no sign-in.
 * @property {boolean} [bare] Whether it is shown without the navigation.
 *
 * @typedef {import("../ui/element.js").Child} Child
 */

/** @type {Record<string, Route>} */
const ROUTES = {
  "/": { load: () => import("../pages/overview/overview.js") },
  "/confirm": { load: () => import("../pages/queue.js") },
  "/confirm/*": { load: () => import("../pages/card/card.js") },
  "/spends": { load: () => import("../pages/spends/list.js") },
  "/spends/*": { load: () => import("../pages/spends/spend.js") },
  "/budgets": { load: () => import("../pages/budgets/usage.js") },
  "/budgets/policy": { load: () => import("../pages/budgets/versions.js") },
  "/budgets/edit": { load: () => import("../pages/budgets/editor.js"), right: administers },
  "/agents": { load: () => import("../pages/agents.js") },
  "/executors": { load: () => import("../pages/executors.js") },
  "/grants": { load: () => import("../pages/grants.js") },
  "/payees": { load: () => import("../pages/payees.js") },
  "/members": { load: () => import("../pages/members.js") },
  "/account": { load: () => import("../pages/account.js") },
  "/webhooks": { load: () => import("../pages/webhooks.js"), right: audits },
  "/webhooks/*": { load: () => import("../pages/deliveries.js"), right: audits },
  "/ledger": { load: () => import("../pages/ledger/entries.js"), right: audits },
  "/ledger/totals": { load: () => import("../pages/ledger/totals.js"), right: audits },
  "/ledger/incidents": { load: () => import("../pages/ledger/incidents.js"), right: audits },
  "/ledger/approvals": { load: () => import("../pages/ledger/approvals.js"), right: audits },
  "/ledger/verification": { load: () => import("../pages/ledger/verification.js"), right: audits },
  "/sign-in": { load: () => import("../pages/sign-in/sign-in.js"), open: true, bare: true },
  "/sign-in/callback": {
    load: () => import("../pages/sign-in/callback.js"),
    open: true,
    bare: true,
  },
  "/invite": { load: () => import("../pages/sign-in/invite.js"), open: true, bare: true },
  "/welcome": { load: () => import("../pages/sign-in/welcome.js"), bare: true },
  "/cli": { load: () => import("../pages/sign-in/terminal.js"), bare: true },
};

/**
 * @param {string} pathname
 * @returns {{ route: Route | undefined, id: string }}
 */
export function match(pathname) {
  const path = pathname.replace(/(.)\/$/, "$1");
  const cut = path.lastIndexOf("/") + 1;
  const exact = ROUTES[path];
  return exact
    ? { route: exact, id: "" }
    : { route: ROUTES[`${path.slice(0, cut)}*`], id: path.slice(cut) };
}
