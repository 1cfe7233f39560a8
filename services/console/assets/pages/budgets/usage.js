import { call } from "../../api/client.js";
import { badFilter, filterBar } from "../../ui/filters.js";
import { choiceField, textField } from "../../ui/form.js";
import { meter } from "../../ui/meter.js";
import { empty } from "../../ui/page.js";
import { PAGE_SIZE, pagedTable } from "../../ui/table.js";
import { budgetsHeader } from "./header.js";

/** @param {Visit} visit */
export async function render(visit) {
  const { agent, order } = Object.fromEntries(visit.query);
  const request = { agent, fullestFirst: order === "fullest", pageSize: PAGE_SIZE };
  const [header, caps] = await Promise.all([
    budgetsHeader(visit),
    pagedTable(
      [["Cap", meter]],
      async (pageToken) => {
        const page = await call(
          "PolicyService/ListUsage",
          { ...request, pageToken },
          { signal: visit.signal },
        );
        return [page.usage, page.nextPageToken];
      },
      empty("No caps apply yet", "A spend is denied unless a cap in its currency applies to it."),
    ).catch(badFilter),
  ]);
  return [
    header,
    filterBar([
      textField("Agent", "agent", { value: agent }),
      choiceField(
        "Show",
        "order",
        { "": "Every cap", fullest: `The ${PAGE_SIZE} fullest` },
        { value: order },
      ),
    ]),
    caps,
  ];
}
