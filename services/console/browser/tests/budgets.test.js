import assert from "node:assert/strict";
import { heading, PHONE, press, see, signIn, submit, visit } from "../rig/browser.js";
import { emptyWorkspace, POLICY, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const { server, scenario } = await suite();

const inForce = ({ owner }) => owner("PolicyService/GetPolicy");

async function draft(page, source) {
  await press(page, "YAML");
  await page.getByLabel("Policy file").fill(source);
  await press(page, "Review changes");
}

scenario("a first visit leads to a first authorized spend", async (page) => {
  const made = await emptyWorkspace(server);
  await signIn(page, made, "/");
  for (const step of ["Add payee", "Set caps", "Create agent", "Send it from here"])
    await press(page, step);
  await see(page, "Your first spend is authorized");
  await see(page, "3 caps");
  const { y, height } = await page
    .getByRole("button", { name: "Go to the overview" })
    .boundingBox();
  assert.ok(y + height <= page.viewportSize().height + 1);
  const { spends } = await made.owner("SpendService/ListSpends");
  assert.deepEqual(
    spends.map(({ agent, state }) => [agent, state]),
    [["my-agent", "AUTHORIZED"]],
  );
  await press(page, "Go to the overview");
  await heading(page, "Overview");
  await see(page, "19.00 USD left");
});

scenario("the guide says how to get a key that this tab never had", async (page) => {
  await signIn(page, await workspace(server), "/");
  await see(page, "If you no longer have it, rotate it");
});

scenario("the form shows a diff and a backtest, and keeps what it does not know", async (page) => {
  const made = await workspace(
    server,
    `# Ours.
overage_tolerance: 10%
caps:
  - { scope: agent, per: day, limit: 2000.00 USD }
  - { scope: agent, name: "007", rolling: 1h, count: 30, raise: { to: 40, until: 2099-01-01 } }
conditions:
  - name: no-gift-cards
    arguments: { category: "string?" }
    deny_when: |
      context.arguments has category &&
      context.arguments.category == "gift: #1"
`,
  );
  const before = await inForce(made);
  for (const value of ["30.00", "70.00"]) await made.ask(value);
  await signIn(page, made, "/budgets/edit");
  await press(page, "Edit 2,000.00 USD per day");
  await page.getByLabel("Limit", { exact: true }).fill("45.00 USD");
  await submit(page, "Save to draft");
  await press(page, "Edit 30 spends in any 1h");
  await submit(page, "Save to draft");
  await press(page, "Add review rule");
  await page.getByLabel("Amount", { exact: true }).fill("40.00 USD");
  await page.getByLabel("Who decides").selectOption("approver");
  await page.getByLabel("Each approval takes a passkey").check();
  await submit(page, "Save to draft");
  await press(page, "Review changes");
  await see(page.locator("del"), "limit: 2000.00 USD");
  await see(page.locator("ins"), "- { scope: agent, per: day, limit: 45.00 USD }");
  await see(page, "2 requests replayed. 1 decision would change.");
  await see(page.getByRole("row", { name: "70.00 USD to Print Shop" }), "Denied");
  assert.equal((await inForce(made)).version, before.version);

  await press(page, "Apply policy");
  await heading(page, /^Budgets$/);
  const { policy, source } = await inForce(made);
  before.policy.caps[0].limit.value = "45.00";
  const reviewRules = [
    {
      above: { value: "40.00", currency: "USD" },
      quorum: { by: "ANY_APPROVER", size: 1, passkey: true },
    },
  ];
  assert.deepEqual(policy, { ...before.policy, reviewRules });
  assert.match(source, /^# Ours\./);
});

scenario("YAML is applied as it was reviewed, after its mistakes are named", async (page) => {
  const made = await workspace(server);
  await signIn(page, made, "/budgets/edit");
  await draft(page, POLICY.replace("per: day", "per: fortnight"));
  await see(page.getByRole("alert"), "line 2");
  await draft(page, POLICY.replace("2000", "9000"));
  await see(page, "It may allow more than today");
  const source = `${POLICY.replace("2000", "3000")}# A comment stays.\n`;
  await page.getByLabel("Policy file").fill(source);
  assert.equal(await page.getByRole("button", { name: "Apply policy" }).count(), 0);
  await press(page, "Review changes");
  await press(page, "Apply policy");
  await see(page, "3,000.00 USD per day for agent wren");
  assert.equal((await inForce(made)).source, source);
});

scenario("an edit does not overwrite one that was made meanwhile", async (page) => {
  const made = await workspace(server);
  await signIn(page, made, "/budgets/edit");
  await draft(page, POLICY.replace("2000", "3000"));
  await see(page, "What changes");
  const source = POLICY.replace("2000", "10");
  await made.owner("PolicyService/ApplyPolicy", { source });
  await press(page, "Apply policy");
  await see(page.getByRole("alert"), "Start from it");
  assert.equal((await inForce(made)).source, source);
});

scenario("a draft outlasts a look at another page, but not its being applied", async (page) => {
  const made = await workspace(server);
  await signIn(page, made, "/budgets/edit");
  await press(page, "Edit 2,000.00 USD per day");
  await page.getByLabel("Limit", { exact: true }).fill("1,500.00 USD");
  await submit(page, "Save to draft");
  await visit(page, "/agents");
  await visit(page, "/budgets/edit");
  await see(page, "the draft that you left");
  await press(page, "Review changes");
  await press(page, "Apply policy");
  await heading(page, /^Budgets$/);
  assert.match((await inForce(made)).source, /limit: 1500\.00 USD/);
  await visit(page, "/budgets/edit");
  assert.equal(await page.getByRole("button", { name: "Discard draft" }).count(), 0);
});

scenario("a kept draft does not overwrite a later policy", async (page) => {
  const made = await workspace(server);
  await signIn(page, made, "/budgets/edit");
  await draft(page, POLICY.replace("2000", "3000"));
  await see(page, "What changes");
  await made.owner("PolicyService/ApplyPolicy", { source: POLICY.replace("2000", "10") });
  await page.reload();
  await see(page, "The policy has changed since");
  await press(page, "Review changes");
  await press(page, "Apply policy");
  await see(page.getByRole("alert"), "Start from it");
  await press(page, "Discard draft");
  await see(page, /^10\.00 USD per day/);
});

scenario("a phone shows a policy's limits without scrolling sideways", async (page) => {
  await page.setViewportSize(PHONE);
  await signIn(page, await workspace(server), "/budgets/policy");
  assert.ok(await page.locator("pre").evaluate((pre) => pre.scrollWidth <= pre.clientWidth));
});

scenario("a loosening waits for a second person", async (page, { newProfile }) => {
  const guarded = `${POLICY}loosening_needs_second_person: true\n`;
  const made = await workspace(server, guarded);
  await made.member("admin@example.com", "ADMIN");
  await signIn(page, made, "/budgets/edit");
  await draft(page, guarded.replace("2000", "3000"));
  await press(page, "Apply policy");
  await see(page, "A change waits for a second person");
  assert.equal(await page.getByRole("button", { name: "Review proposal" }).count(), 0);
  assert.equal((await inForce(made)).source, guarded);

  const second = await newProfile();
  await signIn(second, made, "/budgets", "admin@example.com");
  await press(second, "Review proposal");
  await see(second.locator("ins"), "3000.00 USD");
  await submit(second, "Confirm");
  assert.equal((await inForce(made)).confirmer, "admin@example.com");
});
