import { figure, isZero, percent } from "../format/money.js";
import { moment } from "../format/time.js";
import { h } from "./element.js";
import { badge } from "./notice.js";

const NEARLY_FULL_PERCENT = 80;

/** @param {Api<"Usage">} usage */
export function fullness({ limit, left }) {
  return 100 - percent(left, limit);
}

/** @param {Api<"Usage">} usage */
export function nearlyFull(usage) {
  if (usage.per === "SPEND" || (isZero(usage.used) && isZero(usage.held))) return false;
  return Boolean(usage.alertPercent) || fullness(usage) >= NEARLY_FULL_PERCENT;
}

/**
 * A cap as a bar of used, held and left.
 * @param {Api<"Usage">} usage
 */
export function meter(usage) {
  const { rule = "", used, held, left, limit, unit, resetTime } = usage;
  const name = h(
    "span",
    { class: "meter-rule" },
    rule.replace(/^[\d.]+/, (leading) => figure(leading)),
  );
  if (usage.per === "SPEND") {
    return h(
      "div",
      { class: "meter" },
      h("div", { class: "spread" }, name, h("small", {}, "Each spend by itself")),
    );
  }
  const tight = nearlyFull(usage);
  return h(
    "div",
    { class: tight ? "meter tight" : "meter" },
    h(
      "div",
      { class: "spread" },
      h(
        "span",
        {},
        name,
        " ",
        tight && (isZero(left) ? badge("bad", "Full") : badge("warn", "Nearly full")),
      ),
      resetTime &&
        h("small", {}, usage.per === "ROLLING" ? "Eases " : "Resets ", moment(resetTime)),
    ),
    h(
      "div",
      { class: "bar", "aria-hidden": "true" },
      h("span", { class: "used", "--share": `${percent(used, limit)}%` }),
      h("span", { class: "held", "--share": `${percent(held, limit)}%` }),
    ),
    h(
      "div",
      { class: "legend" },
      h("span", { class: "used" }, `${figure(used)} used`),
      h("span", { class: "held" }, `${figure(held)} held`),
      h("span", { class: "left" }, `${figure(left)} ${unit} left`),
    ),
  );
}
