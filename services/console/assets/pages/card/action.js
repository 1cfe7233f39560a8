// What a spend would do, and what its agent says about it. The two are never mixed.

import { figure } from "../../format/money.js";
import { h } from "../../ui/element.js";
import { codeBlock, panel } from "../../ui/page.js";

/** @param {Api<"Quantity">[]} [list] */
export const quantities = (list) =>
  list?.map(({ value, name }) => `${figure(value)} ${name}`).join(", ");

/** @param {Api<"Spend">} spend */
export function previewPanel({ preview, card }) {
  if (!preview) return undefined;
  const text = codeBlock(indented(preview));
  if (!card?.needsPreview)
    return panel(
      "Preview",
      h("small", {}, "What the arguments stood for when it was asked."),
      text,
    );
  return h(
    "section",
    { class: "agent-words stack" },
    h(
      "div",
      {},
      h("h2", {}, "Preview, as the agent gave it"),
      h("small", {}, "No resolver has checked it."),
    ),
    text,
  );
}

/** @param {Api<"Spend">} spend */
export function agentWords({ memo, reference, arguments: given }) {
  const passed = given && given !== "{}";
  if (!memo && !reference && !passed) return undefined;
  return h(
    "section",
    { class: "agent-words stack" },
    h(
      "div",
      {},
      h("h2", {}, "The agent's own words"),
      h("small", {}, "Outlay has not checked any of this."),
    ),
    memo && h("blockquote", { tabindex: 0 }, memo),
    reference && h("div", {}, h("small", {}, "Reference"), h("code", {}, h("bdi", {}, reference))),
    passed && h("div", {}, h("small", {}, "Arguments"), codeBlock(indented(given))),
  );
}

/** Deeper levels share one indent, so that nesting cannot multiply the text's size. */
const INDENT_MAX = 12;

/**
 * Lays JSON out without parsing it, so that every digit and key is shown as it is stored.
 * @param {string} json Canonical, so with no spaces of its own.
 */
function indented(json) {
  let depth = 0;
  const line = () => `\n${"  ".repeat(Math.min(depth, INDENT_MAX))}`;
  return json.replace(/"(?:[^"\\]|\\.)*"|\{\}|\[\]|[{}[\],:]/g, (token) => {
    if (token === "{" || token === "[") depth++;
    if (token === "}" || token === "]") {
      depth--;
      return line() + token;
    }
    if (token === ":") return ": ";
    return token.length === 1 ? token + line() : token;
  });
}
