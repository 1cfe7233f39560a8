import { call, refusedWith } from "../api/client.js";
import { button, linkButton } from "../ui/button.js";
import { h } from "../ui/element.js";
import { messageOf } from "../ui/notice.js";
import { go, refresh, withQuery } from "./navigation.js";
import { match } from "./routes.js";
import { bareShell, shell } from "./shell.js";

const app = /** @type {HTMLElement} */ (document.getElementById("app"));
let visit = new AbortController();

export function start() {
  addEventListener("popstate", () => show({ arriving: true }));
  addEventListener("refresh", () => show({ arriving: false }));
  addEventListener("signedout", askToSignIn);
  addEventListener("click", followLink);
  show({ arriving: true });
}

/** @param {{ arriving: boolean }} how */
async function show({ arriving }) {
  visit.abort();
  visit = new AbortController();
  const { signal } = visit;
  app.setAttribute("aria-busy", "true");
  if (arriving) for (const dialog of document.querySelectorAll("dialog")) dialog.close();

  const page = await draw(signal);
  if (signal.aborted) return;
  const focused = arriving ? undefined : nameOf(document.activeElement);
  app.replaceChildren(page);
  app.setAttribute("aria-busy", "false");

  const heading = app.querySelector("h1");
  document.title = `${heading?.textContent} · Outlay`;
  if (arriving) scrollTo(0, 0);
  const controls = /** @type {NodeListOf<HTMLElement>} */ (
    app.querySelectorAll("a, button, [name]")
  );
  const same = [...controls].find((control) => nameOf(control) === focused);
  (same ?? heading)?.focus({ preventScroll: true });
}

/** @param {AbortSignal} signal */
async function draw(signal) {
  const { route, id } = match(location.pathname);
  const query = new URLSearchParams(location.search);
  /** @type {Api<"Viewer">} */
  let viewer = {};
  let content;
  try {
    // The role is read at every page, so that what is offered follows a change of it.
    const [page, current] = await Promise.all([
      route?.load(),
      route?.open ? {} : call("SessionService/GetViewer", {}, { signal }),
    ]);
    viewer = current;
    if (!page) content = deadEnd("No such page", "Check the address.");
    else if (route?.right?.(viewer) === false) {
      content = deadEnd("Not for your role", "An owner can change your role.");
    } else content = await page.render({ viewer, id, query, signal });
  } catch (error) {
    content =
      refusedWith(error, "NOT_FOUND") || refusedWith(error, "NOT_ALLOWED")
        ? deadEnd("Nothing to show", messageOf(error))
        : deadEnd("This page did not load", messageOf(error), button("Try again", refresh));
  }
  return viewer.member && !route?.bare ? shell(viewer, content, signal) : bareShell(content);
}

/**
 * @param {string} title
 * @param {string} text
 * @param {HTMLElement} action
 */
function deadEnd(title, text, action = linkButton("Go to the overview", "/")) {
  return h("div", { class: "empty" }, h("h1", { tabindex: -1 }, title), h("p", {}, text), action);
}

function askToSignIn() {
  if (match(location.pathname).route?.open) return;
  const here = location.pathname + location.search;
  const workspace = new URLSearchParams(location.search).get("workspace") ?? undefined;
  go(withQuery("/sign-in", { next: here === "/" ? "" : here, workspace }), { replace: true });
}

/** @param {MouseEvent} event */
function followLink(event) {
  const link = event.target instanceof Element ? event.target.closest("a") : null;
  const modified = event.metaKey || event.ctrlKey || event.shiftKey || event.altKey;
  if (!link || modified || link.origin !== location.origin || link.download) return;
  event.preventDefault();
  go(link.pathname + link.search);
}

/** @param {Element | null} control */
function nameOf(control) {
  return control?.getAttribute("name") ?? control?.ariaLabel ?? control?.textContent;
}
