// From an empty workspace to its first authorized spend.

import { call } from "../../api/client.js";
import { refresh } from "../../app/navigation.js";
import { poll } from "../../app/poll.js";
import { counted } from "../../format/words.js";
import { button } from "../../ui/button.js";
import { fill, h } from "../../ui/element.js";
import { fieldRow, form, textField } from "../../ui/form.js";
import { icon } from "../../ui/icon.js";
import { notice, problemArea } from "../../ui/notice.js";
import { pageHeader } from "../../ui/page.js";
import { copyable } from "../../ui/secret.js";
import { spendLink } from "../../ui/spend.js";
import { toYaml } from "../budgets/yaml.js";

/** @import { Child } from "../../ui/element.js" */

/**
 * The key of the agent made here. It is kept only in memory, for the last step.
 * @type {Api<"AgentKey"> | undefined}
 */
let issued;
addEventListener("signedout", () => {
  issued = undefined;
});

/**
 * @param {Api<"PolicyVersion"> | undefined} policy
 * @param {AbortSignal} signal
 */
export async function guide(policy, signal) {
  const [{ payees: [payee] = [] }, { agents: [agent] = [] }, { executors = [] }] =
    await Promise.all([
      call("PayeeService/ListPayees", { pageSize: 1 }, { signal }),
      call("AgentService/ListAgents", { pageSize: 1 }, { signal }),
      call("ExecutorService/ListExecutors", { pageSize: 1000 }, { signal }),
    ]);
  const served = executors.some(({ tools }) => tools?.includes(agent?.tools?.[0] ?? ""));
  /** @type {[title: string, done: string | undefined, body: () => Child][]} */
  const steps = [
    ["List a payee", payee?.name, payeeStep],
    ["Set caps", policy && counted(policy.policy?.caps?.length, "cap"), capsStep],
    ["Create an agent", agent?.name, agentStep],
    [
      "Make a first spend",
      undefined,
      () => agent && payee && spendStep(agent, payee, policy, served, signal),
    ],
  ];
  const current = steps.findIndex(([, done]) => !done);
  return [
    pageHeader(
      "Get started",
      "Outlay denies everything until you say what is allowed. Four steps lead to a first authorized spend.",
    ),
    h(
      "ol",
      { class: "sheet steps" },
      steps.map(([title, done, body], index) =>
        h(
          "li",
          { class: done && "done", "aria-current": index === current && "step" },
          h("span", { class: "step-mark" }, done ? icon("check") : index + 1),
          h(
            "div",
            { class: "stack" },
            h("div", {}, h("h2", {}, title), done && h("small", {}, done)),
            index === current && body(),
          ),
        ),
      ),
    ),
  ];
}

function payeeStep() {
  return form({
    fields: [
      h(
        "p",
        { class: "muted" },
        "Agents can pay only those whom you list, at the destinations that you give.",
      ),
      fieldRow(
        textField("Payee", "name", { required: true, value: "example-shop" }),
        textField("Destination", "destination", {
          required: true,
          value: "https://shop.example",
          hint: "An IBAN, account, wallet, merchant id or origin.",
        }),
      ),
    ],
    submit: "Add payee",
    action: (values) =>
      call("PayeeService/AddPayee", {
        name: values.text("name"),
        destinations: [values.text("destination")],
      }).then(refresh),
  });
}

function capsStep() {
  return form({
    fields: [
      h(
        "p",
        { class: "muted" },
        "No spend ever passes a cap. Start small: you can raise them, and add review rules, under Budgets.",
      ),
      fieldRow(
        textField("Each spend", "spend", { required: true, value: "5.00 USD" }),
        textField("Each agent, a day", "day", { required: true, value: "20.00 USD" }),
        textField("All agents, a month", "month", { required: true, value: "50.00 USD" }),
      ),
    ],
    submit: "Set caps",
    async action(values) {
      const source = toYaml({
        time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
        caps: [
          { scope: "agent", per: "spend", limit: values.text("spend") },
          { scope: "agent", per: "day", limit: values.text("day") },
          { scope: "workspace", per: "month", limit: values.text("month") },
        ],
      });
      await call("PolicyService/ApplyPolicy", { source, baseVersion: "0" });
      refresh();
    },
  });
}

