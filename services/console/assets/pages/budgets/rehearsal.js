import { stream } from "../../api/client.js";
import { figure } from "../../format/money.js";
import { daysAgo, moment, PERIODS } from "../../format/time.js";
import { counted } from "../../format/words.js";
import { button } from "../../ui/button.js";
import { fill, h } from "../../ui/element.js";
import { badge, messageOf, notice, problemArea } from "../../ui/notice.js";
import { bullets, codeBlock, panel } from "../../ui/page.js";
import { headline, stateBadge } from "../../ui/spend.js";
import { table } from "../../ui/table.js";

/**
 * A draft's diff and backtest, and the button that applies it.
 * @param {string} source
 * @param {Api<"CheckPolicyResponse">} checked
 * @param {() => Promise<void>} apply
 * @param {AbortSignal} signal
 */
export function rehearsal(source, { diff, loosens, warnings }, apply, signal) {
  if (!diff) return notice("plain", "The draft is the same as the policy in force.");
  const { element: problem, report } = problemArea();
  return [
    panel(
      "What changes",
      diffBlock(diff),
      loosens && notice("warn", h("strong", {}, "It may allow more than today"), bullets(loosens)),
      warnings && notice("warn", bullets(warnings)),
    ),
    backtest(source, signal),
    problem,
    h("div", { class: "actions" }, button("Apply policy", apply, { look: "primary", report })),
  ];
}

/** @param {string} [diff] A unified diff. */
export function diffBlock(diff = "") {
  const lines = diff.trimEnd().split(/\r?\n/);
  const hunks = lines.slice(
    Math.max(
      0,
      lines.findIndex((line) => line.startsWith("@@")),
    ),
  );
  return codeBlock(
    hunks.map((line) =>
      h(line[0] === "+" ? "ins" : line[0] === "-" ? "del" : "span", { class: "line" }, line),
    ),
  );
}

/**
 * @param {string} source
 * @param {AbortSignal} signal
 */
function backtest(source, signal) {
  const result = h("div", { class: "stack" });
  const period = h(
    "select",
    { "aria-label": "Period of the backtest", onchange: run },
    Object.entries(PERIODS).map(([value, label]) =>
      h("option", { value, selected: value === "30" }, label),
    ),
  );
  let running = new AbortController();

  async function run() {
    running.abort();
    running = new AbortController();
    const either = AbortSignal.any([signal, running.signal]);
    const progress = h("progress", { "aria-label": "Entries replayed" });
    fill(result, progress);
    /** @type {Api<"BacktestDifference">[]} */
    const differences = [];
    /** @type {Api<"BacktestPolicyResponse">} */
    let last = {};
    try {
      const request = { source, sinceTime: daysAgo(Number(period.value)) };
      for await (last of stream("RehearsalService/BacktestPolicy", request, { signal: either })) {
        progress.max = Number(last.total ?? 1);
        progress.value = Number(last.done ?? 0);
        differences.push(...(last.differences ?? []));
      }
      fill(result, findings(last, differences));
    } catch (error) {
      if (!either.aborted) fill(result, notice("bad", messageOf(error)));
    }
  }

  run();
  return panel(["Backtest", period], result);
}

/**
 * @param {Api<"BacktestPolicyResponse">} totals
 * @param {Api<"BacktestDifference">[]} differences
 */
function findings({ requests, changes = [] }, differences) {
  const changed = changes.reduce((total, { count }) => total + Number(count), 0);
  return [
    h(
      "p",
      { role: "status" },
      `${counted(requests, "request")} replayed. `,
      h("strong", {}, `${counted(changed, "decision")} would change.`),
    ),
    changes.map(({ was, wouldBe, count, sums = [] }) =>
      h(
        "p",
        {},
        shift(was, wouldBe),
        ` ${counted(count, "request")}, for ${sums.map((each) => figure(each)).join(" and ")}`,
      ),
    ),
    differences.length > 0 &&
      h(
        "div",
        { class: "sheet scrolling", tabindex: 0 },
        table(
          [
            [
              "Spend",
              ({ spend = {} }) => [
                headline(spend),
                h("small", {}, `${spend.agent} · `, moment(spend.createTime)),
              ],
            ],
            ["Decision", ({ spend, wouldBe }) => shift(spend?.state, wouldBe), "tight"],
            ["Why", ({ message }) => message],
          ],
          differences,
        ),
      ),
    changed > differences.length && h("small", {}, `The first ${differences.length} are shown.`),
  ];
}

/**
 * @param {Api<"Spend">["state"]} was
 * @param {Api<"Spend">["state"]} wouldBe
 */
function shift(was, wouldBe) {
  return [
    stateBadge({ state: was }),
    " → ",
    wouldBe ? stateBadge({ state: wouldBe }) : badge("bad", "Refused"),
  ];
}
