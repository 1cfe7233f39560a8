// Chromium, and the steps that a person takes on every page.

import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";
import { OWNER } from "./server.js";

export const DESKTOP = { width: 1280, height: 860 };
export const PHONE = { width: 375, height: 760 };

export function launch() {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, "chromium"))
    .find(existsSync);
  if (!executablePath)
    throw new Error("These tests need `chromium` on PATH. On Debian: apt-get install chromium");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}

/** Waits until the page and each of its parts has been drawn. */
export async function ready(page) {
  await page.locator("body:not(:has([aria-busy=true])) h1").waitFor();
}

export async function visit(page, path) {
  await page.goto(path);
  await ready(page);
}

export const press = (scope, name) => scope.getByRole("button", { name, exact: true }).click();
export const see = (scope, text) => scope.getByText(text).first().waitFor();
export const heading = (page, name) => page.getByRole("heading", { level: 1, name }).waitFor();

/** Presses a dialog's button, and waits until that dialog has closed. */
export async function submit(page, name) {
  const dialog = await page.getByRole("dialog").elementHandle();
  await press(page.getByRole("dialog"), name);
  await dialog.waitForElementState("hidden");
}

/** Signs in as `outlay console` does, and lands on `path`. */
export async function signIn(page, workspace, path, email = OWNER) {
  const { code } = await workspace.server.operator("SessionService/CreateSignInCode", {
    workspaceId: workspace.id,
    email,
  });
  await page.goto(`/sign-in?${new URLSearchParams({ next: path })}#code=${code}`);
  await press(page, "Sign in");
  await page.waitForURL((url) => url.pathname !== "/sign-in");
  await ready(page);
}

/** Gives the page an authenticator that holds passkeys and verifies its user. */
export async function addAuthenticator(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("WebAuthn.enable");
  const { authenticatorId } = await devtools.send("WebAuthn.addVirtualAuthenticator", {
    options: {
      protocol: "ctap2",
      transport: "internal",
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
  return {
    verifies: (isUserVerified) =>
      devtools.send("WebAuthn.setUserVerified", { authenticatorId, isUserVerified }),
  };
}
