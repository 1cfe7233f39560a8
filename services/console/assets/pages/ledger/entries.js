import { money } from "../../format/money.js";
import { moment } from "../../format/time.js";
import { sentence } from "../../format/words.js";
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
      if (!spend) return h("p", { class: "summary" }, summary);
      const moved = entry?.step?.refund?.amount ?? spend.settledAmount;
      return [
        spendLink(spend),
        h("small", {}, sentence(spend.reason), moved && `: ${money(moved)}`, ` · ${spend.agent}`),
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
