import { call } from "../api/client.js";
import { administers } from "../app/roles.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { h } from "../ui/element.js";
import { checkField, fieldRow, textField } from "../ui/form.js";
import { importButton } from "../ui/import.js";
import { badge } from "../ui/notice.js";
import { empty, pageHeader } from "../ui/page.js";
import { rotateKey, showSecret } from "../ui/secret.js";
import { PAGE_SIZE, searchedTable } from "../ui/table.js";

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  /** @type {import("../ui/table.js").Column<Api<"Agent">>[]} */
  const columns = [
    [
      "Agent",
      ({ name, team }) => [
        h("a", { href: `/spends?agent=${name}` }, name),
        team && h("small", {}, `Team ${team}`),
      ],
    ],
    ["Status", ({ blocked }) => (blocked ? badge("bad", "Blocked") : badge("good", "Active"))],
    ["Sponsor", ({ sponsor }) => sponsor],
    ["Tools", ({ tools }) => tools?.join(", ")],
  ];
  if (administers(viewer)) columns.push(["Actions", actions, "buttons"]);
  return [
    pageHeader(
      "Agents",
      "The programs that ask to spend. Each acts for a sponsor.",
      administers(viewer) && [
        viewer.workspace?.frozen ? button("Unfreeze", unfreeze) : button("Freeze all", freeze),
        importButton(
          "AgentService/ImportAgents",
          "agent",
          "Columns: name and tools; perhaps sponsor, team and self_settle.",
        ),
        button("Create agent", create, { look: "primary" }),
      ],
    ),
    await searchedTable(
      "Search agents",
      columns,
      (query) => async (pageToken) => {
        const page = await call(
          "AgentService/ListAgents",
          { query, pageToken, pageSize: PAGE_SIZE },
          { signal },
        );
        return [page.agents, page.nextPageToken];
      },
      empty("No agents yet", "An agent gets a key, with which it asks before it spends."),
    ),
  ];
}

/** @param {Api<"Agent">} agent */
function actions(agent) {
  const options = /** @type {const} */ ({ look: "quiet", about: agent.name });
  return [
    button("Edit", () => edit(agent), options),
    button("Rotate key", () => rotate(agent), options),
    agent.blocked
      ? button("Unblock", () => unblock(agent), options)
      : button("Block", () => block(agent), options),
  ];
}

/** @param {Api<"Agent">} agent */
function fields({ tools, sponsor, team, selfSettle }) {
  return [
    textField("Tools", "tools", {
      value: tools?.join(", "),
      required: true,
      hint: "What it may spend through, with commas between.",
    }),
    fieldRow(
      textField("Sponsor", "sponsor", {
        value: sponsor,
        placeholder: "You",
        hint: "A member's email.",
      }),
      textField("Team", "team", { value: team, placeholder: "None" }),
    ),
    checkField("It may report what its self-paid spends really cost", "selfSettle", {
      checked: selfSettle,
    }),
  ];
}

/** @param {import("../ui/form.js").Values} values */
function read(values) {
  return {
    tools: values.list("tools"),
    sponsor: values.text("sponsor"),
    team: values.text("team"),
    selfSettle: values.checked("selfSettle"),
  };
}

/** @param {Api<"AgentKey">} issued */
function showKey({ agent, key }) {
  return showSecret(`The key of ${agent?.name}`, "Give it to the agent as OUTLAY_AGENT_KEY.", key);
}

function create() {
  return change({
    title: "Create agent",
    fields: [
      textField("Name", "name", {
        required: true,
        maxlength: 64,
        hint: "Letters, digits, dots, dashes and underscores. It never changes.",
      }),
      fields({}),
    ],
    submit: "Create",
    action: (values) =>
      call("AgentService/CreateAgent", { name: values.text("name"), ...read(values) }),
    done: showKey,
  });
}

/** @param {Api<"Agent">} agent */
function edit(agent) {
  return change({
    title: `Edit ${agent.name}`,
    text: "Another sponsor or team withdraws its open spends.",
    fields: fields(agent),
    submit: "Save",
    action: (values) => call("AgentService/UpdateAgent", { name: agent.name, ...read(values) }),
    done: "Agent saved.",
  });
}

/** @param {Api<"Agent">} agent */
function rotate({ name }) {
  return rotateKey(name, () => call("AgentService/RotateAgentKey", { name }), showKey);
}

/** @param {Api<"Agent">} agent */
function block({ name }) {
  return change({
    title: `Block ${name}?`,
    text: "Its calls are refused, and its cards and the spends not yet redeemed are withdrawn for good.",
    submit: "Block",
    danger: true,
    action: () => call("AgentService/BlockAgent", { name }),
    done: `${name} is blocked.`,
  });
}

/** @param {Api<"Agent">} agent */
function unblock({ name }) {
  return change({
    title: `Unblock ${name}?`,
    text: "It can ask again. Nothing that was withdrawn comes back.",
    submit: "Unblock",
    action: () => call("AgentService/UnblockAgent", { name }),
    done: `${name} is unblocked.`,
  });
}

function freeze() {
  return change({
    title: "Freeze all agents?",
    text: "Every agent is refused. All cards, grants and spends not yet redeemed are withdrawn for good.",
    submit: "Freeze all",
    danger: true,
    action: () => call("WorkspaceService/FreezeWorkspace", {}),
    done: "All agents are frozen.",
  });
}

function unfreeze() {
  return change({
    title: "Unfreeze the workspace?",
    text: "Agents can ask again. Nothing that was withdrawn comes back.",
    submit: "Unfreeze",
    action: () => call("WorkspaceService/UnfreezeWorkspace", {}),
    done: "Agents can spend again.",
  });
}