function agentStep() {
  return form({
    fields: [
      h("p", { class: "muted" }, "An agent asks with its own key, and you are its sponsor."),
      fieldRow(
        textField("Agent", "name", { required: true, value: "my-agent" }),
        textField("Tool", "tool", {
          required: true,
          value: "pay",
          hint: "What it spends through.",
        }),
      ),
    ],
    submit: "Create agent",
    async action(values) {
      issued = await call("AgentService/CreateAgent", {
        name: values.text("name"),
        tools: [values.text("tool")],
      });
      refresh();
    },
  });
}

/**
 * @param {Api<"Agent">} agent
 * @param {Api<"Payee">} payee
 * @param {Api<"PolicyVersion"> | undefined} policy
 * @param {boolean} served Whether an executor pays for its tool.
 * @param {AbortSignal} signal
 */
function spendStep(agent, payee, policy, served, signal) {
  const credential = issued?.agent?.name === agent.name ? issued?.key : undefined;
  const currency = policy?.policy?.caps?.find((cap) => cap.limit)?.limit?.currency ?? "USD";
  const request = {
    idempotencyKey: `first-${Date.now()}`,
    tool: agent.tools?.[0],
    payee: payee.name,
    destination: payee.destinations?.[0]?.address,
    amount: { value: "1", currency },
  };
  const command = [
    `curl ${location.origin}/outlay.v1.SpendService/RequestSpend`,
    `-H "authorization: Bearer $OUTLAY_AGENT_KEY"`,
    "-H 'content-type: application/json'",
    `-d '${JSON.stringify(request).replaceAll("'", "\\u0027")}'`,
  ].join(" \\\n  ");

  const result = h("div", { role: "status", class: "stack" });
  const { element: problem, report } = problemArea();
  let shown = "";
  /** @param {Api<"Spend">} [spend] */
  function show(spend) {
    if (!spend || shown === `${spend.id}/${spend.steps}`) return;
    shown = `${spend.id}/${spend.steps}`;
    fill(
      result,
      spend.authorizeTime
        ? notice(
            "good",
            h("strong", {}, "Your first spend is authorized"),
            h("p", {}, spendLink(spend), " is in the ledger."),
          )
        : notice("warn", spendLink(spend), h("p", {}, spend.message)),
      h("div", { class: "actions" }, button("Go to the overview", refresh, { look: "primary" })),
    );
    result.scrollIntoView({ block: "nearest" });
  }
  poll(signal, 1500, async () =>
    show((await call("SpendService/ListSpends", { pageSize: 1 }, { signal })).spends?.[0]),
  );
  const send = async () => show(await call("SpendService/RequestSpend", request, { credential }));
  return [
    !credential &&
      h(
        "p",
        { class: "muted" },
        "Set OUTLAY_AGENT_KEY to the agent's key. If you no longer have it, rotate it under ",
        h("a", { href: "/agents" }, "Agents"),
        ".",
      ),
    credential && [
      h("p", { class: "muted" }, "This is the agent's key. Save it now: only this tab has it."),
      copyable(`export OUTLAY_AGENT_KEY=${credential}`, "the key"),
    ],
    h(
      "p",
      { class: "muted" },
      `Ask for 1 ${currency} as ${agent.name}. `,
      served
        ? h("strong", {}, "An executor serves its tool, so this may really be paid.")
        : "No money moves, but it counts in your caps until you cancel it.",
    ),
    copyable(command, "the command"),
    problem,
    credential && h("div", { class: "actions" }, button("Send it from here", send, { report })),
    result,
  ];
}
