import { button } from "./button.js";
import { change, dialog } from "./dialog.js";
import { h } from "./element.js";

/**
 * @param {string} text
 * @param {string} about What it is, for a screen reader.
 */
export function copyable(text, about) {
  const code = h("code", {}, text);
  const copy = button(
    "Copy",
    async () => {
      // There is no clipboard outside a secure context, but a selection can be copied by hand.
      getSelection()?.selectAllChildren(code);
      if (!navigator.clipboard) return;
      await navigator.clipboard.writeText(text);
      copy.textContent = "Copied";
    },
    { about },
  );
  return h("div", { class: "copyable" }, code, copy);
}

/**
 * @param {string} title
 * @param {string} text
 * @param {string | undefined} secret
 */
export function showSecret(title, text, secret = "") {
  return dialog(title, (close) => [
    h("p", { class: "muted" }, `${text} It is shown only this once.`),
    copyable(secret, "it"),
    h("div", { class: "actions" }, button("Done", close, { look: "primary" })),
  ]);
}

/**
 * @template T
 * @param {string | undefined} name
 * @param {() => Promise<T>} action
 * @param {(rotated: T) => unknown} done
 */
export function rotateKey(name, action, done) {
  return change({
    title: `Rotate the key of ${name}?`,
    text: "The old key stops working at once.",
    submit: "Rotate key",
    danger: true,
    action,
    done,
  });
}
