import { call } from "../api/client.js";
import { administers } from "../app/roles.js";
import { counted } from "../format/words.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { h } from "../ui/element.js";
import { checkField, choiceField, textField } from "../ui/form.js";
import { badge, toast } from "../ui/notice.js";
import { empty, pageHeader } from "../ui/page.js";
import { showSecret } from "../ui/secret.js";
import { pagedTable } from "../ui/table.js";

/** @type {Record<string, string>} */
const FORMATS = { STANDARD: "Signed JSON", SLACK: "Slack", NTFY: "ntfy" };

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  /** @type {string[]} */
  let known = [];
  /** @type {import("../ui/table.js").Column<Api<"Webhook">>[]} */
  const columns = [
    [
      "Endpoint",
      ({ id, origin, format = "STANDARD" }) => [
        h("a", { href: `/webhooks/${id}` }, origin),
        h("small", {}, FORMATS[format]),
      ],
    ],
    ["Status", ({ stopped }) => (stopped ? badge("bad", "Stopped") : badge("good", "Active"))],
    [
      "Events",
      ({ events = [] }) =>
        events.length > 3 ? counted(events.length, "event") : events.join(", "),
    ],
  ];
  if (administers(viewer))
    columns.push(["Actions", (webhook) => actions(webhook, known), "buttons"]);
  return [
    pageHeader(
      "Webhooks",
      "Send cards, outcomes, alerts and checkpoints to your own systems, Slack or ntfy.",
      administers(viewer) && button("Add webhook", () => add(known), { look: "primary" }),
    ),
    await pagedTable(
      columns,
      async (pageToken) => {
        const page = await call("WebhookService/ListWebhooks", { pageToken }, { signal });
        known = page.events ?? [];
        return [page.webhooks, page.nextPageToken];
      },
      empty("No webhooks yet", "Add one, and approvers hear of a card as soon as it is raised."),
    ),
  ];
}

/**
 * @param {Api<"Webhook">} webhook
 * @param {string[]} known
 */
function actions(webhook, known) {
  const options = /** @type {const} */ ({ look: "quiet", about: webhook.origin });
  return [
    button("Edit", () => edit(webhook, known), options),
    webhook.format === "STANDARD" && button("Rotate secret", () => rotate(webhook), options),
    button("Remove", () => remove(webhook), options),
  ];
}

/**
 * @param {string[]} known
 * @param {string[]} chosen
 */
function eventFields(known, chosen) {
  return h(
    "fieldset",
    {},
    h("legend", {}, "Events"),
    h(
      "div",
      { class: "checks" },
      known.map((value) => checkField(value, "events", { value, checked: chosen.includes(value) })),
    ),
  );
}

/** @param {Api<"WebhookSecret">} made */
function showSigningSecret({ secret }) {
  if (!secret) return toast("Webhook added.");
  return showSecret(
    "The signing secret",
    "Verify each message with it, as Standard Webhooks describes.",
    secret,
  );
}

/** @param {string[]} known */
function add(known) {
  return change({
    title: "Add webhook",
    fields: [
      textField("URL", "url", { type: "url", required: true, placeholder: "https://" }),
      choiceField("Format", "format", FORMATS),
      eventFields(known, []),
      h(
        "small",
        {},
        "With none chosen, signed JSON gets every event; Slack and ntfy get cards and cap alerts.",
      ),
    ],
    submit: "Add",
    action: (values) =>
      call("WebhookService/CreateWebhook", {
        url: values.text("url"),
        format: values.choice("format"),
        events: values.list("events"),
      }),
    done: showSigningSecret,
  });
}

/**
 * @param {Api<"Webhook">} webhook
 * @param {string[]} known
 */
function edit({ id, origin, events = [], stopped }, known) {
  return change({
    title: `Edit ${origin}`,
    text: stopped ? "It answered 410 Gone. Saving starts it again." : undefined,
    fields: [
      textField("New URL", "url", {
        type: "url",
        hint: "The present one may hold a secret, so it is not shown. Leave this empty to keep it.",
      }),
      eventFields(known, events),
    ],
    submit: "Save",
    action(values) {
      if (!values.checked("events")) throw new Error("Choose at least one event.");
      return call("WebhookService/UpdateWebhook", {
        id,
        url: values.text("url"),
        events: values.list("events"),
      });
    },
    done: "Webhook saved.",
  });
}

/** @param {Api<"Webhook">} webhook */
function rotate({ id }) {
  return change({
    title: "Rotate the signing secret?",
    text: "For 24 hours, messages are signed with the old secret too.",
    fields: checkField("Stop signing with the old one at once", "immediately"),
    submit: "Rotate secret",
    action: (values) =>
      call("WebhookService/RotateWebhookSecret", {
        id,
        immediately: values.checked("immediately"),
      }),
    done: showSigningSecret,
  });
}

/** @param {Api<"Webhook">} webhook */
function remove({ id, origin }) {
  return change({
    title: `Remove ${origin}?`,
    text: "What waits for it is not sent.",
    submit: "Remove",
    danger: true,
    action: () => call("WebhookService/RemoveWebhook", { id }),
    done: "Webhook removed.",
  });
}
