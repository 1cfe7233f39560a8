import { linkButton } from "../../ui/button.js";
import { messageOf } from "../../ui/notice.js";
import { heading, returnFromProvider } from "./entry.js";

/** @param {Visit} visit */
export async function render({ query }) {
  history.replaceState(null, "", location.pathname);
  try {
    await returnFromProvider(query);
    return heading("Signed in", "One moment.");
  } catch (error) {
    return [
      heading("You are not signed in", messageOf(error)),
      linkButton("Try again", "/sign-in", "primary"),
    ];
  }
}
