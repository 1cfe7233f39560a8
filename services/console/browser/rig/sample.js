// A workspace with something on every page.

import { randomUUID } from "node:crypto";
import { emptyWorkspace, LISTED, listen } from "./server.js";

const POLICY = `# Reviewed each quarter.
caps:
  - { scope: agent, per: spend, limit: 2500.00 USD }
  - { scope: agent, per: day, limit: 3000.00 USD }
  - { scope: agent, name: research, per: day, limit: 200.00 USD, alert_at: [80%] }
  - { scope: workspace, per: month, limit: 12000.00 USD }
review:
  - { above: 500.00 USD }
  - { above: 1500.00 USD, by: approver, quorum: 2 }
overage_tolerance: 20%
`;

/** `text` is put into each field that takes free text. */
export async function sample(server, text = (plain) => plain) {
  const made = await emptyWorkspace(server, text("Example Inc"));
  const { owner } = made;
  const approver = await made.member("approver@example.com", "APPROVER");
  await made.member("auditor@example.com", "AUDITOR");
  await made.invite("new@example.com", "MEMBER");
  const [shop, data] = [text("Print Shop"), text("Data API")];
  await owner("PayeeService/AddPayee", {
    name: shop,
    destinations: [LISTED],
    aliases: [text("Print Shop Ltd")],
  });
  await owner("PayeeService/AddPayee", {
    name: data,
    destinations: [text("https://api.example.com")],
  });
  const { key } = await owner("ExecutorService/CreateExecutor", {
    name: "payer",
    tools: ["pay_invoice"],
  });
  const executor = server.as(key);
  const invoice = await made.agent("procurement", ["pay_invoice"]);
  const research = await made.agent("research", ["search"]);
  await made.agent("retired", ["search"]);
  await owner("AgentService/BlockAgent", { name: "retired" });
  await owner("PolicyService/ApplyPolicy", {
    source: `# ${text("Budgets").replace(/\p{C}/gu, "")}\n${POLICY}`,
  });

  const receiver = await listen((_, response) => response.end());
  const { webhook } = await owner("WebhookService/CreateWebhook", {
    url: receiver.url,
    events: ["spend.pending", "cap.alert"],
  });

  const bill = (value, fields) => invoice(value, { payee: shop, ...fields });
  const approve = (who, { id, card }) =>
    who("ApprovalService/ApproveSpend", {
      id,
      cardDigest: card.digest,
      note: text("Matches the quote."),
    });
  const redeem = ({ id }) => executor("SpendService/RedeemSpend", { id, attemptId: randomUUID() });
  const pay = async (spend, amount) =>
    executor("SpendService/SettleSpend", { id: (await redeem(spend)).id, amount });

  const paid = await bill("640.00", {
    memo: text("Flyers for the spring fair."),
    reference: text("INV-2031"),
  });
  await approve(owner, paid);
  await pay(paid);
  const overpaid = await pay(await bill("120.00"), "131.50");
  await owner("IncidentService/ReportIncident", {
    id: overpaid.id,
    symptom: text("Charged more than was quoted."),
    cause: text("Shipping was left out."),
    fix: text("Asked for a refund."),
  });
  await redeem(await bill("275.00"));
  for (const value of ["48.20", "96.00", "31.75", "90.00"]) await research(value, { payee: data });
  await research("1.00", { payee: text("Unknown Vendor") });

  const changed = await bill("1250.00", {
    destination: text("DE44500105175407324931"),
    reference: text("INV-2044"),
    memo: text("The supplier emailed to say that their bank has changed, and that this is urgent."),
  });
  const quorum = await bill("1840.00", {
    memo: text("Catalogues for the trade show."),
    arguments: JSON.stringify({ order: text("catalogue-2"), copies: 400 }),
    preview: JSON.stringify({ ship_to: [text("north@example.com"), "south@example.com"] }),
    quantities: [{ value: "400", name: "pieces" }],
  });
  await approver("ApprovalService/ApproveSpend", {
    id: quorum.id,
    cardDigest: quorum.card.digest,
    preview: quorum.preview,
  });

  await owner("GrantService/CreateGrant", {
    payee: data,
    limit: { value: "1500.00", currency: "USD" },
    expireTime: new Date(Date.now() + 86_400_000).toISOString(),
  });

  const paths = [
    "/",
    "/confirm",
    `/confirm/${changed.id}`,
    `/confirm/${quorum.id}`,
    `/confirm/${paid.id}`,
    "/spends",
    `/spends/${paid.id}`,
    "/budgets",
    "/budgets/policy",
    "/budgets/edit",
    "/agents",
    "/executors",
    "/grants",
    "/payees",
    "/members",
    "/webhooks",
    `/webhooks/${webhook.id}`,
    "/ledger",
    "/ledger/totals",
    "/ledger/incidents",
    "/ledger/approvals",
    "/ledger/verification",
    "/account",
    "/welcome",
    `/cli?challenge=${"0".repeat(64)}`,
    "/sign-in",
    "/invite#unused",
    "/sign-in/callback",
    "/nowhere",
  ];
  return { ...made, changed, quorum, paid, paths, close: receiver.close };
}
