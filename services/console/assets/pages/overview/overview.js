import { absent, call } from "../../api/client.js";
import { gather } from "../../api/pages.js";
import { spendPages } from "../../api/spends.js";
import { administers, audits } from "../../app/roles.js";
import { h } from "../../ui/element.js";
import { meter } from "../../ui/meter.js";
import { empty, pageHeader, panel } from "../../ui/page.js";
import { attention, CAPS_SHOWN } from "./attention.js";
import { spendOverTime } from "./chart.js";
import { guide } from "./guide.js";

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  const [policy, latest, { usage = [] }] = await Promise.all([
    call("PolicyService/GetPolicy", {}, { signal }).catch(absent),
    gather(spendPages({ pageSize: 1 }, signal), 1),
    call("PolicyService/ListUsage", { fullestFirst: true, pageSize: CAPS_SHOWN }, { signal }),
  ]);
  if (administers(viewer) && (!policy || latest.items.length === 0)) return guide(policy, signal);
  return [
    pageHeader("Overview", "What your agents are spending, and what waits for a person."),
    await attention(usage, signal),
    audits(viewer) && spendOverTime(policy?.policy?.calendar?.timeZone ?? "UTC", signal),
    panel(
      ["Fullest caps", h("a", { href: "/budgets" }, "All budgets")],
      usage.length > 0
        ? h("div", { class: "meters" }, usage.map(meter))
        : empty("No running caps", "Caps over a day, a month or another window appear here."),
    ),
  ];
}
