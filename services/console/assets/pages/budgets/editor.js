import { absent, call } from "../../api/client.js";
import { go, refresh } from "../../app/navigation.js";
import { button } from "../../ui/button.js";
import { dialog } from "../../ui/dialog.js";
import { fill, h } from "../../ui/element.js";
import { labelled } from "../../ui/form.js";
import { notice, problemArea, toast } from "../../ui/notice.js";
import { backLink, bullets, pageHeader } from "../../ui/page.js";
import { draftOf } from "./draft.js";
import { policyForm } from "./form.js";
import { rehearsal } from "./rehearsal.js";
import { toYaml } from "./yaml.js";

/** @param {Visit} visit */
export async function render({ viewer, query, signal }) {
  const version = query.get("version");
  const base = await call("PolicyService/GetPolicy", {}, { signal }).catch(absent);
  const start = version ? await call("PolicyService/GetPolicy", { version }, { signal }) : base;
  const original = start?.source ?? toYaml({});
  const store = draftOf(viewer, version);
  const kept = store.read();
  // A kept draft stays tied to the version that it began from, so it cannot undo a later one.
  const baseVersion = kept?.baseVersion ?? base?.version ?? "0";
  // The YAML is the draft. The form rewrites it only when something is changed there.
  let source = kept?.source ?? original;
  let rehearsing = new AbortController();
  const { element: problem, report } = problemArea();
  const editor = h("div", { class: "stack" });
  const review = h("div", { class: "stack", tabindex: -1 });
  const check = () => call("RehearsalService/CheckPolicy", { source }, { signal });

  /** @param {string} text */
  function edit(text) {
    source = text;
    if (source === original) store.discard();
    else store.keep({ source, baseVersion });
    // What was reviewed is what is applied, so an edit takes the review away.
    rehearsing.abort();
    fill(review);
  }

  async function showForm() {
    const { document = "{}" } = await check();
    const [opening = ""] = /^(#.*\n)*/.exec(source) ?? [];
    const commented = /(^|\s)#/.test(source.slice(opening.length));
    fill(
      editor,
      policyForm(JSON.parse(document) ?? {}, viewer, (changed) => edit(opening + toYaml(changed))),
      commented &&
        h(
          "small",
          {},
          "A change made in the form keeps only the comments at the top of the file. Edit the YAML to keep them.",
        ),
    );
    press(asForm, asYaml);
  }

  function showYaml() {
    const area = h("textarea", {
      class: "code",
      rows: 20,
      spellcheck: "false",
      autocapitalize: "off",
      wrap: "off",
    });
    area.value = source;
    area.addEventListener("input", () => edit(area.value));
    fill(editor, labelled("Policy file", area));
    press(asYaml, asForm);
  }

  async function showReview() {
    const draft = source;
    const checked = await check();
    if (draft !== source) return;
    rehearsing.abort();
    rehearsing = new AbortController();
    const apply = async () => {
      const applied = await call("PolicyService/ApplyPolicy", {
        source: draft,
        baseVersion,
      });
      store.discard();
      if (applied.warnings?.some((warning) => !checked.warnings?.includes(warning)))
        await showWarnings(applied.warnings);
      toast(
        applied.loosens
          ? "Proposed. A second person must confirm it."
          : `Version ${applied.version} is in force.`,
      );
      go("/budgets");
    };
    fill(review, rehearsal(draft, checked, apply, AbortSignal.any([signal, rehearsing.signal])));
    review.focus();
  }

  const asForm = button("Form", showForm, { report });
  const asYaml = button("YAML", showYaml, { report });
  // An old version may no longer pass the check, and can still be mended as text.
  await showForm().catch((error) => {
    showYaml();
    report(error);
  });
  return [
    backLink("Budgets", "/budgets"),
    pageHeader(
      "Edit budgets",
      "Nothing changes until you have reviewed the draft and applied it.",
      h("div", { class: "segments", role: "group", "aria-label": "Edit as" }, asForm, asYaml),
    ),
    kept &&
      keptNotice(baseVersion !== (base?.version ?? "0"), () => {
        store.discard();
        refresh();
      }),
    editor,
    problem,
    h(
      "div",
      { class: "actions" },
      button("Review changes", showReview, { look: "primary", report }),
    ),
    review,
  ];
}

/**
 * @param {boolean} overtaken Whether another policy has been applied since the draft began.
 * @param {() => void} discard
 */
function keptNotice(overtaken, discard) {
  return notice(
    overtaken ? "warn" : "info",
    h(
      "p",
      {},
      overtaken
        ? "The policy has changed since you began this draft. Copy what you need, and discard it."
        : "This is the draft that you left here. It has not been applied.",
    ),
    button("Discard draft", discard),
  );
}

/**
 * @param {HTMLElement} chosen
 * @param {HTMLElement} other
 */
function press(chosen, other) {
  chosen.ariaPressed = "true";
  other.ariaPressed = "false";
}

/** @param {string[]} warnings */
function showWarnings(warnings) {
  return dialog("Saved, with warnings", (close) => [
    notice("warn", bullets(warnings)),
    h("div", { class: "actions" }, button("Done", close)),
  ]);
}
