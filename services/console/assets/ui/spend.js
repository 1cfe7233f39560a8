import { money } from "../format/money.js";
import { moment } from "../format/time.js";
import { sentence } from "../format/words.js";
import { h } from "./element.js";
import { badge } from "./notice.js";

/** @type {Record<string, import("./notice.js").Tone>} */
export const STATE_TONES = {
  PENDING: "warn",
  AUTHORIZED: "good",
  REDEEMED: "info",
  SETTLED: "good",
  DENIED: "bad",
  DECLINED: "bad",
  FAILED: "bad",
  EXPIRED: "plain",
  WITHDRAWN: "plain",
  CANCELLED: "plain",
};

export const STATE_CHOICES = {
  "": "Any",
  ...Object.fromEntries(Object.keys(STATE_TONES).map((state) => [state, sentence(state)])),
};

/** @param {Api<"Spend">} spend */
export function stateBadge({ state = "STATE_UNSPECIFIED", flagged }) {
  return [
    badge(STATE_TONES[state] ?? "plain", sentence(state)),
    flagged && [" ", badge("bad", "Flagged")],
  ];
}

/**
 * Isolated, so that a name in a right-to-left script cannot reorder the figures beside it.
 * @param {Api<"Spend">} spend
 */
export const payeeOf = ({ payee }) => h("bdi", {}, payee ?? "no payee");

/** @param {Api<"Spend">} spend */
export const headline = (spend) => [money(spend.amount), " to ", payeeOf(spend)];

/** @param {Api<"Spend">} spend */
export const spendLink = (spend) => h("a", { href: `/spends/${spend.id}` }, headline(spend));

/** @type {import("./table.js").Column<Api<"Spend">>[]} */
export const SPEND_COLUMNS = [
  ["Spend", spendLink],
  ["State", stateBadge],
  ["Agent", (spend) => spend.agent],
  ["Reason", (spend) => sentence(spend.reason)],
  ["Asked", (spend) => moment(spend.createTime), "tight"],
];
