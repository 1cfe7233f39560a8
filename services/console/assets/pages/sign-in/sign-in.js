import { call } from "../../api/client.js";
import { signInWithPasskey } from "../../api/passkeys.js";
import { localPath } from "../../app/navigation.js";
import { button } from "../../ui/button.js";
import { h } from "../../ui/element.js";
import { problemArea } from "../../ui/notice.js";
import { enter, heading, leaveForProvider, takeFragment } from "./entry.js";

/** @param {Visit} visit */
export async function render({ query, signal }) {
  const code = new URLSearchParams(takeFragment()).get("code");
  const next = localPath(query.get("next"));
  const { element: problem, report } = problemArea();
  if (code) {
    const useCode = async () => enter(await call("SessionService/SignInWithCode", { code }), next);
    return [
      heading(
        "Open the console",
        "This link signs you in once. Go on only if you asked for it yourself.",
      ),
      problem,
      button("Sign in", useCode, { look: "primary", report }),
      h("a", { href: "/sign-in" }, "Sign in another way"),
    ];
  }
  const { singleSignOn } = await call("SessionService/GetSignInOptions", {}, { signal });
  return [
    heading(
      "Sign in",
      next.startsWith("/confirm/")
        ? "Sign in to see this card."
        : "Approve spends, set budgets and read the ledger.",
    ),
    problem,
    button("Sign in with a passkey", async () => enter(await signInWithPasskey(), next), {
      look: "primary",
      report,
    }),
    singleSignOn &&
      button("Use single sign-on", () => leaveForProvider(query.get("workspace"), next), {
        report,
      }),
    h(
      "small",
      {},
      "New here? Open the invite link that an owner sent you. Signed in at a terminal? Run ",
      h("code", {}, "outlay console"),
      ".",
    ),
  ];
}
