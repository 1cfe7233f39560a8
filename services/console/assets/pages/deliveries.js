import { call } from "../api/client.js";
import { refresh } from "../app/navigation.js";
import { administers } from "../app/roles.js";
import { moment } from "../format/time.js";
import { counted, sentence } from "../format/words.js";
import { button } from "../ui/button.js";
import { h } from "../ui/element.js";
import { badge, toast } from "../ui/notice.js";
import { backLink, empty, pageHeader } from "../ui/page.js";
import { PAGE_SIZE, pagedTable } from "../ui/table.js";

/** @param {Visit} visit */
export async function render({ viewer, id: webhookId, signal }) {
  const queued = () => {
    toast("Queued.");
    refresh();
  };
  /** @type {import("../ui/table.js").Column<Api<"Delivery">>[]} */
  const columns = [
    ["Event", ({ event, eventTime }) => [event, h("small", {}, moment(eventTime))]],
    [
      "Status",
      ({ status }) =>
        badge(
          status === "DELIVERED" ? "good" : status === "FAILED" ? "bad" : "warn",
          sentence(status),
        ),
    ],
    [
      "Last outcome",
      ({ lastOutcome, attempts }) => [lastOutcome, h("small", {}, counted(attempts, "attempt"))],
    ],
    ["Next attempt", ({ nextAttemptTime }) => moment(nextAttemptTime)],
  ];
  /** @param {Api<"Delivery">} delivery */
  const retry = ({ id, event }) =>
    button(
      "Send again",
      () => call("WebhookService/RetryDelivery", { webhookId, id }).then(queued),
      { look: "quiet", about: event },
    );
  if (administers(viewer)) columns.push(["Actions", retry, "buttons"]);

  const [{ webhooks = [] }, deliveries] = await Promise.all([
    call("WebhookService/ListWebhooks", {}, { signal }),
    pagedTable(
      columns,
      async (pageToken) => {
        const page = await call(
          "WebhookService/ListDeliveries",
          { webhookId, pageToken, pageSize: PAGE_SIZE },
          { signal },
        );
        return [page.deliveries, page.nextPageToken];
      },
      empty("Nothing was sent yet"),
    ),
  ]);
  return [
    backLink("Webhooks", "/webhooks"),
    pageHeader(
      webhooks.find(({ id }) => id === webhookId)?.origin ?? "Webhook",
      "Its deliveries of the last 30 days.",
      button("Refresh", refresh),
      administers(viewer) &&
        button(
          "Send a test",
          () => call("WebhookService/TestWebhook", { id: webhookId }).then(queued),
          { look: "primary" },
        ),
    ),
    deliveries,
  ];
}
