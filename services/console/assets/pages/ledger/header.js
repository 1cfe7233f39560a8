import { stream } from "../../api/client.js";
import { withQuery } from "../../app/navigation.js";
import { button } from "../../ui/button.js";
import { ask } from "../../ui/dialog.js";
import { download } from "../../ui/download.js";
import { h } from "../../ui/element.js";
import { choiceField } from "../../ui/form.js";
import { pageHeader, tabs } from "../../ui/page.js";
import { readFilter, sharedFilters } from "./filter.js";

const FORMATS = {
  PAYMENTS_CSV: "Payments, with who allowed each (CSV)",
  CSV: "Entries (CSV)",
  JSONL: "Entries that can be verified (JSON Lines)",
};

/** @param {URLSearchParams} query */
export function ledgerHeader(query) {
  const filters = sharedFilters(query);
  return [
    pageHeader(
      "Ledger",
      "Every decision and change, in order, with who allowed it.",
      button("Export", () => exportLedger(readFilter(query))),
    ),
    tabs("Ledger", {
      [withQuery("/ledger", filters)]: "Entries",
      [withQuery("/ledger/totals", filters)]: "Totals",
      "/ledger/incidents": "Incidents",
      "/ledger/approvals": "Approvals",
      "/ledger/verification": "Verification",
    }),
  ];
}

/** @param {Api<"EntryFilter">} filter */
function exportLedger(filter) {
  const progress = h("progress", { hidden: true, "aria-label": "Entries exported" });
  return ask({
    title: "Export the ledger",
    text: Object.values(filter).some(Boolean)
      ? "The filters on this page apply. JSON Lines takes only their dates, since it must have no gaps."
      : "All of it. To export a part, set filters first.",
    fields: [choiceField("Format", "format", FORMATS), progress],
    submit: "Download",
    async action(values, signal) {
      /** @type {keyof typeof FORMATS} */
      const format = values.choice("format");
      const { sinceTime, untilTime } = filter;
      const request = { format, filter: format === "JSONL" ? { sinceTime, untilTime } : filter };
      progress.hidden = false;
      // A browser can move blobs to disk, which it cannot do with strings.
      const pieces = [];
      for await (const { text = "", done, total } of stream("ProofService/ExportLedger", request, {
        signal,
      })) {
        pieces.push(new Blob([text]));
        progress.max = Number(total ?? 1);
        progress.value = Number(done ?? 0);
      }
      download(
        `outlay-${format === "PAYMENTS_CSV" ? "payments" : "ledger"}.${format === "JSONL" ? "jsonl" : "csv"}`,
        pieces,
      );
    },
  });
}
