import { call } from "../api/client.js";
import { withQuery } from "../app/navigation.js";
import { administers, decides } from "../app/roles.js";
import { money, readMoney } from "../format/money.js";
import { DAY_MILLISECONDS, moment } from "../format/time.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { h } from "../ui/element.js";
import { choiceField, fieldRow, textField } from "../ui/form.js";
import { empty, pageHeader } from "../ui/page.js";
import { PAGE_SIZE, pagedTable } from "../ui/table.js";

/** The longest is a day short of the API's limit, so that a fast clock is not refused. */
const DAYS = { 1: "1 day", 7: "7 days", 14: "14 days", 30: "30 days" };

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  /** @type {import("../ui/table.js").Column<Api<"Grant">>[]} */
  const columns = [
    [
      "Payee",
      ({ payee, agent }) => [
        h("a", { href: withQuery("/spends", { payee }) }, payee),
        h("small", {}, agent ? `For agent ${agent}` : "For any agent"),
      ],
    ],
    ["Left", ({ left, limit }) => [money(left), h("small", {}, `of ${money(limit)}`)], "tight"],
    ["Granted by", ({ email }) => email],
    ["Ends", ({ expireTime }) => moment(expireTime), "tight"],
  ];
  /** @param {Api<"Grant">} grant */
  const actions = (grant) =>
    (administers(viewer) || grant.memberId === viewer.member?.id) &&
    button("Revoke", () => revoke(grant), {
      look: "quiet",
      about: `${money(grant.limit)} to ${grant.payee}`,
    });
  if (decides(viewer)) columns.push(["Actions", actions, "buttons"]);
  return [
    pageHeader(
      "Grants",
      "Approvals given beforehand, so that routine spends raise no card.",
      decides(viewer) && button("Create grant", create, { look: "primary" }),
    ),
    await pagedTable(
      columns,
      async (pageToken) => {
        const page = await call(
          "GrantService/ListGrants",
          { pageToken, pageSize: PAGE_SIZE },
          { signal },
        );
        return [page.grants, page.nextPageToken];
      },
      empty(
        "No grants in force",
        "A grant approves spends to one payee, up to a total and a date.",
      ),
    ),
  ];
}

function create() {
  return change({
    title: "Create grant",
    text: "Spends that your click alone would approve are authorized in your name. Caps still hold, and a quorum, an “always” rule or a doubt about the destination still raises a card.",
    fields: [
      fieldRow(
        textField("Payee", "payee", { required: true, hint: "One that is listed." }),
        textField("Only this agent", "agent", { placeholder: "Any agent" }),
      ),
      fieldRow(
        textField("Up to a total of", "limit", { required: true, hint: "Such as 500.00 USD." }),
        choiceField("Lasts", "days", DAYS, { value: "7" }),
      ),
    ],
    submit: "Create",
    action(values) {
      const end = Date.now() + Number(values.text("days")) * DAY_MILLISECONDS;
      return call("GrantService/CreateGrant", {
        payee: values.text("payee"),
        agent: values.text("agent"),
        limit: readMoney(values.text("limit")),
        expireTime: new Date(end).toISOString(),
      });
    },
    done: "Grant created.",
  });
}

/** @param {Api<"Grant">} grant */
function revoke({ id, payee }) {
  return change({
    title: `Revoke the grant for ${payee}?`,
    text: "Its spends that wait for an executor are withdrawn, and new ones raise cards again.",
    submit: "Revoke",
    danger: true,
    action: () => call("GrantService/RevokeGrant", { id }),
    done: "Grant revoked.",
  });
}
