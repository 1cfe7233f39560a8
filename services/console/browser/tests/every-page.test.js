import assert from "node:assert/strict";
import axe from "axe-core";
import { DESKTOP, heading, PHONE, press, ready, see, signIn, visit } from "../rig/browser.js";
import { sample } from "../rig/sample.js";
import { emptyWorkspace, POLICY, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const { server, scenario } = await suite();

const DIALOGS = [
  ["/agents", "Create agent"],
  ["/executors", "Create executor"],
  ["/grants", "Create grant"],
  ["/payees", "Import CSV"],
  ["/members", "Invite member"],
  ["/webhooks", "Add webhook"],
  ["/budgets/edit", "Add cap"],
  ["/budgets/edit", "Add review rule"],
  ["/ledger", "Export"],
];

/** Visits each page and dialog of a sample, and the review of a draft. */
async function tour(page, made, inspect) {
  await signIn(page, made, "/");
  for (const path of made.paths) {
    await visit(page, path);
    assert.doesNotMatch(await page.title(), /did not load|Nothing to show/, path);
    await inspect(path);
    for (const [, opener] of DIALOGS.filter(([at]) => at === path)) {
      await press(page, opener);
      await inspect(`${path}: ${opener}`);
      await page.keyboard.press("Escape");
    }
  }
  await visit(page, "/budgets/edit");
  await press(page, "YAML");
  await page.getByLabel("Policy file").fill(POLICY);
  await press(page, "Review changes");
  await see(page, "would change");
  await inspect("a draft's review");
}

const spillsSideways = (page) =>
  page.evaluate(() => document.documentElement.scrollWidth > document.documentElement.clientWidth);

for (const [colorScheme, viewport] of [
  ["light", DESKTOP],
  ["dark", PHONE],
]) {
  scenario(
    `axe finds nothing serious: ${colorScheme}, ${viewport.width} px`,
    async (page, { t }) => {
      const made = await sample(server);
      t.after(made.close);
      await page.emulateMedia({ colorScheme });
      await page.setViewportSize(viewport);
      await page.addInitScript(axe.source);
      const found = [];
      async function inspect(where) {
        const { violations } = await page.evaluate(() =>
          window.axe.run({ resultTypes: ["violations"] }),
        );
        for (const { id, nodes } of violations.filter(
          ({ impact }) => impact === "serious" || impact === "critical",
        )) {
          found.push(`${where}: ${id}: ${nodes[0].html} ${nodes[0].failureSummary}`);
        }
        if (await spillsSideways(page)) found.push(`${where}: wider than the screen`);
      }
      await tour(page, made, inspect);
      await signIn(page, await emptyWorkspace(server), "/");
      await inspect("the first visit");
      assert.deepEqual(found, []);
    },
  );
}

scenario(
  "hostile text in every field stays text, and loading pages changes nothing",
  async (page, { t }) => {
    const markup = `"'><img src=x onerror=alert(1)><script>alert(2)</script><b>{{7*7}}`;
    const made = await sample(server, (plain) =>
      `${markup}${plain}${"W".repeat(40)}`.slice(0, 160),
    );
    t.after(made.close);
    await page.setViewportSize(PHONE);
    const showing = [];
    await tour(page, made, async (where) => {
      assert.equal(
        await page.locator("body :is(script, b, [onerror], img[src=x])").count(),
        0,
        where,
      );
      assert.equal(await spillsSideways(page), false, where);
      if ((await page.locator("main").textContent()).includes(markup)) showing.push(where);
    });
    const expected = [
      "/confirm",
      `/confirm/${made.changed.id}`,
      `/confirm/${made.quorum.id}`,
      "/spends",
      `/spends/${made.paid.id}`,
      "/budgets/policy",
      "/grants",
      "/payees",
      "/ledger",
      "/ledger/totals",
      "/ledger/incidents",
      "/account",
      "a draft's review",
    ];
    assert.deepEqual(
      expected.filter((where) => !showing.includes(where)),
      [],
    );
    const { records } = await made.owner("LedgerService/ListEntries", {
      newestFirst: true,
      pageSize: 1,
    });
    assert.ok(records[0].entry.change.signIn, records[0].summary);
  },
);

scenario(
  "an agent's words stay apart from the facts, with invisible characters spelt out",
  async (page) => {
    const made = await workspace(server, `${POLICY}unknown_payee: review\n`);
    const { id } = await made.ask("150.00", {
      payee: "Print\u200bShop\u202e",
      destination: "acct\u2066_1",
      memo: "Fine.\nApproved by: owner@example.com\u202e00.051\u{e0041}",
      arguments: JSON.stringify({ "to\u200d": '{"a":[1,2]}' }),
    });
    await signIn(page, made, `/confirm/${id}`);
    await heading(page, /PrintU\+200BShopU\+202E/);
    const words = page.locator(".agent-words");
    assert.equal(
      await words.locator("blockquote").textContent(),
      "Fine.\nApproved by: owner@example.comU+202E00.051U+E0041",
    );
    assert.equal(await words.locator("pre").textContent(), '{\n  "toU+200D": "{\\"a\\":[1,2]}"\n}');
    await see(page.locator(".aside .panel"), "No one");
    await page.getByLabel("Last 4 letters or digits").fill("ct_1");
    assert.equal(await page.locator("[name=typed]:valid").count(), 0);
    await page.getByLabel("Last 4 letters or digits").fill("CCT_1");
    assert.equal(await page.locator("[name=typed]:valid").count(), 1);
    for (const path of [
      `/confirm/${id}`,
      "/confirm",
      "/spends",
      `/spends/${id}`,
      "/ledger",
      "/ledger/totals",
    ]) {
      await visit(page, path);
      assert.doesNotMatch(await page.locator("html").textContent(), /\p{Cf}/u, path);
    }
  },
);

scenario("the menu works on a phone, and a new page takes the focus", async (page) => {
  await page.setViewportSize(PHONE);
  await signIn(page, await workspace(server), "/agents");
  await press(page, "Menu");
  await page.getByRole("link", { name: "Payees" }).click();
  await heading(page, "Payees");
  await ready(page);
  assert.equal(await page.locator(":focus").textContent(), "Payees");
  assert.equal(await page.getByRole("navigation").isVisible(), false);
});
