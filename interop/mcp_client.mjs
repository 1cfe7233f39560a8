// The official TypeScript client, driven by mcp_clients.py: one JSON line in, one out.
import { createInterface } from "node:readline";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

let client;
let prompts;

const commands = {
  async connect({ target, mode, answer }) {
    prompts = [];
    const capabilities = answer ? { elicitation: { form: {}, url: {} } } : {};
    client = new Client(
      { name: "interop", version: "0" },
      { capabilities, versionNegotiation: { mode } },
    );
    if (answer) {
      client.setRequestHandler("elicitation/create", ({ params }) => {
        prompts.push(params.url);
        return { action: answer };
      });
    }
    const { url, headers } = target;
    await client.connect(
      url
        ? new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } })
        : new StdioClientTransport(target),
    );
    return client.getNegotiatedProtocolVersion();
  },
  tools: async () => (await client.listTools()).tools,
  call: (params) => client.callTool(params),
  prompts: () => prompts,
  close: () => client.close(),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { command, params } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ result: (await commands[command](params)) ?? null }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error) }));
  }
}
