import { call, refusedWith } from "../../api/client.js";
import { refresh } from "../../app/navigation.js";
import { poll } from "../../app/poll.js";
import { money, withFigures } from "../../format/money.js";
import { moment, timeLeft } from "../../format/time.js";
import { sentence } from "../../format/words.js";
import { linkButton } from "../../ui/button.js";
import { fill, h } from "../../ui/element.js";
import { meter } from "../../ui/meter.js";
import { notice, problemArea } from "../../ui/notice.js";
import { backLink, bullets, facts, panel } from "../../ui/page.js";
import { payeeOf, STATE_TONES, stateBadge } from "../../ui/spend.js";
import { agentWords, previewPanel, quantities } from "./action.js";
import { decision } from "./decision.js";
import { destinations } from "./destinations.js";
import { doubtsPayee, hasVoted, needs } from "./reviews.js";

/**
 * In place of the messages that tell the agent what to do next.
 * @type {Partial<Record<NonNullable<Api<"Spend">["reason"]>, string>>}
 */
const FOR_PEOPLE = {
  APPROVED: "The payment can go ahead, exactly as shown.",
  DECLINED_BY_APPROVER: "Nothing will be paid, and the agent is told not to ask again.",
};

/** @param {Visit} visit */
export async function render({ viewer, id, signal }) {
  const read = () => call("SpendService/GetSpend", { id }, { signal });
  let spend = await read();
  const standing = h("div", { class: "tags" });
  const votes = h("div");
  const controls = h("div", { class: "stack" });
  const outcome = h("div", { role: "status", tabindex: -1, class: "stack" });
  const problem = problemArea();
  let stage = "";

  /** @param {Api<"Spend">} latest */
  function show(latest) {
    // A slow poll must not undo a click that was answered meanwhile.
    if ((latest.steps ?? 0) < (spend.steps ?? 0)) return;
    spend = latest;
    const pending = spend.state === "PENDING";
    fill(
      standing,
      stateBadge(spend),
      pending && h("span", { class: "muted" }, timeLeft(spend.expireTime)),
    );
    fill(votes, votesSoFar(spend));
    votes.hidden = !pending && !spend.approvals;
    // Someone else's vote leaves what this person has typed alone.
    const now = `${spend.state} ${hasVoted(viewer, spend)} ${spend.card?.digest}`;
    if (now === stage) return;
    stage = now;
    fill(controls, pending && decision(spend, viewer, { decided, report }));
    fill(outcome, !pending && closed(spend));
  }

  /** @param {Api<"Spend">} latest */
  function decided(latest) {
    show(latest);
    outcome.focus();
    dispatchEvent(new Event("decided"));
  }

  /** @param {unknown} [error] */
  function report(error) {
    problem.report(error);
    if (refusedWith(error, "WRONG_STATE")) read().then(show, problem.report);
  }

  show(spend);
  poll(signal, 2000, async () => {
    if (spend.state !== "PENDING") return;
    const latest = await read();
    // A click must carry the digest of what is on the screen.
    if (latest.card && latest.card.digest !== spend.card?.digest) refresh();
    else show(latest);
  });

  return [
    backLink("Queue", "/confirm"),
    h(
      "div",
      { class: "columns card" },
      h("div", { class: "stack" }, summary(spend, standing), previewPanel(spend), context(spend)),
      h(
        "div",
        { class: "stack aside" },
        agentWords(spend),
        panel("Decision", votes, problem.element, controls, outcome),
      ),
    ),
  ];
}

/**
 * @param {Api<"Spend">} spend
 * @param {HTMLElement} standing
 */
function summary(spend, standing) {
  const reviews = spend.reviews ?? [];
  const compared = destinations(spend);
  const doubts = reviews
    .filter(doubtsPayee)
    .map(({ reason, message }) =>
      notice(
        "bad",
        h("strong", {}, sentence(reason)),
        h(
          "p",
          {},
          compared && reason === "CHANGED_DESTINATION"
            ? "It is not on this payee's list. Invoice fraud often looks like this."
            : message,
        ),
      ),
    );
  const others = reviews.filter((review) => !doubtsPayee(review));
  return h(
    "section",
    { class: "panel stack" },
    h(
      "div",
      { class: "spread" },
      h(
        "h1",
        { tabindex: -1 },
        h("span", { class: "amount" }, money(spend.amount)),
        " ",
        h("span", { class: "payee" }, "to ", payeeOf(spend)),
      ),
      standing,
    ),
    doubts,
    compared,
    facts({
      [doubts.length > 0 ? "Also held because" : "Held because"]:
        others.length > 0 && others.map(({ message }) => h("p", {}, withFigures(message))),
      Destination:
        !compared && spend.destination && h("code", { class: "address" }, spend.destination),
      For: quantities(spend.quantities),
      "Asked by": [h("strong", {}, spend.agent), `, through ${spend.tool}`],
      Asked: moment(spend.createTime),
    }),
  );
}

/** @param {Api<"Spend">} spend */
function context({ history, room, payee, state }) {
  const earlier =
    payee && h("a", { href: `/spends?${new URLSearchParams({ payee })}` }, "See its spends");
  return [
    history &&
      panel(
        [`This payee's history${state === "PENDING" ? "" : " then"}`, earlier],
        bullets(history.map(withMoments)),
      ),
    room && panel("Room left when it was asked", room.map(meter)),
  ];
}

/**
 * Shows the closing instant of one of the server's sentences in the reader's time zone.
 * @param {string} text
 */
function withMoments(text) {
  return text
    .split(/(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)(?=\.$)/)
    .map((part, index) => (index % 2 ? moment(part) : part));
}

/** @param {Api<"Spend">} spend */
function votesSoFar(spend) {
  const approvals = spend.approvals?.map(({ email, role, approveTime, signature }) =>
    h(
      "p",
      {},
      email,
      h(
        "small",
        {},
        `${sentence(role)}${signature ? ", with a passkey" : ""} · `,
        moment(approveTime),
      ),
    ),
  );
  return facts({
    Needs: spend.state === "PENDING" && needs(spend).map((words) => h("p", {}, words)),
    "Approved by": approvals ?? "No one",
  });
}

/** @param {Api<"Spend">} spend */
function closed({ id, state = "STATE_UNSPECIFIED", reason, message, note }) {
  const text = FOR_PEOPLE[reason ?? "REASON_UNSPECIFIED"] ?? message;
  return [
    notice(STATE_TONES[state] ?? "plain", h("strong", {}, sentence(state)), h("p", {}, text)),
    note && facts({ Note: note }),
    h(
      "div",
      { class: "choices" },
      linkButton("See the spend", `/spends/${id}`),
      linkButton("Back to the queue", "/confirm", "primary"),
    ),
  ];
}
