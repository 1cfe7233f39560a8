import { refusedWith } from "../api/client.js";
import { refresh, withQuery } from "../app/navigation.js";
import { linkButton } from "./button.js";
import { h } from "./element.js";
import { messageOf, notice } from "./notice.js";

/** @import { Child } from "./element.js" */

/**
 * Filters that live in the address, so that a view can be linked to.
 * @param {Child} fields
 * @param {{ fields: Child, open: boolean }} [more] Rarer ones, folded away.
 */
export function filterBar(fields, more) {
  const form = h(
    "form",
    { class: "filters", "aria-label": "Filters" },
    h(
      "div",
      { class: "filter-row" },
      fields,
      h(
        "div",
        { class: "actions" },
        h("button", { type: "submit", class: "button" }, "Apply"),
        location.search && linkButton("Clear", location.pathname, "quiet"),
      ),
    ),
    more &&
      h(
        "details",
        { open: more.open },
        h("summary", {}, "More filters"),
        h("div", { class: "filter-row" }, more.fields),
      ),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const values = [...new FormData(form)].map(([name, value]) => [name, String(value).trim()]);
    history.pushState(null, "", withQuery(location.pathname, Object.fromEntries(values)));
    refresh();
  });
  return form;
}

/**
 * Shows a refused filter under its fields, where it can be put right.
 * @param {unknown} error
 */
export function badFilter(error) {
  if (refusedWith(error, "INVALID_INPUT") || refusedWith(error, "NOT_FOUND"))
    return notice("bad", messageOf(error));
  throw error;
}
