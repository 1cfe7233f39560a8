import type { AdminClient } from "../admin.js";
import { AgentClient } from "../agent.js";
import { ExecutorClient } from "../executor.js";

const DEFAULT_POLICY = `
caps:
  - { scope: agent, per: day, limit: 100.00 USD }
review:
  - { above: 20.00 USD }
`;

export interface WorkspaceOptions {
  /** A policy file's text. By default 100.00 USD a day, with a review above 20.00. */
  policy?: string;
  /** Each payee's destination. By default one, `example-shop`. */
  payees?: { [name: string]: string };
  /** The tools that the agent pays for itself: `pay` by default. */
  selfPaidTools?: string[];
  /** The tools that the executor serves, at least one: `order` by default. */
  executorTools?: string[];
  /** Whether the agent may report what its self-paid spends cost. */
  selfSettle?: boolean;
}

export interface TestWorkspace {
  id: string;
  /** `owner@example.com`, who sponsors the agent and so decides its cards. */
  owner: AdminClient;
  /** Named `agent`, and granted every tool. */
  agent: AgentClient;
  /** Named `executor`. */
  executor: ExecutorClient;
  /** For a child process, or a client with other options. */
  credentials: { owner: string; agent: string; executor: string };
}

export async function createWorkspace(
  operator: AdminClient,
  options: WorkspaceOptions = {},
): Promise<TestWorkspace> {
  const { selfPaidTools = ["pay"], executorTools = ["order"], selfSettle } = options;
  const { policy = DEFAULT_POLICY, payees = { "example-shop": "acct_example" } } = options;
  const { id, invite } = await operator.api.workspace.createWorkspace({
    name: "Test",
    owner: "owner@example.com",
  });
  const { token } = await operator.withCredential(invite).api.session.login({});
  const owner = operator.withCredential(token);
  const tools = [...selfPaidTools, ...executorTools];
  const agent = await owner.createAgent({ name: "agent", tools, selfSettle });
  const executor = await owner.createExecutor({ name: "executor", tools: executorTools });
  for (const [name, destination] of Object.entries(payees)) {
    await owner.addPayee({ name, destinations: [destination] });
  }
  await owner.applyPolicy(policy);
  const { connection } = operator;
  return {
    id,
    owner,
    agent: new AgentClient({ connection, credential: agent.key }),
    executor: new ExecutorClient({ connection, credential: executor.key }),
    credentials: { owner: token, agent: agent.key, executor: executor.key },
  };
}
