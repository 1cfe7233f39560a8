import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { text } from "node:stream/consumers";
import { addAuthenticator, heading, press, see, signIn, submit, visit } from "../rig/browser.js";
import { BINARY, environment, lineOf, OWNER, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const { server, scenario } = await suite();

function outlay(t, args, settings) {
  const child = spawn(BINARY, [...args, "--json"], {
    env: environment({ OUTLAY_URL: server.url, ...settings }),
  });
  t.after(() => child.kill());
  // Node drops what no one is reading when a child exits.
  return { stdin: child.stdin, stderr: child.stderr, output: text(child.stdout) };
}

async function emailOf({ output }) {
  const { token } = JSON.parse(await output);
  return (await server.as(token)("SessionService/GetViewer")).member.email;
}

scenario("an invite leads to a passkey, which signs in and returns to the card", async (page) => {
  const { ask, invite } = await workspace(server);
  const spend = await ask("150.00");
  await addAuthenticator(page);
  await page.goto(`${server.url}/invite#${await invite("admin@example.com", "ADMIN")}`);
  await heading(page, "You are invited");
  assert.equal(page.url(), `${server.origin}/invite`);
  await press(page, "Accept invite");
  await press(page, "Add a passkey");
  await heading(page, "Overview");
  assert.equal(await page.evaluate(() => document.cookie), "");
  await visit(page, "/account");
  await press(page, "Sign out");
  await page.waitForURL("**/sign-in");

  await page.goto(spend.card.url);
  await heading(page, "Sign in");
  assert.doesNotMatch(await page.content(), /Print Shop|150\.00/);
  await press(page, "Sign in with a passkey");
  await heading(page, "150.00 USD to Print Shop");

  await visit(page, "/account");
  await page.getByRole("button", { name: /^Remove passkey/ }).click();
  await submit(page, "Remove");
  await see(page, "No passkeys");
  await press(page, "Sign out");
  await press(page, "Sign in with a passkey");
  await page.getByRole("alert").waitFor();
  assert.equal(new URL(page.url()).pathname, "/sign-in");
});

scenario("opening an invite does not use it, and accepting it does", async (page) => {
  const { invite, owner } = await workspace(server);
  const link = `/invite#${await invite("new@example.com", "MEMBER")}`;
  await visit(page, link);
  const { members } = await owner("WorkspaceService/ListMembers");
  assert.equal(members.find(({ email }) => email === "new@example.com").joined, undefined);
  await press(page, "Accept invite");
  await heading(page, "Add a passkey");
  await visit(page, link);
  await press(page, "Accept invite");
  await see(page.getByRole("alert"), /invite/i);
});

scenario(
  "a session that is ended elsewhere is signed out where it stands",
  async (page, { newProfile }) => {
    const made = await workspace(server);
    await made.ask("150.00");
    await signIn(page, made, "/confirm");
    await see(page, "Print Shop");
    const other = await newProfile();
    await signIn(other, made, "/account");
    await press(other.getByRole("row").filter({ hasText: "Browser" }), "End session");
    await submit(other, "End session");
    await heading(page, "Sign in");
    assert.doesNotMatch(await page.content(), /Print Shop/);
  },
);

scenario("signing in never leads to another site", async (page) => {
  const made = await workspace(server);
  const elsewhere = new URL(server.url).host;
  for (const next of [
    `//${elsewhere}/agents`,
    `/\\${elsewhere}/agents`,
    `/\t/${elsewhere}/agents`,
  ]) {
    await signIn(page, made, next);
    assert.equal(page.url(), `${server.origin}/`);
  }
});

scenario("`outlay login` gets a token through the browser", async (page, { t }) => {
  await signIn(page, await workspace(server), "/");
  const login = outlay(t, ["login"]);
  await page.goto(await lineOf(login.stderr, /http\S+\/cli\?\S+/));
  await press(page, "Sign in the terminal");
  assert.equal(await emailOf(login), OWNER);
});

scenario("`outlay login --no-browser` takes a pasted code", async (page, { t }) => {
  await signIn(page, await workspace(server), "/");
  const login = outlay(t, ["login", "--no-browser"]);
  const link = await lineOf(login.stderr, /http\S+\/cli\?\S+/);
  await page.goto(`${link}&port=80@localhost`);
  await heading(page, "This link is not whole");
  await page.goto(link);
  await press(page, "Sign in the terminal");
  login.stdin.end(`${await page.locator(".copyable code").textContent()}\n`);
  assert.equal(await emailOf(login), OWNER);
});

scenario("`outlay console` signs a browser in", async (page, { t }) => {
  const { invite } = await workspace(server);
  const { token } = await server.as(await invite("auditor@example.com", "AUDITOR"))(
    "SessionService/Login",
  );
  const { link } = JSON.parse(await outlay(t, ["console"], { OUTLAY_TOKEN: token }).output);
  await page.goto(link);
  await heading(page, "Open the console");
  assert.doesNotMatch(page.url(), /code/);
  await press(page, "Sign in");
  await see(page.getByRole("navigation"), "auditor@example.com");
});
