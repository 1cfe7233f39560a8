import { call } from "../api/client.js";
import { withQuery } from "../app/navigation.js";
import { owns } from "../app/roles.js";
import { money, readMoney } from "../format/money.js";
import { sentence } from "../format/words.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { h } from "../ui/element.js";
import { choiceField, linesField, textField } from "../ui/form.js";
import { importButton } from "../ui/import.js";
import { badge } from "../ui/notice.js";
import { empty, pageHeader } from "../ui/page.js";
import { showSecret } from "../ui/secret.js";
import { PAGE_SIZE, pagedTable } from "../ui/table.js";

const ROLES = {
  MEMBER: "Member: decides their own agents' cards",
  APPROVER: "Approver: also decides others' cards",
  ADMIN: "Admin: also manages caps, payees and agents",
  OWNER: "Owner: also manages members and review rules",
  AUDITOR: "Auditor: reads everything, changes nothing",
};

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  /** @type {import("../ui/table.js").Column<Api<"Member">>[]} */
  const columns = [
    [
      "Member",
      ({ id, email, joined }) => [
        owns(viewer) ? h("a", { href: withQuery("/account", { email }) }, email) : email,
        " ",
        id === viewer.member?.id ? badge("info", "You") : !joined && badge("plain", "Invited"),
      ],
    ],
    ["Role", ({ role }) => sentence(role)],
    [
      "Approval limit",
      ({ role, approvalLimits, tools }) =>
        role !== "AUDITOR" && [
          approvalLimits?.map(money).join(", ") ?? "Any amount",
          tools && h("small", {}, `Through ${tools.join(", ")}`),
        ],
    ],
  ];
  if (owns(viewer)) columns.push(["Actions", actions, "buttons"]);
  return [
    pageHeader(
      "Members",
      "The people in this workspace. A change of role holds from their next click.",
      owns(viewer) && [
        importButton("WorkspaceService/ImportMembers", "member", "Columns: email and role."),
        button("Invite member", () => invite({}), { look: "primary" }),
      ],
    ),
    await pagedTable(
      columns,
      async (pageToken) => {
        const page = await call(
          "WorkspaceService/ListMembers",
          { pageToken, pageSize: PAGE_SIZE },
          { signal },
        );
        return [page.members, page.nextPageToken];
      },
      empty("No members"),
    ),
  ];
}

/** @param {Api<"Member">} member */
function actions(member) {
  const options = /** @type {const} */ ({ look: "quiet", about: member.email });
  return [
    !member.joined && button("Invite again", () => invite(member), options),
    button("Role", () => setRole(member), options),
    member.role !== "AUDITOR" && button("Limits", () => setLimits(member), options),
    button("Remove", () => remove(member), options),
  ];
}

/** @param {Api<"Member">} member */
function invite({ email, role }) {
  return change({
    title: "Invite member",
    fields: [
      textField("Email", "email", { value: email, inputmode: "email", required: true }),
      choiceField("Role", "role", ROLES, { value: role }),
    ],
    submit: "Create invite",
    action: (values) =>
      call("WorkspaceService/AddMember", {
        email: values.text("email"),
        role: values.choice("role"),
      }),
    done: ({ member, invite }) =>
      showSecret(
        `The invite of ${member?.email}`,
        "Send them this link. It works once, within 7 days.",
        `${location.origin}/invite#${invite}`,
      ),
  });
}

/** @param {Api<"Member">} member */
function setRole({ email, role }) {
  return change({
    title: `The role of ${email}`,
    fields: choiceField("Role", "role", ROLES, { value: role }),
    submit: "Save",
    action: (values) =>
      call("WorkspaceService/SetMemberRole", { email, role: values.choice("role") }),
    done: "Role changed.",
  });
}

/** @param {Api<"Member">} member */
function setLimits({ email, approvalLimits = [], tools }) {
  return change({
    title: `What ${email} may approve`,
    fields: [
      linesField("Largest spend", "limits", {
        value: approvalLimits.map(({ value, currency }) => `${value} ${currency}`).join("\n"),
        rows: 2,
        placeholder: "Any amount",
        hint: "A line for each currency, such as 500 USD. With a limit, they approve nothing in other currencies.",
      }),
      textField("Only these tools", "tools", { value: tools?.join(", "), placeholder: "Any tool" }),
    ],
    submit: "Save",
    action(values) {
      const [limits, only] = [values.list("limits", "\n").map(readMoney), values.list("tools")];
      return call("WorkspaceService/SetMemberLimits", {
        email,
        approvalLimits: limits,
        anyAmount: limits.length === 0,
        tools: only,
        anyTool: only.length === 0,
      });
    },
    done: "Limits saved.",
  });
}

/** @param {Api<"Member">} member */
function remove({ email }) {
  return change({
    title: `Remove ${email}?`,
    text: "They are signed out everywhere, and the agents that they sponsor are denied.",
    submit: "Remove",
    danger: true,
    action: () => call("WorkspaceService/RemoveMember", { email }),
    done: "Member removed.",
  });
}
