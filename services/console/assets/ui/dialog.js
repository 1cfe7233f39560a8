import { refresh } from "../app/navigation.js";
import { button } from "./button.js";
import { h } from "./element.js";
import { form } from "./form.js";
import { toast } from "./notice.js";

/** @import { Child } from "./element.js" */

/**
 * Shows a modal dialog, and resolves when it has closed.
 * @param {string} title
 * @param {(close: () => void, signal: AbortSignal) => Child} content
 * @returns {Promise<void>}
 */
export function dialog(title, content) {
  const open = new AbortController();
  const element = h("dialog", { "aria-label": title });
  element.append(
    h(
      "div",
      { class: "stack" },
      h("h2", {}, title),
      content(() => element.close(), open.signal),
    ),
  );
  document.body.append(element);
  element.showModal();
  return new Promise((resolve) => {
    element.addEventListener("close", () => {
      open.abort();
      element.remove();
      resolve();
    });
  });
}

/**
 * @template T
 * @typedef {object} Question
 * @property {string} title
 * @property {string} [text]
 * @property {Child} [fields]
 * @property {string} submit
 * @property {boolean} [danger]
 * @property {(values: import("./form.js").Values, signal: AbortSignal) => T | Promise<T>} action
 */

/**
 * A form in a dialog. Resolves with its action's result, or with nothing if it was dismissed first.
 * @template T
 * @param {Question<T>} question
 * @returns {Promise<T | undefined>}
 */
export async function ask({ title, text, fields, submit, danger, action }) {
  /** @type {Promise<T> | undefined} */
  let result;
  await dialog(title, (close, signal) =>
    form({
      fields: [text && h("p", { class: "muted" }, text), fields],
      submit,
      look: danger ? "danger" : "primary",
      beside: button("Cancel", close),
      async action(values) {
        result = Promise.resolve(action(values, signal));
        await result;
        close();
      },
    }),
  );
  // Closing the dialog does not stop a call that is under way, and its answer may hold a key.
  return result?.catch(() => undefined);
}

/**
 * Asks for a change, and once it is made says so and draws the page again.
 * @template T
 * @param {Question<T> & { done: string | ((result: T) => unknown) }} question
 */
export async function change({ done, ...question }) {
  const result = await ask(question);
  if (result === undefined) return;
  if (typeof done === "string") toast(done);
  else await done(result);
  refresh();
}
