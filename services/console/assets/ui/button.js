import { h } from "./element.js";
import { messageOf, toast } from "./notice.js";

/** @typedef {"primary" | "danger" | "quiet" | ""} Look */

/**
 * @param {string} label
 * @param {() => unknown} action
 * @param {{ look?: Look, about?: string, report?: (error?: unknown) => void }} [options]
 *   `about` tells apart, for a screen reader, buttons that share a label.
 */
export function button(label, action, { look = "", about, report = toastError } = {}) {
  const element = h(
    "button",
    { type: "button", class: `button ${look}`, "aria-label": about && `${label} ${about}` },
    label,
  );
  element.addEventListener("click", () => once(element, action, report));
  return element;
}

/**
 * @param {string} label
 * @param {string} href
 * @param {Look} look
 */
export const linkButton = (label, href, look = "") =>
  h("a", { class: `button ${look}`, href }, label);

/**
 * Runs a button's action, and ignores presses meanwhile. `disabled` would drop the keyboard's focus.
 * @param {HTMLElement} element
 * @param {() => unknown} action
 * @param {(error?: unknown) => void} report
 */
export async function once(element, action, report) {
  if (element.ariaDisabled) return;
  element.ariaDisabled = "true";
  report();
  try {
    await action();
  } catch (error) {
    if (!(error instanceof DOMException && error.name === "AbortError")) report(error);
  } finally {
    element.ariaDisabled = null;
  }
}

/** @param {unknown} [error] */
function toastError(error) {
  if (error !== undefined) toast(messageOf(error));
}
