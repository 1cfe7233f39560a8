import { call } from "../../api/client.js";
import { figure, millionths, percent, sum } from "../../format/money.js";
import { DAY_MILLISECONDS, daysAgo } from "../../format/time.js";
import { counted } from "../../format/words.js";
import { fill, h } from "../../ui/element.js";
import { messageOf, notice } from "../../ui/notice.js";
import { empty, panel } from "../../ui/page.js";

const DAYS = 30;
const DAY_NAME = new Intl.DateTimeFormat("en", { month: "short", day: "numeric", timeZone: "UTC" });

/**
 * It fills itself in, so that adding up a large ledger does not hold the page back.
 * @param {string} timeZone The policy's, in which its days begin.
 * @param {AbortSignal} signal
 */
export function spendOverTime(timeZone, signal) {
  const body = h("div", { class: "chart-space stack", "aria-busy": "true" });
  const filter = { sinceTime: daysAgo(DAYS + 1) };
  call("LedgerService/ListTotals", { filter, groupBy: "DAY", timeZone, pageSize: 1000 }, { signal })
    .then(({ totals = [] }) => fill(body, charts(totals, lastDays(timeZone))))
    .catch((error) => fill(body, notice("bad", messageOf(error))))
    .finally(() => body.removeAttribute("aria-busy"));
  return panel(
    [`Paid in the last ${DAYS} days`, h("a", { href: "/ledger/totals?by=DAY" }, "See totals")],
    body,
  );
}

/** @param {string} timeZone */
function lastDays(timeZone) {
  const parts = new Intl.DateTimeFormat("en", {
    timeZone,
    year: "numeric",
    month: "numeric",
    day: "numeric",
  }).formatToParts();
  const { year, month, day } = Object.fromEntries(parts.map(({ type, value }) => [type, value]));
  const today = Date.UTC(Number(year), Number(month) - 1, Number(day));
  return Array.from({ length: DAYS }, (_, index) =>
    new Date(today - (DAYS - 1 - index) * DAY_MILLISECONDS).toISOString().slice(0, 10),
  );
}

/**
 * One chart for each currency, since none is ever converted.
 * @param {Api<"Total">[]} totals
 * @param {string[]} days
 */
function charts(totals, days) {
  const paid = totals.filter(({ group = "", payments }) => payments && days.includes(group));
  const currencies = [...new Set(paid.map(({ currency = "" }) => currency))];
  if (currencies.length === 0) return empty("Nothing was paid in this time");
  return currencies.map((currency) =>
    chart(
      currency,
      paid.filter((total) => total.currency === currency),
      days,
    ),
  );
}

/**
 * @param {string} currency
 * @param {Api<"Total">[]} totals
 * @param {string[]} days
 */
function chart(currency, totals, days) {
  const amounts = totals.map(({ paid = "0" }) => paid);
  const peak = amounts.reduce((most, each) => (millionths(each) > millionths(most) ? each : most));
  const payments = sum(totals.map(({ payments = "0" }) => payments));
  /** @param {string} day */
  const name = (day) => DAY_NAME.format(new Date(day));
  const columns = days.map((day) => {
    const paid = totals.find(({ group }) => group === day)?.paid;
    return h("span", {
      title: `${name(day)}: ${figure(paid)} ${currency}`,
      "--share": `${percent(paid, peak)}%`,
    });
  });
  const highest = `${figure(peak)} ${currency}`;
  return h(
    "figure",
    { class: "chart" },
    h(
      "figcaption",
      {},
      h("strong", {}, `${figure(sum(amounts))} ${currency}`),
      h("span", { class: "muted" }, ` in ${counted(payments, "payment")}, before refunds`),
    ),
    h("small", { class: "peak", "aria-hidden": "true" }, highest),
    h(
      "div",
      { class: "plot", role: "img", "aria-label": `Paid by day. The highest day is ${highest}.` },
      columns,
    ),
    h(
      "div",
      { class: "spread", "aria-hidden": "true" },
      days.filter((_, at) => at === 0 || at === DAYS / 2).map((day) => h("small", {}, name(day))),
      h("small", {}, "Today"),
    ),
  );
}
