import { gather } from "../api/pages.js";
import { spendPages } from "../api/spends.js";
import { poll } from "../app/poll.js";
import { timeLeft } from "../format/time.js";
import { counted, sentence } from "../format/words.js";
import { button } from "../ui/button.js";
import { h } from "../ui/element.js";
import { icon } from "../ui/icon.js";
import { badge, problemArea } from "../ui/notice.js";
import { empty, pageHeader } from "../ui/page.js";
import { headline } from "../ui/spend.js";
import { PAGE_SIZE } from "../ui/table.js";
import { doubtsPayee, waitsFor } from "./card/reviews.js";

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  const list = h("ul", { class: "rows" });
  const none = empty("Nothing is waiting", "A spend that needs a person appears here by itself.");
  const status = h("span", { role: "status" });
  const problem = problemArea();
  let wanted = PAGE_SIZE;
  const more = h(
    "div",
    { class: "more" },
    button("Show more", () => {
      wanted += PAGE_SIZE;
      return update();
    }),
  );
  /** @type {Map<string, HTMLElement>} */
  const rows = new Map();

  // Rows are kept and new ones go last, so that nothing jumps under a finger or loses the focus.
  async function update() {
    const { items, next } = await gather(
      spendPages({ state: "PENDING", pageSize: wanted }, signal),
      wanted,
    );
    const open = new Map(items.toReversed().map((spend) => [`${spend.id}/${spend.steps}`, spend]));
    for (const [key, element] of rows) {
      if (open.has(key)) continue;
      element.remove();
      rows.delete(key);
    }
    for (const [key, spend] of open) {
      const element = rows.get(key) ?? list.appendChild(row(spend, viewer));
      rows.set(key, element);
      element.querySelector("time")?.replaceChildren(timeLeft(spend.expireTime));
    }
    none.hidden = items.length > 0;
    more.hidden = !next;
    const count = `${next ? "More than " : ""}${counted(items.length, "card")} waiting.`;
    if (status.textContent !== count) status.textContent = count;
  }

  await update();
  poll(signal, 1500, update, problem.report);
  return [
    pageHeader("Queue", [status, " Each is decided by itself."]),
    problem.element,
    h("div", { class: "sheet" }, list, none, more),
  ];
}

/**
 * @param {Api<"Spend">} spend
 * @param {Api<"Viewer">} viewer
 */
function row(spend, viewer) {
  const byReason = new Map(spend.reviews?.map((review) => [review.reason, review]));
  const reasons = [...byReason.values()].map((review) =>
    badge(doubtsPayee(review) ? "bad" : "plain", sentence(review.reason)),
  );
  return h(
    "li",
    {},
    h(
      "a",
      { class: "row", href: `/confirm/${spend.id}` },
      h(
        "span",
        { class: "grow" },
        h("strong", {}, headline(spend)),
        h("small", {}, `${spend.agent}, through ${spend.tool}`),
      ),
      h("span", { class: "tags" }, reasons, waitsFor(viewer, spend) && badge("info", "Needs you")),
      h("time", { class: "muted", datetime: spend.expireTime }),
      icon("next"),
    ),
  );
}
