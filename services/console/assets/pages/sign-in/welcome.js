import { addPasskey } from "../../api/passkeys.js";
import { go } from "../../app/navigation.js";
import { button, linkButton } from "../../ui/button.js";
import { problemArea, toast } from "../../ui/notice.js";
import { heading } from "./entry.js";

/** @param {Visit} visit */
export function render({ viewer }) {
  const { element: problem, report } = problemArea();
  const add = async () => {
    await addPasskey(viewer);
    toast("Passkey added.");
    go("/", { replace: true });
  };
  return [
    heading(
      "Add a passkey",
      `You are signed in as ${viewer.member?.email}. Your invite is used up, so a passkey is how you get back in: with your fingerprint, face or PIN.`,
    ),
    problem,
    button("Add a passkey", add, { look: "primary", report }),
    linkButton("Not now", "/"),
  ];
}
