import { money } from "../../format/money.js";
import { moment } from "../../format/time.js";
import { counted, sentence } from "../../format/words.js";
import { h } from "../../ui/element.js";
import { badFilter } from "../../ui/filters.js";
import { badge } from "../../ui/notice.js";
import { empty } from "../../ui/page.js";
import { spendLink, stateBadge } from "../../ui/spend.js";
import { PAGE_SIZE, pagedTable } from "../../ui/table.js";
import { entryPages, ledgerFilters, readFilter } from "./filter.js";
import { ledgerHeader } from "./header.js";

/** @type {import("../../ui/table.js").Column<Api<"Record">>[]} */
const COLUMNS = [
  [
    "What happened",
    ({ entry, summary }) => {
      const spend = entry?.step?.spend;
      if (!spend) return h("p", { class: "summary" }, withSpendLink(entry, summary));
      // A vote leaves the state and the reason as they were.
      const votes = spend.state === "PENDING" && spend.approvals?.length;
      const what = votes ? `${counted(votes, "approval")} so far` : sentence(spend.reason);
      const moved = entry?.step?.refund?.amount ?? spend.settledAmount;
      return [
        spendLink(spend),
        h("small", {}, what, moved && `: ${money(moved)}`, ` · ${spend.agent}`),
      ];
    },
  ],
  [
    "State",
    ({ entry }) => (entry?.step?.spend ? stateBadge(entry.step.spend) : badge("plain", "Change")),
  ],
  ["By", ({ actor }) => actor],
  ["Time", ({ entry }) => moment(entry?.time), "tight"],
  ["Entry", ({ entry }) => `#${entry?.sequence}`, "figure"],
];

/**
 * An incident's summary names its spend by id.
 * @param {Api<"Entry"> | undefined} entry
 */
function withSpendLink(entry, summary = "") {
  if (!entry?.change?.incident) return summary;
  return summary
    .split(/(spd_\w+)/)
    .map((part, index) => (index % 2 ? h("a", { href: `/spends/${part}` }, "a spend") : part));
}

/** @param {Visit} visit */
export async function render({ query, signal }) {
  const pages = entryPages(
    { filter: readFilter(query), newestFirst: true, pageSize: PAGE_SIZE },
    signal,
  );
  return [
    ledgerHeader(query),
    ledgerFilters(query),
    h(
      "div",
      { class: "brief" },
      await pagedTable(COLUMNS, pages, empty("No entry matches")).catch(badFilter),
    ),
  ];
}
