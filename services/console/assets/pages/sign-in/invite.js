import { call } from "../../api/client.js";
import { button } from "../../ui/button.js";
import { h } from "../../ui/element.js";
import { problemArea } from "../../ui/notice.js";
import { enter, heading, takeFragment } from "./entry.js";

export function render() {
  const credential = takeFragment();
  const signIn = h("a", { href: "/sign-in" }, "Joined already? Sign in");
  if (!credential)
    return [
      heading(
        "Open your invite again",
        "This address has no invite in it. Use the whole link that you were sent.",
      ),
      signIn,
    ];
  const { element: problem, report } = problemArea();
  const accept = async () =>
    enter(await call("SessionService/Login", { inBrowser: true }, { credential }), "/welcome");
  return [
    heading(
      "You are invited",
      "Outlay is where your team decides what its AI agents may spend. This invite works once.",
    ),
    problem,
    button("Accept invite", accept, { look: "primary", report }),
    signIn,
  ];
}
