import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { figure, readMoney, sum, withFigures } from "../../assets/format/money.js";
import { claimOf, consistent } from "../../assets/pages/ledger/proof.js";
import { heading, press, see, signIn, submit, visit } from "../rig/browser.js";
import { sample } from "../rig/sample.js";
import { BINARY, environment, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const { server, scenario } = await suite();

async function downloaded(page, act) {
  const [download] = await Promise.all([page.waitForEvent("download"), act()]);
  return download.path();
}

async function exported(page, format) {
  await press(page, "Export");
  await page.getByLabel("Format").selectOption(format);
  return downloaded(page, () => submit(page, "Download"));
}

scenario(
  "an auditor's export and receipt verify offline, and a CSV follows the filters",
  async (page, { t }) => {
    const made = await sample(server);
    t.after(made.close);
    const { keys } = await made.owner("ProofService/ListVerifierKeys");
    const verify = (...args) =>
      execFileSync(BINARY, ["ledger", "verify", "--key", keys[0], ...args], {
        env: environment(),
        stdio: "pipe",
      });
    await signIn(page, made, "/ledger", "auditor@example.com");
    const file = await exported(page, "JSONL");
    verify("--file", file);
    const { size } = await made.owner("ProofService/GetCheckpoint");
    assert.equal((await readFile(file, "utf8")).trimEnd().split("\n").length, Number(size));

    await page.getByLabel("Agent", { exact: true }).fill("research");
    await press(page, "Apply");
    await page.getByRole("link", { name: "Clear" }).waitFor();
    assert.equal(await page.locator("tbody tr").filter({ hasText: "USD" }).count(), 5);
    const [, ...rows] = (await readFile(await exported(page, "PAYMENTS_CSV"), "utf8"))
      .trimEnd()
      .split("\n");
    assert.deepEqual(
      rows.map((row) => /48\.20|96\.00|31\.75/.exec(row)?.[0]),
      ["48.20", "96.00", "31.75"],
    );

    await visit(page, `/spends/${made.paid.id}`);
    assert.deepEqual(
      (await page.locator(".timeline .summary").allTextContents()).map(
        (text) => text.split(" ")[0],
      ),
      ["pending", "authorized", "redeemed", "settled"],
    );
    verify("--receipt", await downloaded(page, () => press(page, "Download receipt")));
    await visit(page, "/ledger/totals?by=AGENT");
    await see(page.getByRole("row", { name: "research" }), "175.95 USD");
    await visit(page, "/ledger?minAmount=lots");
    await see(page.locator(".notice"), /amount/);
  },
);

scenario(
  "entries tell a vote from a request, and share filters with totals",
  async (page, { t }) => {
    const made = await sample(server);
    t.after(made.close);
    await signIn(page, made, "/ledger");
    await see(page.getByRole("row", { name: "1 approval so far" }), "approver@example.com");
    await page.getByRole("link", { name: "a spend", exact: true }).click();
    await heading(page, "120.00 USD to Print Shop");

    await visit(page, "/ledger?agent=research&only=STEPS");
    await page.getByRole("link", { name: "Totals" }).click();
    await see(page.getByRole("row", { name: "Data API" }), "175.95 USD");
    assert.equal(new URL(page.url()).search, "?agent=research");
    assert.equal(await page.getByRole("row", { name: "Print Shop" }).count(), 0);
    assert.equal(await page.locator(".tabs [aria-current]").textContent(), "Totals");
  },
);

test("an amount is read as it is shown, unless its comma could be a decimal point", () => {
  assert.equal(withFigures("Above 1500.1234 USD for 20271"), "Above 1,500.1234 USD for 20271");
  assert.deepEqual(readMoney("1,234,567.50 usd"), { value: "1234567.50", currency: "USD" });
  for (const text of ["1,500 KWD", "1,50 EUR", "1.500,00 EUR", "15,00.00 USD"])
    assert.throws(() => readMoney(text), /a number and a currency/, text);
});

scenario("what needs attention leads to reconciling and to an incident", async (page, { t }) => {
  const made = await sample(server);
  t.after(made.close);
  await signIn(page, made, "/");
  assert.deepEqual(await page.locator(".tile").allTextContents(), [
    "Waiting cards 2",
    "Unknown outcomes 1",
    "Flagged spends 1",
    "Caps nearly full 1",
  ]);
  await see(page, "947.45 USD in 5 payments");
  await page.getByRole("link", { name: "Unknown outcomes" }).click();
  await page.getByRole("link", { name: "275.00 USD" }).click();
  await press(page, "Reconcile");
  await page.getByLabel("Did the money move?").selectOption("yes");
  await page.getByLabel("Amount paid").fill("270.00");
  await submit(page, "Record");
  await see(page.locator(".timeline"), "settled 270.00 USD");
  await press(page, "Report incident");
  await page.getByLabel("What went wrong").fill("The executor went quiet");
  await submit(page, "Save");
  await visit(page, "/ledger/incidents");
  await see(page.getByRole("row", { name: "275.00 USD" }), "The executor went quiet");
});

scenario(
  "verification follows a growing ledger, and notices another history or a bad signature",
  async (page) => {
    const made = await workspace(server);
    await signIn(page, made, "/ledger/verification");
    await see(page, "This browser now keeps the checkpoint");
    await made.ask("1.00");
    await page.reload();
    await see(page, "History has only grown");

    await page.route(
      "**/GetCheckpoint",
      async (route) => {
        const json = await (await route.fetch()).json();
        await route.fulfill({
          json: { ...json, note: json.note.replace(`\n${json.size}\n`, "\n1\n") },
        });
      },
      { times: 1 },
    );
    await page.reload();
    await see(page, "signature does not hold");

    await page.evaluate((key) => {
      const kept = JSON.parse(localStorage.getItem(key));
      const note = kept.note
        .split("\n")
        .with(2, btoa("x".repeat(32)))
        .join("\n");
      localStorage.setItem(key, JSON.stringify({ ...kept, note }));
    }, `outlay/${made.id}`);
    await made.ask("1.00");
    for (const _visit of ["first", "second"]) {
      await page.reload();
      await see(page, "History was changed");
    }
  },
);

test("consistency proofs hold between any two sizes, and not with a hash changed", async () => {
  const { ask, owner } = await workspace(server);
  const claims = [];
  while (claims.length < 14) {
    claims.push(claimOf((await owner("ProofService/GetCheckpoint")).note));
    await ask("1.00");
  }
  const wrong = btoa("x".repeat(32));
  for (const [index, older] of claims.entries()) {
    for (const newer of claims.slice(index + 1)) {
      const { hashes } = await owner("ProofService/ProveConsistency", {
        oldSize: `${older.size}`,
        size: `${newer.size}`,
      });
      assert.ok(await consistent(older, newer, hashes));
      const bad = [
        hashes.slice(0, -1),
        [...hashes, wrong],
        ...hashes.map((_, at) => hashes.with(at, wrong)),
      ];
      for (const proof of bad) assert.ok(!(await consistent(older, newer, proof)));
      assert.ok(!(await consistent({ ...older, root: wrong }, newer, hashes)));
      assert.ok(!(await consistent(newer, older, hashes)));
    }
  }
});

test("figures are exact where a float is not", () => {
  assert.equal(figure(sum(["999999999999.999998", "0.000001"])), "999,999,999,999.999999");
  assert.equal(sum(["0.10", "0.20", "-0.35"]), "-0.05");
});
