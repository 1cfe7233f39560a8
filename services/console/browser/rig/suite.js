import assert from "node:assert/strict";
import { after, test } from "node:test";
import { DESKTOP, launch } from "./browser.js";
import { startServer } from "./server.js";

/** Chromium logs each call that the API refuses, which is the console working as it should. */
function isRefusal(message) {
  return message.location().url.includes("/outlay.v1.") && /status of 4\d\d/.test(message.text());
}

/**
 * A server and a browser for one file. Each `scenario` gets a new profile, and fails if any of its
 * pages throws, logs an error (as a CSP violation does), or loads something from elsewhere.
 */
export async function suite(options) {
  const browser = await launch();
  const server = await startServer(options).catch(async (error) => {
    await browser.close();
    throw error;
  });
  after(() => Promise.all([browser.close(), server.stop()]));

  function scenario(name, body) {
    test(name, async (t) => {
      const problems = [];
      async function newProfile() {
        const context = await browser.newContext({ baseURL: server.origin, viewport: DESKTOP });
        t.after(() => context.close());
        context.setDefaultTimeout(20_000);
        context.on("weberror", (event) => problems.push(event.error().stack));
        context.on("console", (message) => {
          if (
            message.type() === "error" &&
            !isRefusal(message) &&
            !message.location().url.endsWith("/favicon.ico")
          )
            problems.push(message.text());
        });
        context.on("request", (request) => {
          if (!/^(blob:)?http:\/\/(localhost|127\.0\.0\.1):/.test(request.url()))
            problems.push(request.url());
        });
        return context.newPage();
      }
      await body(await newProfile(), { newProfile, t });
      assert.deepEqual(problems, []);
    });
  }
  return { server, scenario };
}
