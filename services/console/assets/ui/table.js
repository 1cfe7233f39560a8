import { gather } from "../api/pages.js";
import { withQuery } from "../app/navigation.js";
import { button } from "./button.js";
import { fill, h } from "./element.js";
import { messageOf, notice } from "./notice.js";
import { empty } from "./page.js";

/** @import { Child } from "./element.js" */
/** @import { Pages } from "../api/pages.js" */

/**
 * @template T
 * @typedef {[label: string, cell: (item: T) => Child, look?: "figure" | "buttons" | "tight"]} Column
 */

export const PAGE_SIZE = 50;
const TYPING_MILLISECONDS = 150;

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 */
export function table(columns, items) {
  const headings = columns.map(([label, , look]) =>
    h(
      "th",
      { scope: "col", class: look },
      h("span", { class: look === "buttons" && "unshown" }, label),
    ),
  );
  return h(
    "table",
    {},
    h("thead", {}, h("tr", {}, headings)),
    h("tbody", {}, rows(columns, items)),
  );
}

/**
 * A table that holds one page, and adds the next when asked.
 * @template T
 * @param {Column<T>[]} columns
 * @param {Pages<T>} pages
 * @param {Child} none What to show for an empty list.
 */
export async function pagedTable(columns, pages, none) {
  let { items, next } = await gather(pages, 1);
  if (items.length === 0) return h("div", { class: "sheet" }, none);
  const element = table(columns, items);
  const more = h(
    "div",
    { class: "more" },
    button("Show more", async () => {
      ({ items, next } = await gather(pages, 1, next));
      element.tBodies[0]?.append(...rows(columns, items));
      if (!next) more.remove();
    }),
  );
  return h("div", { class: "sheet" }, element, next && more);
}

/**
 * A paged table under a search box. The search is kept in the address.
 * @template T
 * @param {string} label
 * @param {Column<T>[]} columns
 * @param {(query: string) => Pages<T>} search
 * @param {Child} none
 */
export async function searchedTable(label, columns, search, none) {
  const path = location.pathname;
  const value = new URLSearchParams(location.search).get("q") ?? "";
  const box = h("input", {
    type: "search",
    name: "q",
    value,
    placeholder: label,
    "aria-label": label,
    class: "search",
  });
  /** @param {string} query */
  const find = (query) =>
    pagedTable(columns, search(query.trim()), query ? empty("Nothing matches") : none);
  const results = h("div", {}, await find(value));
  box.addEventListener("input", async () => {
    const query = box.value;
    const current = () => box.value === query && location.pathname === path;
    await new Promise((resolve) => setTimeout(resolve, TYPING_MILLISECONDS));
    if (!current()) return;
    history.replaceState(null, "", withQuery(path, { q: query }));
    const found = await find(query).catch((error) => notice("bad", messageOf(error)));
    if (current()) fill(results, found);
  });
  return [box, results];
}

/**
 * @template T
 * @param {Column<T>[]} columns
 * @param {T[]} items
 */
function rows(columns, items) {
  // On a phone each row is a block, and its cells show their own labels.
  return items.map((item) =>
    h(
      "tr",
      {},
      columns.map(([label, cell, look]) =>
        h("td", { class: look, "data-label": label }, h("div", {}, cell(item))),
      ),
    ),
  );
}
