import assert from "node:assert/strict";
import { addAuthenticator, heading, press, see, signIn, visit } from "../rig/browser.js";
import { LISTED, listen, OWNER, POLICY, UNLISTED, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const { server, scenario } = await suite();

const APPROVE = "Approve 150.00 USD";
const reviewedBy = (fields) => POLICY.replace("100.00 USD }", `100.00 USD, ${fields} }`);
const outcome = (page, text) => see(page.getByRole("status"), text);
const refusal = (page, text) => see(page.getByRole("alert"), text);

async function openCard(page, { policy, fields } = {}) {
  const made = await workspace(server, policy);
  const spend = await made.ask("150.00", fields);
  await signIn(page, made, `/confirm/${spend.id}`);
  return { ...made, card: spend, now: () => made.spend(spend) };
}

scenario("a card arrives in the queue by itself, and is approved by keyboard", async (page) => {
  const made = await workspace(server);
  await signIn(page, made, "/confirm");
  await see(page, "Nothing is waiting");
  const spend = await made.ask("150.00");
  await page.getByRole("link", { name: "150.00 USD to Print Shop" }).press("Enter");
  await see(page, "It is above 100.00 USD.");
  await page.getByLabel("Note for the agent").fill("Go ahead");
  await page.keyboard.press("Enter");
  assert.equal((await made.spend(spend)).state, "PENDING");
  for (const key of ["Tab", "Tab", "Enter"]) await page.keyboard.press(key);
  await outcome(page, "Authorized");
  const { state, note, approvals } = await made.spend(spend);
  assert.deepEqual([state, note, approvals[0].email], ["AUTHORIZED", "Go ahead", OWNER]);
});

scenario("a card that is declined leaves an open queue", async (page) => {
  const { now } = await openCard(page);
  const queue = await page.context().newPage();
  await visit(queue, "/confirm");
  await see(queue, "1 card waiting");
  await page.getByLabel("Note for the agent").fill("Too dear");
  await press(page, "Decline");
  await outcome(page, "Declined");
  await see(queue, "Nothing is waiting");
  const { state, note } = await now();
  assert.deepEqual([state, note], ["DECLINED", "Too dear"]);
});

scenario("a changed destination is marked, and takes more than a click", async (page) => {
  const { now } = await openCard(page, { fields: { destination: UNLISTED } });
  assert.deepEqual(await page.locator(".destinations code").allTextContents(), [LISTED, UNLISTED]);
  assert.deepEqual(await page.locator(".destinations .new mark").allTextContents(), ["62", "1"]);
  let clicks = 0;
  page.on("request", (request) => {
    if (request.url().endsWith("ApproveSpend")) clicks++;
  });
  await press(page, APPROVE);
  await page.getByLabel("I confirmed this destination").check();
  await page.getByLabel("First 3 letters or digits underlined").fill("890");
  await press(page, APPROVE);
  assert.equal((await now()).state, "PENDING");
  await page.getByLabel("First 3 letters or digits underlined").fill("621");
  await press(page, APPROVE);
  await outcome(page, "Authorized");
  assert.equal(clicks, 1);
});

scenario("a demanded passkey signs the card's digest", async (page) => {
  const authenticator = await addAuthenticator(page);
  const { card, now } = await openCard(page, { policy: reviewedBy("passkey: true") });
  await press(page, APPROVE);
  await refusal(page, "you have none");
  await visit(page, "/account");
  await press(page, "Add a passkey");
  await see(page, "Passkey added");

  await visit(page, `/confirm/${card.id}`);
  await authenticator.verifies(false);
  await press(page, APPROVE);
  await refusal(page, "No passkey was used");
  assert.equal((await now()).state, "PENDING");
  await authenticator.verifies(true);
  await press(page, APPROVE);
  await outcome(page, "Authorized");
  const { challenge } = JSON.parse(atob((await now()).approvals[0].signature.clientData));
  assert.equal(Buffer.from(challenge, "base64url").toString(), `approve ${card.card.digest}`);
});

for (const second of [APPROVE, "Decline"]) {
  scenario(`two tabs racing (${APPROVE}, ${second}) decide once, and agree`, async (page) => {
    const { card, now, owner } = await openCard(page);
    const other = await page.context().newPage();
    await visit(other, `/confirm/${card.id}`);
    // Each click is held until both are on their way, so neither tab has seen the other's.
    const held = [];
    await page.context().route("**/outlay.v1.ApprovalService/*", (route) => {
      if (held.push(route) === 2) for (const each of held) each.continue();
    });
    await Promise.all([press(page, APPROVE), press(other, second)]);
    await outcome(page, /^(Authorized|Declined)$/);
    const { state } = await now();
    for (const tab of [page, other]) await outcome(tab, new RegExp(`^${state}$`, "i"));
    const { records } = await owner("LedgerService/ListEntries", { filter: { spendId: card.id } });
    assert.deepEqual(
      records.map(({ entry }) => entry.step.spend.state),
      ["PENDING", state],
    );
  });
}

scenario("a quorum shows its votes as they come", async (page) => {
  const made = await workspace(server, reviewedBy("by: approver, quorum: 2"));
  const approver = await made.member("approver@example.com", "APPROVER");
  const { id, card } = await made.ask("150.00");
  await signIn(page, made, `/confirm/${id}`);
  await see(page, "2 approvers");
  await page.getByLabel("Note for the agent").fill("Half typed");
  await approver("ApprovalService/ApproveSpend", { id, cardDigest: card.digest });
  await see(page, "approver@example.com");
  await press(page, APPROVE);
  await outcome(page, "Authorized");
  assert.equal((await made.spend({ id })).note, "Half typed");
});

scenario("an approver who is demoted with the card open cannot approve", async (page) => {
  const made = await workspace(server, reviewedBy("by: approver"));
  const email = "approver@example.com";
  await made.member(email, "APPROVER");
  const spend = await made.ask("150.00");
  await signIn(page, made, `/confirm/${spend.id}`, email);
  await made.owner("WorkspaceService/SetMemberRole", { email, role: "AUDITOR" });
  await press(page, APPROVE);
  await refusal(page, /auditor|role/i);
  assert.equal((await made.spend(spend)).state, "PENDING");
  await page.reload();
  await see(page, "An auditor reads cards");
  assert.equal(await page.getByRole("button", { name: APPROVE }).count(), 0);
});

scenario("a preview that drifts at its resolver stops the click", async (page, { t }) => {
  const recipients = ["a@example.com"];
  const resolver = await listen((_, response) => response.end(JSON.stringify({ recipients })));
  t.after(resolver.close);
  const made = await workspace(server);
  await made.owner("ResolverService/SetResolver", { tool: "pay", url: resolver.url });
  const spend = await made.ask("150.00");
  await signIn(page, made, `/confirm/${spend.id}`);
  await see(page, "a@example.com");
  recipients.push("b@example.com");
  await press(page, APPROVE);
  await refusal(page, /preview/);
  assert.equal((await made.spend(spend)).state, "PENDING");
  recipients.pop();
  await press(page, APPROVE);
  await outcome(page, "Authorized");
});

scenario("with no resolver, the person brings a fresh preview", async (page) => {
  const { now } = await openCard(page, { fields: { preview: '{"copies": 400}' } });
  const fresh = page.getByLabel("Fresh preview");
  assert.equal(await fresh.inputValue(), "");
  await fresh.fill('{"copies": 401}');
  await press(page, APPROVE);
  await refusal(page, /preview/);
  assert.equal((await now()).state, "PENDING");
  await fresh.fill('{ "copies": 400 }');
  await press(page, APPROVE);
  await outcome(page, "Authorized");
});

scenario("another workspace's card looks like none", async (page) => {
  const { id } = await (await workspace(server)).ask("150.00");
  await signIn(page, await workspace(server), `/confirm/${id}`);
  await heading(page, "Nothing to show");
  assert.doesNotMatch(await page.content(), /Print Shop/);
});

scenario("a declined card speaks to the person, and leaves the count at once", async (page) => {
  const made = await workspace(server, POLICY.replace("100.00", "1000.00"));
  const { id } = await made.ask("1500.00");
  await page.clock.install();
  await signIn(page, made, `/confirm/${id}`);
  await see(page, "It is above 1,000.00 USD.");
  await see(page.locator(".count"), "1");
  // No poll can bring the count.
  await page.clock.pauseAt(Date.now() + 30_000);
  await press(page, "Decline");
  await see(page, "Nothing will be paid");
  assert.equal(await page.getByText("Approved by").isVisible(), false);
  await page.locator(".count:empty").waitFor({ state: "attached" });
});
