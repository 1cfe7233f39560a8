import { call } from "../../api/client.js";
import { gather } from "../../api/pages.js";
import { administers, audits } from "../../app/roles.js";
import { money } from "../../format/money.js";
import { moment } from "../../format/time.js";
import { sentence } from "../../format/words.js";
import { button, linkButton } from "../../ui/button.js";
import { download } from "../../ui/download.js";
import { h } from "../../ui/element.js";
import { meter } from "../../ui/meter.js";
import { notice } from "../../ui/notice.js";
import { backLink, facts, pageHeader, panel } from "../../ui/page.js";
import { headline, STATE_TONES, stateBadge } from "../../ui/spend.js";
import { agentWords, previewPanel, quantities } from "../card/action.js";
import { entryPages } from "../ledger/filter.js";
import { cancel, reconcile, reportIncident } from "./remedies.js";

/** @param {Visit} visit */
export async function render({ viewer, id, signal }) {
  const [spend, story] = await Promise.all([
    call("SpendService/GetSpend", { id }, { signal }),
    audits(viewer) && gather(entryPages({ filter: { spendId: id } }, signal), Infinity),
  ]);
  const { state } = spend;
  const receipt = async () =>
    download(`${id}.receipt.json`, [JSON.stringify(await call("ProofService/GetReceipt", { id }))]);
  return [
    backLink("Spends", "/spends"),
    pageHeader(
      headline(spend),
      [stateBadge(spend), " ", sentence(spend.reason)],
      audits(viewer) && button("Download receipt", receipt),
      administers(viewer) && [
        button("Report incident", () => reportIncident({ spend })),
        (state === "PENDING" || state === "AUTHORIZED") &&
          button("Cancel spend", () => cancel(spend)),
        state === "REDEEMED" && button("Reconcile", () => reconcile(spend), { look: "primary" }),
      ],
      state === "PENDING" && linkButton("Open card", `/confirm/${id}`, "primary"),
    ),
    state === "REDEEMED" &&
      notice(
        "warn",
        "Its executor has not said whether the money moved. It stays counted until someone does.",
      ),
    spend.erased && notice("plain", "Its arguments, preview and memo were erased."),
    h(
      "div",
      { class: "columns" },
      h(
        "div",
        { class: "stack" },
        panel("Details", details(spend)),
        spend.cap && panel("The cap that denied it", meter(spend.cap)),
        previewPanel(spend),
        agentWords(spend),
      ),
      story && panel("Timeline", h("ol", { class: "timeline" }, story.items.map(event))),
    ),
  ];
}

/** @param {Api<"Spend">} spend */
function details(spend) {
  const version = spend.policyVersion;
  return facts({
    "Told to the agent": spend.message,
    Settled: money(spend.settledAmount),
    Refunded: money(spend.refundedAmount),
    Destination: spend.destination && h("code", { class: "address" }, spend.destination),
    For: quantities(spend.quantities),
    Delivered: quantities(spend.settledQuantities),
    Agent: spend.agent,
    Team: spend.team,
    Tool: spend.tool,
    "Paid by": spend.selfPaid ? "The agent itself" : spend.executor,
    "Approved by": spend.approvals?.map(({ email, role, signature }) =>
      h("p", {}, `${email} (${role?.toLowerCase()})${signature ? ", with a passkey" : ""}`),
    ),
    Grant: spend.grantId,
    Policy: version && h("a", { href: `/budgets/policy?version=${version}` }, `Version ${version}`),
    Note: spend.note,
    Asked: moment(spend.createTime),
    Id: h("code", {}, spend.id),
  });
}

/** @param {Api<"Record">} record */
function event({ entry = {}, actor, summary, details }) {
  const state = entry.step?.spend?.state;
  return h(
    "li",
    { class: STATE_TONES[state ?? ""] ?? "plain" },
    h("p", { class: "summary" }, summary),
    details?.note && h("p", {}, "Note: ", h("q", {}, details.note)),
    h("small", {}, moment(entry.time), ` · ${actor} · entry ${entry.sequence}`),
  );
}
