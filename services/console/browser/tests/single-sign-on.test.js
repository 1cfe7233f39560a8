import assert from "node:assert/strict";
import { generateKeyPairSync, randomUUID } from "node:crypto";
import { after } from "node:test";
import Provider from "oidc-provider";
import { heading, press, see } from "../rig/browser.js";
import { listen, OWNER, workspace } from "../rig/server.js";
import { suite } from "../rig/suite.js";

const UNVERIFIED = "unverified@example.com";
const secret = randomUUID();

// The provider must know the console's address before the server starts, so a port is picked first.
const spare = await listen();
const issuer = await listen((request, response) =>
  request.url.startsWith("/interaction/")
    ? interact(request, response)
    : provider.callback()(request, response),
);
after(issuer.close);
await spare.close();
const origin = `http://localhost:${spare.port}`;

const provider = new Provider(issuer.url, {
  clients: [
    { client_id: "outlay", client_secret: secret, redirect_uris: [`${origin}/sign-in/callback`] },
  ],
  jwks: {
    keys: [
      generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" }),
    ],
  },
  cookies: { keys: [randomUUID()] },
  claims: { email: ["email", "email_verified"] },
  // Its own login page loads a font from the internet.
  features: { devInteractions: { enabled: false } },
  pkce: { required: () => true },
  ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
  findAccount: (_, email) => ({
    accountId: email,
    claims: () => ({ sub: email, email, email_verified: email !== UNVERIFIED }),
  }),
});

async function interact(request, response) {
  const accountId = new URL(request.url, issuer.url).searchParams.get("email");
  if (accountId === null) {
    response.setHeader("content-type", "text/html");
    return response.end(
      '<form><input name="email" aria-label="Email"><button>Continue</button></form>',
    );
  }
  if (!accountId)
    return provider.interactionFinished(request, response, { error: "access_denied" });
  const grant = new provider.Grant({ accountId, clientId: "outlay" });
  grant.addOIDCScope("openid email");
  return provider.interactionFinished(request, response, {
    login: { accountId },
    consent: { grantId: await grant.save() },
  });
}

const { server, scenario } = await suite({
  port: spare.port,
  flags: ["--public-url", origin, "--oidc-issuer", issuer.url, "--oidc-client-id", "outlay"],
  settings: { OUTLAY_OIDC_CLIENT_SECRET: secret },
});

async function signOn(page, path, email) {
  await page.goto(path);
  await press(page, "Use single sign-on");
  await page.getByLabel("Email").fill(email);
  await press(page, "Continue");
}

scenario("a member signs in through the provider, and returns to the card", async (page) => {
  const { id, ask, owner } = await workspace(server);
  const spend = await ask("150.00");
  await signOn(page, `/confirm/${spend.id}?workspace=${id}`, OWNER);
  await heading(page, "150.00 USD to Print Shop");
  const { sessions } = await owner("SessionService/ListSessions");
  assert.equal(sessions[0].method, "SINGLE_SIGN_ON");
});

for (const [who, email, why] of [
  ["a stranger", "stranger@example.com", /member/],
  ["an unverified address", UNVERIFIED, /verif/],
  ["someone whom the provider refuses", "", /did not sign you in/],
]) {
  scenario(`${who} is not signed in`, async (page) => {
    const { id, invite } = await workspace(server);
    await invite(UNVERIFIED, "ADMIN");
    await signOn(page, `/sign-in?workspace=${id}`, email);
    await heading(page, "You are not signed in");
    await see(page, why);
    assert.equal(page.url(), `${origin}/sign-in/callback`);
    await page.goto("/agents");
    await heading(page, "Sign in");
  });
}
