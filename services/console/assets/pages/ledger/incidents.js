import { call } from "../../api/client.js";
import { administers } from "../../app/roles.js";
import { sentence } from "../../format/words.js";
import { button } from "../../ui/button.js";
import { h } from "../../ui/element.js";
import { badge } from "../../ui/notice.js";
import { empty } from "../../ui/page.js";
import { spendLink } from "../../ui/spend.js";
import { pagedTable } from "../../ui/table.js";
import { reportIncident } from "../spends/remedies.js";
import { ledgerHeader } from "./header.js";

/** @param {Visit} visit */
export async function render({ viewer, query, signal }) {
  /** @type {import("../../ui/table.js").Column<Api<"Incident">>[]} */
  const columns = [
    ["Spend", ({ spend = {} }) => [spendLink(spend), h("small", {}, spend.agent)]],
    [
      "Status",
      ({ status }) =>
        badge(status === "OPEN" ? "bad" : status === "FIXED" ? "good" : "plain", sentence(status)),
    ],
    [
      "What went wrong",
      ({ symptom, cause, fix }) => [
        symptom,
        cause && h("small", {}, `Why: ${cause}`),
        fix && h("small", {}, `Done: ${fix}`),
      ],
    ],
  ];
  if (administers(viewer)) {
    columns.push([
      "Actions",
      (incident) =>
        button("Update", () => reportIncident(incident), {
          look: "quiet",
          about: incident.spend?.id,
        }),
      "buttons",
    ]);
  }
  return [
    ledgerHeader(query),
    await pagedTable(
      columns,
      async (pageToken) => {
        const page = await call("IncidentService/ListIncidents", { pageToken }, { signal });
        return [page.incidents, page.nextPageToken];
      },
      empty("No incidents", "If a spend should not have happened, report it from its own page."),
    ),
  ];
}
