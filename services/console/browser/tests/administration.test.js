import assert from "node:assert/strict";
import { heading, press, see, signIn, submit, visit } from "../rig/browser.js";
import { LISTED, listen, UNLISTED, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const { server, scenario } = await suite();

const field = (page, label) => page.getByRole("dialog").getByLabel(label, { exact: true });

async function takeSecret(page) {
  const secret = await page.locator("dialog .copyable code").textContent();
  await submit(page, "Done");
  return secret;
}

async function checkFile(page, csv) {
  await press(page, "Import CSV");
  await page
    .getByLabel("CSV file")
    .setInputFiles({ name: "rows.csv", mimeType: "text/csv", buffer: Buffer.from(csv) });
  await submit(page, "Check file");
}

scenario("an agent is created, rotated, blocked and frozen", async (page) => {
  const made = await workspace(server);
  const use = (key) =>
    server.as(key)("SpendService/RequestSpend", {
      dryRun: true,
      tool: "pay",
      payee: "Print Shop",
      amount: { value: "1", currency: "USD" },
    });
  await signIn(page, made, "/agents");
  await press(page, "Create agent");
  await field(page, "Name").fill("wren");
  await field(page, "Tools").fill("pay, search");
  await press(page, "Create");
  await see(page.getByRole("dialog").getByRole("alert"), "wren");
  await field(page, "Name").fill("finch");
  await submit(page, "Create");
  const first = await takeSecret(page);
  assert.equal((await use(first)).state, "AUTHORIZED");

  await press(page, "Rotate key finch");
  await submit(page, "Rotate key");
  const second = await takeSecret(page);
  await assert.rejects(use(first), /BAD_CREDENTIAL/);
  await press(page, "Block finch");
  await submit(page, "Block");
  await assert.rejects(use(second), /AGENT_BLOCKED/);
  await press(page, "Unblock finch");
  await submit(page, "Unblock");
  await press(page, "Freeze all");
  await submit(page, "Freeze all");
  await see(page, "This workspace is frozen");
  await assert.rejects(use(second), /WORKSPACE_FROZEN/);
  await press(page, "Unfreeze");
  await submit(page, "Unfreeze");
  assert.equal((await use(second)).state, "AUTHORIZED");
});

scenario("an owner creates, rotates and removes an executor", async (page) => {
  const made = await workspace(server);
  await made.member("admin@example.com", "ADMIN");
  const use = (key) => server.as(key)("SpendService/ListSpends");
  await signIn(page, made, "/executors");
  await press(page, "Create executor");
  await field(page, "Name").fill("bank");
  await field(page, "Tools").fill("pay, refund");
  await submit(page, "Create");
  const first = await takeSecret(page);
  await see(page.getByRole("row", { name: "bank" }), "pay, refund");
  const { id } = await made.ask("10.00");
  await server.as(first)("SpendService/RedeemSpend", { id, attemptId: "the-first-attempt" });

  await press(page, "Rotate key bank");
  await submit(page, "Rotate key");
  const second = await takeSecret(page);
  await assert.rejects(use(first), /BAD_CREDENTIAL/);
  await use(second);
  await press(page, "Remove bank");
  await submit(page, "Remove");
  await see(page, "No executors yet");
  await assert.rejects(use(second), /BAD_CREDENTIAL/);

  await signIn(page, made, "/executors", "admin@example.com");
  assert.equal(await page.locator("main .button").count(), 0);
});

scenario("a grant answers for its maker until it is revoked", async (page, { newProfile }) => {
  const made = await workspace(server);
  await signIn(page, made, "/grants");
  await press(page, "Create grant");
  await field(page, "Payee").fill("Print Shop");
  await field(page, "Up to a total of").fill("1200");
  await field(page, "Lasts").selectOption("30");
  await press(page, "Create");
  await see(page.getByRole("dialog").getByRole("alert"), "a number and a currency");
  await field(page, "Up to a total of").fill("1,200.00 USD");
  await submit(page, "Create");
  assert.equal((await made.ask("150.00")).state, "AUTHORIZED");
  await page.reload();
  await see(page.getByRole("row", { name: "Print Shop" }), "1,050.00 USD");

  const theirs = await newProfile();
  for (const [email, role, offered] of [
    ["approver@example.com", "APPROVER", ["Create grant"]],
    ["auditor@example.com", "AUDITOR", []],
  ]) {
    await made.member(email, role);
    await signIn(theirs, made, "/grants", email);
    await see(theirs, "1,050.00 USD");
    assert.deepEqual(await theirs.locator("main .button").allTextContents(), offered);
  }

  await press(page, "Revoke 1,200.00 USD to Print Shop");
  await submit(page, "Revoke");
  await see(page, "No grants in force");
  assert.equal((await made.ask("160.00")).state, "PENDING");
});

scenario("an auditor has no approval limit to set", async (page) => {
  const made = await workspace(server);
  await made.member("auditor@example.com", "AUDITOR");
  await signIn(page, made, "/members");
  const row = page.getByRole("row", { name: "auditor@example.com" });
  assert.deepEqual(await row.getByRole("button").allTextContents(), ["Role", "Remove"]);
});

scenario("a long list is paged and searched", async (page) => {
  const made = await workspace(server);
  const rows = Array.from({ length: 70 }, (_, index) => `agent-${100 + index},pay\n`);
  await made.owner("AgentService/ImportAgents", { csv: `name,tools\n${rows.join("")}` });
  await signIn(page, made, "/agents");
  assert.equal(await page.locator("tbody tr").count(), 50);
  await press(page, "Show more");
  await see(page, "wren");
  assert.equal(await page.locator("tbody tr").count(), 71);
  await page.getByLabel("Search agents").fill("agent-16");
  await page.getByText("wren").waitFor({ state: "detached" });
  assert.equal(await page.locator("tbody tr").count(), 10);
});

scenario("payees are imported only after a clean dry run, and then edited", async (page) => {
  const made = await workspace(server);
  const listed = async () =>
    (await made.owner("PayeeService/ListPayees")).payees.map(({ name, destinations }) => [
      name,
      ...destinations.map(({ address }) => address),
    ]);
  await signIn(page, made, "/payees");
  await checkFile(page, "name,destination\nGood,acct_1\nBad,DE00370400440532013000\n");
  await see(page.getByRole("dialog"), /row 3/i);
  await submit(page, "Close");
  await checkFile(
    page,
    `\ufeffName;Destination\r\nCafé Açores;acct_2\r\nPrint Shop;${UNLISTED}\r\n`,
  );
  await see(page, "1 new, 1 changed, 0 unchanged.");
  assert.deepEqual(await listed(), [["Print Shop", LISTED]]);
  await submit(page, "Import");
  await see(page, "First payment is reviewed");

  await press(page, "Edit Café Açores");
  await field(page, "Destinations").fill("acct_2\nacct_3");
  await submit(page, "Save");
  assert.deepEqual(await listed(), [
    ["Café Açores", "acct_2", "acct_3"],
    ["Print Shop", UNLISTED],
  ]);
  await press(page, "Remove Print Shop");
  await submit(page, "Remove");
  assert.equal((await listed()).length, 1);
});

scenario(
  "a member is invited, sees only what the role can use, and is removed",
  async (page, { newProfile }) => {
    const made = await workspace(server);
    const email = "new@example.com";
    await signIn(page, made, "/members");
    await press(page, "Invite member");
    await field(page, "Email").fill(email);
    await submit(page, "Create invite");
    const theirs = await newProfile();
    await theirs.goto(await takeSecret(page));
    await press(theirs, "Accept invite");
    await theirs.getByRole("link", { name: "Not now" }).click();
    await heading(theirs, "Overview");
    assert.doesNotMatch(await theirs.getByRole("navigation").textContent(), /Ledger|Webhooks/);
    for (const path of ["/budgets", "/budgets/policy", "/agents", "/payees", "/members"]) {
      await visit(theirs, path);
      assert.match(await theirs.title(), new RegExp(path.split("/")[1], "i"));
      assert.deepEqual(
        await theirs.locator("main .button:not([type=submit])").allTextContents(),
        [],
      );
    }
    await visit(theirs, "/ledger");
    await heading(theirs, "Not for your role");

    await press(page, `Role ${email}`);
    await field(page, "Role").selectOption("ADMIN");
    await submit(page, "Save");
    await theirs.reload();
    await heading(theirs, "Ledger");
    await press(page, `Limits ${email}`);
    await field(page, "Largest spend").fill("1500 usd");
    await submit(page, "Save");
    await see(page.getByRole("row", { name: email }), "1,500.00 USD");
    await press(page, `Remove ${email}`);
    await submit(page, "Remove");
    await theirs.reload();
    await heading(theirs, "Sign in");
  },
);

scenario("a webhook is added, tested and removed", async (page, { t }) => {
  let received;
  const delivery = new Promise((resolve) => {
    received = resolve;
  });
  const receiver = await listen((request, response) =>
    response.end(() => received(request.headers)),
  );
  t.after(receiver.close);
  const made = await workspace(server);
  await signIn(page, made, "/webhooks");
  await press(page, "Add webhook");
  await field(page, "URL").fill(`${receiver.url}/hook`);
  await field(page, "cap.alert").check();
  await submit(page, "Add");
  assert.match(await takeSecret(page), /^whsec_/);
  assert.deepEqual((await made.owner("WebhookService/ListWebhooks")).webhooks[0].events, [
    "cap.alert",
  ]);
  await page.getByRole("link", { name: receiver.url }).click();
  await press(page, "Send a test");
  await see(page, "webhook.test");
  assert.match((await delivery)["webhook-signature"], /^v1,/);
  await page.goBack();
  await press(page, `Remove ${receiver.url}`);
  await submit(page, "Remove");
  await see(page, "No webhooks yet");
});
