import { launch, signIn } from "./browser.js";
import { startServer, workspace } from "./server.js";

const [agents = 10_000, entries = 1_000_000] = process.argv.slice(2).map(Number);
const BATCH = 100;
const PAYEES = 200;
const CARDS = 200;
const LOADS = 5;

const POLICY = `caps:
  - { scope: agent, per: day, limit: 100000.00 USD }
  - { scope: workspace, per: month, limit: 100000000.00 USD }
review:
  - { above: 100.00 USD }
`;

const csv = (header, count, row) =>
  [header, ...Array.from({ length: count }, (_, index) => row(index))].join("\n");

async function fill(server) {
  const made = await workspace(server, POLICY);
  await made.owner("PayeeService/ImportPayees", {
    csv: csv("name,destination", PAYEES, (index) => `payee-${index},acct_${index}`),
  });
  const { rows } = await made.owner("AgentService/ImportAgents", {
    csv: csv("name,tools", agents, (index) => `agent-${index},pay`),
  });
  const callers = rows.map(({ secret }) => server.as(secret));
  const request = (index, value) => ({
    idempotencyKey: `k${index}`,
    tool: "pay",
    payee: `payee-${index % PAYEES}`,
    amount: { value, currency: "USD" },
  });

  // The cards go first, so that the queue has to find them under everything else.
  let card;
  for (let index = 0; index < CARDS; index++) {
    card = await callers[index % agents](
      "SpendService/RequestSpend",
      request(entries + index, "150.00"),
    );
  }
  let sent = 0;
  async function send() {
    while (sent < entries) {
      const first = sent;
      sent += BATCH;
      const requests = Array.from({ length: BATCH }, (_, index) =>
        request(first + index, `${1 + (index % 40)}.25`),
      );
      const { answers } = await callers[(first / BATCH) % agents]("SpendService/RequestSpends", {
        requests,
      });
      const refused = answers.find(({ refusal }) => refusal);
      if (refused) throw new Error(refused.refusal.message);
    }
  }
  await Promise.all([send(), send(), send(), send()]);
  return { ...made, card };
}

/** From the start of a full load until every part of the page is drawn. */
async function timeToReady(page, path) {
  await page.goto("about:blank");
  const start = performance.now();
  await page.goto(path, { waitUntil: "commit" });
  await page.waitForFunction(
    () => document.querySelector("h1") && !document.querySelector("[aria-busy=true]"),
  );
  const elapsed = Math.round(performance.now() - start);
  const failed =
    /did not load|Nothing to show/.test(await page.title()) ||
    (await page.locator(".notice.bad").count()) > 0;
  return failed ? Number.NaN : elapsed;
}

const server = await startServer();
const browser = await launch();
try {
  const made = await fill(server);
  const page = await browser.newPage({ baseURL: server.origin });
  page.setDefaultTimeout(120_000);
  await signIn(page, made, "/account");
  const { records } = await made.owner("LedgerService/ListEntries", {
    newestFirst: true,
    pageSize: 1,
  });
  console.log(
    `${agents} agents, ${records[0].entry.sequence} entries. Milliseconds; NaN is a page that failed.\n`,
  );
  console.log(`| Page | First load | Median of ${LOADS} more |\n| --- | --- | --- |`);
  const { id } = made.card;
  for (const path of [
    "/",
    "/confirm",
    `/confirm/${id}`,
    "/spends",
    `/spends/${id}`,
    "/budgets",
    "/budgets?order=fullest",
    "/budgets/policy",
    "/budgets/edit",
    "/agents",
    "/agents?q=999",
    "/payees",
    "/members",
    "/webhooks",
    "/ledger",
    "/ledger?agent=agent-7",
    "/ledger/totals",
    "/ledger/totals?by=AGENT",
    "/ledger/incidents",
    "/ledger/approvals",
    "/ledger/verification",
  ]) {
    const times = [];
    while (times.length <= LOADS) times.push(await timeToReady(page, path));
    const [first, ...later] = times;
    const median = later.some(Number.isNaN)
      ? Number.NaN
      : later.sort((one, other) => one - other)[Math.floor(LOADS / 2)];
    console.log(`| \`${path.replace(id, "ID")}\` | ${first} | ${median} |`);
  }
} finally {
  await Promise.all([browser.close(), server.stop()]);
}
