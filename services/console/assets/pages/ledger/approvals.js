import { call } from "../../api/client.js";
import { daysAgo, duration, PERIODS } from "../../format/time.js";
import { h } from "../../ui/element.js";
import { filterBar } from "../../ui/filters.js";
import { choiceField } from "../../ui/form.js";
import { badge } from "../../ui/notice.js";
import { empty, panel } from "../../ui/page.js";
import { table } from "../../ui/table.js";
import { ledgerHeader } from "./header.js";

/** Where a row is worth a look. Fewer cards than this say nothing about a habit. */
const REFLEX = { approved: 10, percent: 95, seconds: 10 };

/** @param {Visit} visit */
export async function render({ query, signal }) {
  const days = Object.keys(PERIODS).find((period) => period === query.get("days")) ?? "30";
  const { rules, people } = await call(
    "LedgerService/ReportApprovals",
    { sinceTime: daysAgo(Number(days)) },
    { signal },
  );
  return [
    ledgerHeader(query),
    filterBar(choiceField("Period", "days", PERIODS, { value: days })),
    h(
      "p",
      { class: "muted" },
      "When nearly every card is approved within seconds, no one may be reading. Raise that rule's threshold, so that the cards that remain get attention.",
    ),
    panel("By rule", figures("Rule", rules)),
    panel("By person", figures("Person", people)),
  ];
}

/**
 * @param {string} label
 * @param {Api<"ApprovalFigures">[] | undefined} rows
 */
function figures(label, rows) {
  if (!rows) return empty("No card was decided in this time");
  return table(
    [
      [label, (row) => [row.name, " ", byReflex(row) && badge("warn", "Possible fatigue")]],
      ["Approved", ({ approved = 0 }) => approved, "figure"],
      ["Declined", ({ declined = 0 }) => declined, "figure"],
      ["Undecided", ({ undecided = 0 }) => undecided, "figure"],
      [
        "Approval rate",
        ({ approvedPercent }) => (approvedPercent === undefined ? "–" : `${approvedPercent}%`),
        "figure",
      ],
      [
        "Median time",
        ({ medianSeconds }) => (medianSeconds === undefined ? "–" : duration(medianSeconds)),
        "figure",
      ],
    ],
    rows,
  );
}

/** @param {Api<"ApprovalFigures">} row */
function byReflex({ approved = 0, approvedPercent = 0, medianSeconds = Infinity }) {
  return (
    approved >= REFLEX.approved &&
    approvedPercent >= REFLEX.percent &&
    medianSeconds <= REFLEX.seconds
  );
}
