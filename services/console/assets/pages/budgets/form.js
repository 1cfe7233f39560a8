import { owns } from "../../app/roles.js";
import { counted } from "../../format/words.js";
import { button } from "../../ui/button.js";
import { ask } from "../../ui/dialog.js";
import { fill, h } from "../../ui/element.js";
import { choiceField, fieldRow, textField, Values } from "../../ui/form.js";
import { panel } from "../../ui/page.js";
import { CAP } from "./caps.js";
import { REVIEW_RULE } from "./review-rules.js";

/** @import { Child } from "../../ui/element.js" */

/**
 * A policy file in its own words. Fields that are not named here are carried through untouched.
 * @typedef {object} PolicyFile
 * @property {string} [time_zone]
 * @property {string} [unknown_payee]
 * @property {import("./caps.js").Cap[]} [caps]
 * @property {import("./review-rules.js").ReviewRule[]} [review]
 * @property {unknown[]} [conditions]
 */

/**
 * How one kind of rule is shown and edited.
 * @template Rule
 * @typedef {object} Kind
 * @property {string} noun
 * @property {Rule} blank
 * @property {(rule: Rule) => [title: string, detail: string]} describe
 * @property {(rule: Rule) => Child} fields
 * @property {(values: Values) => Rule} read
 */

/**
 * @param {PolicyFile} file
 * @param {Api<"Viewer">} viewer
 * @param {(file: PolicyFile) => void} changed
 */
export function policyForm(file, viewer, changed) {
  /** @param {PolicyFile} fields */
  const set = (fields) => changed(Object.assign(file, fields));
  const settings = h(
    "form",
    { onsubmit: (event) => event.preventDefault() },
    fieldRow(
      textField("Time zone", "time_zone", {
        value: file.time_zone,
        placeholder: "UTC",
        hint: "Where days and months begin.",
      }),
      choiceField(
        "An unlisted payee",
        "unknown_payee",
        { deny: "Is denied", review: "Is held for a person" },
        { value: file.unknown_payee },
      ),
    ),
  );
  settings.addEventListener("input", ({ target }) => {
    const { name } = /** @type {HTMLInputElement} */ (target);
    set({ [name]: new Values(settings).text(name) || undefined });
  });
  return [
    ruleList("Caps", "All that apply to a spend must hold.", CAP, file.caps ?? [], (caps) =>
      set({ caps }),
    ),
    ruleList(
      "Review rules",
      `All that match a spend must be satisfied.${owns(viewer) ? "" : " Only an owner changes them."}`,
      REVIEW_RULE,
      file.review ?? [],
      owns(viewer) ? (review) => set({ review }) : undefined,
    ),
    panel(
      "Settings",
      settings,
      h(
        "small",
        {},
        `Other settings${file.conditions?.length ? ` and ${counted(file.conditions.length, "condition")}` : ""} are kept as they are. Edit them as YAML.`,
      ),
    ),
  ];
}

/**
 * @template {object} Rule
 * @param {string} title
 * @param {string} text
 * @param {Kind<Rule>} kind
 * @param {Rule[]} rules
 * @param {((rules: Rule[]) => void) | undefined} save Without it, the list is read-only.
 */
function ruleList(title, text, kind, rules, save) {
  const list = h("ul", { class: "rows rules" });
  const add = save && button(`Add ${kind.noun}`, () => edit(rules.length));

  /** @param {Rule[]} next */
  function update(next) {
    rules = next;
    save?.(rules);
    draw();
    add?.focus({ preventScroll: true });
  }

  /** @param {number} index */
  async function edit(index) {
    const rule = rules[index];
    const edited = await ask({
      title: `${rule ? "Edit" : "Add"} ${kind.noun}`,
      fields: kind.fields(rule ?? kind.blank),
      submit: "Save to draft",
      action: kind.read,
    });
    if (edited) update(rules.toSpliced(index, 1, { ...rule, ...edited }));
  }

  function draw() {
    fill(
      list,
      rules.map((rule, index) => {
        const [about, detail] = kind.describe(rule);
        return h(
          "li",
          { class: "row" },
          h("span", { class: "grow" }, h("strong", {}, about), h("small", {}, detail)),
          save &&
            h(
              "span",
              {},
              button("Edit", () => edit(index), { look: "quiet", about }),
              button("Remove", () => update(rules.toSpliced(index, 1)), { look: "quiet", about }),
            ),
        );
      }),
    );
  }

  draw();
  return panel([title, add], h("small", {}, text), list);
}
