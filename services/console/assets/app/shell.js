import { spendPages } from "../api/spends.js";
import { sentence } from "../format/words.js";
import { h } from "../ui/element.js";
import { icon } from "../ui/icon.js";
import { notice } from "../ui/notice.js";
import { poll } from "./poll.js";
import { audits } from "./roles.js";

/** @type {[string, string, Parameters<typeof icon>[0], import("./roles.js").Right?][]} */
const LINKS = [
  ["Overview", "/", "home"],
  ["Queue", "/confirm", "inbox"],
  ["Spends", "/spends", "arrows"],
  ["Budgets", "/budgets", "gauge"],
  ["Grants", "/grants", "seal"],
  ["Agents", "/agents", "agent"],
  ["Executors", "/executors", "card"],
  ["Payees", "/payees", "bank"],
  ["Members", "/members", "person"],
  ["Webhooks", "/webhooks", "bolt", audits],
  ["Ledger", "/ledger", "book", audits],
];

/** Cards carry their previews, so the count reads only a few of them. */
const COUNTED_MAX = 20;

// It outlives a page, so that it does not blink at each one.
const waiting = h("span", { class: "count" });

/**
 * @param {Api<"Viewer">} viewer
 * @param {import("../ui/element.js").Child} content
 * @param {AbortSignal} signal
 */
export function shell(viewer, content, signal) {
  const { workspace = {}, member = {} } = viewer;
  const count = async () => {
    const [cards = [], more] = await spendPages(
      { state: "PENDING", pageSize: COUNTED_MAX },
      signal,
    )(undefined);
    waiting.textContent = cards.length === 0 ? "" : `${cards.length}${more ? "+" : ""}`;
  };
  const recount = () => count().catch(() => {});
  recount();
  addEventListener("decided", recount, { signal });
  poll(signal, 5000, count);

  const section = `/${location.pathname.split("/")[1]}`;
  /** @param {string} href */
  const to = (href) => ({ href, "aria-current": href === section && "page" });
  const menu = h(
    "button",
    {
      type: "button",
      class: "button menu",
      "aria-expanded": "false",
      "aria-controls": "navigation",
    },
    icon("menu"),
    "Menu",
  );
  menu.addEventListener("click", () => {
    menu.ariaExpanded = String(menu.ariaExpanded !== "true");
  });
  const main = h("main", { tabindex: -1 }, standing(workspace), content);
  return h(
    "div",
    { class: "shell" },
    h(
      "header",
      { class: "sidebar" },
      h(
        "button",
        { type: "button", class: "button skip", onclick: () => main.focus() },
        "Skip to content",
      ),
      h(
        "a",
        { class: "brand", href: "/" },
        logo(),
        h("span", {}, "Outlay", h("small", {}, workspace.name)),
      ),
      menu,
      h(
        "nav",
        { id: "navigation", "aria-label": "Main" },
        LINKS.filter(([, , , right]) => right?.(viewer) ?? true).map(([label, href, name]) =>
          h("a", to(href), icon(name), label, href === "/confirm" && waiting),
        ),
        h(
          "a",
          { ...to("/account"), class: "account" },
          h("span", { class: "avatar", "aria-hidden": "true" }, member.email?.[0]),
          h("span", {}, member.email, h("small", {}, sentence(member.role))),
        ),
      ),
    ),
    main,
  );
}

/** @param {import("../ui/element.js").Child} content */
export function bareShell(content) {
  return h(
    "main",
    { class: "bare" },
    h("div", { class: "brand" }, logo(), "Outlay"),
    h("div", { class: "panel stack" }, content),
  );
}

const logo = () => h("img", { src: "/assets/icon.svg", alt: "", width: 28, height: 28 });

/** @param {Api<"Workspace">} workspace */
function standing({ suspended, frozen }) {
  if (suspended)
    return notice("bad", "The operator has suspended this workspace. No agent can spend.");
  return (
    frozen &&
    notice(
      "bad",
      "This workspace is frozen. No agent can spend until an admin unfreezes it under Agents.",
    )
  );
}
