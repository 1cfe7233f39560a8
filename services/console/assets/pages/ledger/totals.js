import { call } from "../../api/client.js";
import { figure } from "../../format/money.js";
import { sentence } from "../../format/words.js";
import { badFilter } from "../../ui/filters.js";
import { choiceField } from "../../ui/form.js";
import { empty } from "../../ui/page.js";
import { PAGE_SIZE, pagedTable } from "../../ui/table.js";
import { ledgerFilters, readFilter } from "./filter.js";
import { ledgerHeader } from "./header.js";

const GROUPS = /** @type {const} */ ([
  "PAYEE",
  "AGENT",
  "SPONSOR",
  "APPROVER",
  "TOOL",
  "STATE",
  "REASON",
  "AMOUNT",
  "DAY",
  "MONTH",
]);

/** @param {Visit} visit */
export async function render({ query, signal }) {
  const groupBy = GROUPS.find((group) => group === query.get("by")) ?? "PAYEE";
  const request = { filter: readFilter(query), groupBy, pageSize: PAGE_SIZE };
  const named = groupBy === "STATE" || groupBy === "REASON";
  const choices = Object.fromEntries(GROUPS.map((group) => [group, sentence(group)]));
  /** @type {import("../../ui/table.js").Column<Api<"Total">>[]} */
  const columns = [
    [sentence(groupBy), ({ group = "None" }) => (named ? sentence(group) : group)],
    ["Requests", ({ requests }) => figure(requests), "figure"],
    ["Denied", ({ denials }) => figure(denials), "figure"],
    ["Payments", ({ payments }) => figure(payments), "figure"],
    ["Asked for", ({ requested, currency }) => `${figure(requested)} ${currency}`, "figure"],
    ["Refunded", ({ refunded, currency }) => `${figure(refunded)} ${currency}`, "figure"],
    ["Paid", ({ paid, currency }) => `${figure(paid)} ${currency}`, "figure"],
  ];
  return [
    ledgerHeader(query),
    ledgerFilters(query, choiceField("Group by", "by", choices, { value: groupBy })),
    await pagedTable(
      columns,
      async (pageToken) => {
        const page = await call("LedgerService/ListTotals", { ...request, pageToken }, { signal });
        return [page.totals, page.nextPageToken];
      },
      empty("Nothing to add up"),
    ).catch(badFilter),
  ];
}
