import assert from "node:assert/strict";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { node, server } from "./fixture.js";

// scripts/install-outside has extracted these from the README and the manual, and compiled them.
const folder = fileURLToPath(new URL("../samples/", import.meta.url));
const samples = readdirSync(folder).filter((name) => name.endsWith(".ts"));
assert.ok(samples.length > 0);

for (const name of samples) {
  test(`${name} prints what its comments say`, async () => {
    const code = readFileSync(folder + name, "utf8");
    const expected = [...code.matchAll(/\/\/ → (.*)$/gm)].map(([, line]) => line);
    assert.ok(expected.length > 0, "A sample must say what it prints, after `// →`.");
    const workspace = await server.createWorkspace();
    const { owner, executor } = workspace.credentials;
    const OUTLAY_TOKEN = code.includes("new ExecutorClient()") ? executor : owner;
    const output = await node([folder + name.replace(/ts$/, "js")], workspace, { OUTLAY_TOKEN });
    assert.equal(output, expected.join("\n"));
  });
}
