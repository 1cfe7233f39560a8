import { call } from "../../api/client.js";
import { button, linkButton } from "../../ui/button.js";
import { fill, h } from "../../ui/element.js";
import { notice, problemArea } from "../../ui/notice.js";
import { copyable } from "../../ui/secret.js";
import { heading } from "./entry.js";

/** @param {Visit} visit */
export function render({ viewer, query }) {
  const challenge = query.get("challenge") ?? "";
  const port = query.get("port");
  const goodPort = port === null || (/^[1-9]\d{0,4}$/.test(port) && Number(port) <= 65_535);
  if (!/^[0-9a-f]{64}$/i.test(challenge) || !goodPort) {
    return heading("This link is not whole", ["Run ", h("code", {}, "outlay login"), " again."]);
  }
  const { element: problem, report } = problemArea();
  const allow = async () => {
    const { code = "" } = await call("SessionService/CreateSignInCode", { challenge });
    if (port) location.assign(`http://127.0.0.1:${port}/?${new URLSearchParams({ code })}`);
    else
      fill(
        step,
        h("p", {}, "Paste this into your terminal within five minutes. Give it to no one else."),
        copyable(code, "the code"),
      );
  };
  const step = h(
    "div",
    { class: "stack" },
    notice(
      "warn",
      "Go on only if you just ran ",
      h("code", {}, "outlay login"),
      " yourself. The terminal will be able to do all that you can.",
    ),
    problem,
    button("Sign in the terminal", allow, { look: "primary", report }),
    linkButton("Cancel", "/"),
  );
  return [
    heading("Sign in a terminal", `As ${viewer.member?.email}, in ${viewer.workspace?.name}.`),
    step,
  ];
}
