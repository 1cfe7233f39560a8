import { gather } from "../../api/pages.js";
import { spendPages } from "../../api/spends.js";
import { poll } from "../../app/poll.js";
import { fill, h } from "../../ui/element.js";
import { nearlyFull } from "../../ui/meter.js";
import { problemArea } from "../../ui/notice.js";

export const CAPS_SHOWN = 8;
const COUNTED_MAX = 20;

/** @type {[label: string, href: string, tone: string, Api<"ListSpendsRequest">][]} */
const KINDS = [
  ["Waiting cards", "/confirm", "info", { state: "PENDING" }],
  ["Unknown outcomes", "/spends?state=REDEEMED", "warn", { state: "REDEEMED" }],
  ["Flagged spends", "/spends?flagged=on", "bad", { flagged: true }],
];

/**
 * @param {Api<"Usage">[]} fullest
 * @param {AbortSignal} signal
 */
export async function attention(fullest, signal) {
  const problem = problemArea();
  const tiles = await Promise.all(
    KINDS.map(async ([label, href, tone, request]) => {
      const element = h("a", { href });
      const update = async () => {
        const { items, next } = await gather(
          spendPages({ ...request, pageSize: COUNTED_MAX }, signal),
          COUNTED_MAX,
        );
        tile(element, label, tone, items.length, Boolean(next));
      };
      await update();
      poll(signal, 5000, update, problem.report);
      return element;
    }),
  );
  const caps = h("a", { href: "/budgets?order=fullest" });
  const tight = fullest.filter(nearlyFull).length;
  tile(caps, "Caps nearly full", "warn", tight, tight >= CAPS_SHOWN);
  return h(
    "section",
    { class: "stack" },
    h("h2", {}, "Needs attention"),
    problem.element,
    h("div", { class: "tiles" }, tiles, caps),
  );
}

/**
 * @param {HTMLElement} element
 * @param {string} label
 * @param {string} tone
 * @param {number} count
 * @param {boolean} more
 */
function tile(element, label, tone, count, more) {
  element.className = `tile ${count > 0 ? tone : "plain"}`;
  fill(element, h("span", {}, label), " ", h("strong", {}, count, more && "+"));
}
