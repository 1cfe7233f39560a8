import { h } from "./element.js";
import { icon } from "./icon.js";

/** @import { Child } from "./element.js" */

/**
 * @param {Child} title
 * @param {Child} text
 * @param {Child[]} actions
 */
export function pageHeader(title, text, ...actions) {
  return h(
    "div",
    { class: "page-header" },
    h("div", {}, h("h1", { tabindex: -1 }, title), h("p", { class: "muted" }, text)),
    h("div", { class: "actions" }, actions),
  );
}

/**
 * @param {string} label
 * @param {string} href
 */
export const backLink = (label, href) => h("a", { class: "back", href }, icon("back"), label);

/**
 * @param {string | [string, Child]} heading A title, perhaps with something beside it.
 * @param {Child[]} content
 */
export function panel(heading, ...content) {
  const [title, beside] = typeof heading === "string" ? [heading] : heading;
  return h(
    "section",
    { class: "panel stack" },
    h("div", { class: "panel-header" }, h("h2", {}, title), beside),
    content,
  );
}

/**
 * @param {string} label
 * @param {Record<string, string>} links Labels by path, which may have a query.
 */
export function tabs(label, links) {
  return h(
    "nav",
    { class: "tabs", "aria-label": label },
    Object.entries(links).map(([href, text]) =>
      h("a", { href, "aria-current": href.split("?")[0] === location.pathname && "page" }, text),
    ),
  );
}

/**
 * @param {string} title
 * @param {string} [text]
 */
export function empty(title, text) {
  return h("div", { class: "empty" }, h("strong", {}, title), text && h("p", {}, text));
}

/** @param {Record<string, Child>} values By label. Empty ones are left out. */
export function facts(values) {
  const rows = Object.entries(values).filter(([, value]) => value);
  return h(
    "dl",
    { class: "facts" },
    rows.map(([label, value]) => [h("dt", {}, label), h("dd", {}, value)]),
  );
}

/** @param {Child[]} items */
export const bullets = (items) =>
  h(
    "ul",
    { class: "bullets" },
    items.map((item) => h("li", {}, item)),
  );

/**
 * Text whose layout matters. It can take the focus, so that a keyboard can scroll it.
 * @param {Child} text
 */
export const codeBlock = (text) => h("pre", { tabindex: 0 }, text);
