import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import type { Socket } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { AdminClient } from "../admin.js";
import { createWorkspace, type TestWorkspace, type WorkspaceOptions } from "./workspace.js";

const START_MS_MAX = 30_000;

export interface ServerOptions {
  /** By default `OUTLAY_BINARY`, or else `outlay` on the PATH. */
  binary?: string;
  /** More arguments for `outlay up`. */
  args?: string[];
}

export interface TestServer extends AsyncDisposable {
  url: string;
  operator: AdminClient;
  /** A fresh workspace, sealed from the others: one for each test is cheap. */
  createWorkspace(options?: WorkspaceOptions): Promise<TestWorkspace>;
  /** Ends the server and deletes its data. The process's exit does too. */
  stop(): Promise<void>;
}

/** Starts a real `outlay up` on a free loopback port, with its data in a temporary folder. */
export async function startOutlay(options: ServerOptions = {}): Promise<TestServer> {
  const binary = options.binary ?? (process.env.OUTLAY_BINARY || "outlay");
  const data = mkdtempSync(join(tmpdir(), "outlay-"));
  // The developer's own settings could point it at a real database.
  const inherited = Object.entries(process.env).filter(([name]) => !name.startsWith("OUTLAY_"));
  const args = ["up", "--data", data, "--listen", "127.0.0.1:0", "--json", ...(options.args ?? [])];
  const child = spawn(binary, args, { env: Object.fromEntries(inherited) });
  const ended = new Promise((resolve) => child.once("exit", resolve).once("error", resolve));

  const discard = () => {
    child.kill("SIGKILL");
    rmSync(data, { recursive: true, force: true, maxRetries: 3 });
  };
  process.once("exit", discard);
  const stop = async () => {
    process.off("exit", discard);
    child.ref();
    discard();
    await ended;
  };

  try {
    const { url, operatorKey } = JSON.parse(await firstLine(child));
    // A test that forgets to stop it must still end.
    for (const handle of [child, child.stdout as Socket, child.stderr as Socket]) handle.unref();
    const operator = new AdminClient({ url, credential: operatorKey });
    return {
      url,
      operator,
      createWorkspace: (workspace) => createWorkspace(operator, workspace),
      stop,
      [Symbol.asyncDispose]: stop,
    };
  } catch (cause) {
    await stop();
    const why = cause instanceof Error ? cause.message : cause;
    throw new Error(`Could not start \`${binary} up\` (see OUTLAY_BINARY): ${why}`, { cause });
  }
}

function firstLine(child: ChildProcessWithoutNullStreams): Promise<string> {
  let log = "";
  const keep = (chunk: Buffer) => {
    log += chunk;
  };
  child.stderr.on("data", keep);
  return new Promise<string>((resolve, reject) => {
    createInterface(child.stdout).once("line", resolve);
    child.once("error", reject).once("close", () => reject(new Error(`it exited.\n${log}`)));
    setTimeout(() => reject(new Error(`it was not ready in time.\n${log}`)), START_MS_MAX).unref();
  }).finally(() => child.stderr.off("data", keep).resume());
}
