import { fill, h } from "./element.js";
import { icon } from "./icon.js";

/** @typedef {"good" | "warn" | "bad" | "info" | "plain"} Tone */

const TOAST_MILLISECONDS = 6000;

/**
 * @param {Tone} tone
 * @param {import("./element.js").Child[]} content
 */
export function notice(tone, ...content) {
  const name = tone === "good" ? "check" : tone === "warn" || tone === "bad" ? "warning" : "info";
  return h("div", { class: `notice ${tone}` }, icon(name), h("div", {}, content));
}

/**
 * @param {Tone} tone
 * @param {string} label
 */
export const badge = (tone, label) => h("span", { class: `badge ${tone}` }, label);

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Error ? error.message : String(error));

/** A place for what went wrong, which a screen reader announces. */
export function problemArea() {
  const element = h("div", { role: "alert" });
  let shown = "";
  return {
    element,
    /** @param {unknown} [error] Nothing clears it. */
    report(error) {
      const message = error === undefined ? "" : messageOf(error);
      if (message !== shown) fill(element, message && notice("bad", message));
      shown = message;
    },
  };
}

/** @param {string} text */
export function toast(text) {
  const element = h("div", { class: "toast" }, text);
  document.getElementById("toasts")?.replaceChildren(element);
  setTimeout(() => element.remove(), TOAST_MILLISECONDS);
}
