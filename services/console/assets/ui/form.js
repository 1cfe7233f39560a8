import { once } from "./button.js";
import { h } from "./element.js";
import { problemArea } from "./notice.js";

/** @import { Attributes, Child } from "./element.js" */

let lastId = 0;

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [hint]
 */
export function labelled(label, control, hint) {
  control.id = `field-${++lastId}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  return h(
    "div",
    { class: "field" },
    h("label", { for: control.id }, label),
    control,
    hint && h("small", { id: `${control.id}-hint` }, hint),
  );
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Attributes & { hint?: string }} [attributes]
 */
export function textField(label, name, { hint, ...attributes } = {}) {
  const plain = { autocomplete: "off", autocapitalize: "off", spellcheck: "false" };
  return labelled(label, h("input", { type: "text", name, ...plain, ...attributes }), hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Attributes & { hint?: string, value?: string }} [attributes]
 */
export function linesField(label, name, { hint, value = "", ...attributes } = {}) {
  const area = h("textarea", { name, rows: 3, ...attributes });
  area.value = value;
  return labelled(label, area, hint);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {Record<string, string>} choices Labels by value.
 * @param {{ value?: string | null, hint?: string }} [options]
 */
export function choiceField(label, name, choices, { value: chosen, hint } = {}) {
  const options = Object.entries(choices).map(([value, text]) =>
    h("option", { value, selected: value === chosen }, text),
  );
  return labelled(label, h("select", { name }, options), hint);
}

/**
 * @param {Child} label
 * @param {string} name
 * @param {Attributes} [attributes]
 */
export function checkField(label, name, attributes = {}) {
  return h(
    "label",
    { class: "check" },
    h("input", { type: "checkbox", name, ...attributes }),
    h("span", {}, label),
  );
}

/** @param {Child[]} fields */
export const fieldRow = (...fields) => h("div", { class: "field-row" }, fields);

/** What a form holds. */
export class Values {
  /** @param {HTMLFormElement} form */
  constructor(form) {
    this.data = new FormData(form);
  }

  /** @param {string} name */
  text(name) {
    return String(this.data.get(name) ?? "").trim();
  }

  /**
   * @template {string} T
   * @param {string} name A choice among an enum's names.
   */
  choice(name) {
    return /** @type {T} */ (this.text(name));
  }

  /** @param {string} name */
  checked(name) {
    return this.data.has(name);
  }

  /**
   * @param {string} name
   * @param {string} separator
   */
  list(name, separator = ",") {
    const parts = this.data.getAll(name).flatMap((value) => String(value).split(separator));
    return parts.map((part) => part.trim()).filter(Boolean);
  }

  /** @param {string} name */
  listIfAny(name) {
    const list = this.list(name);
    return list.length > 0 ? list : undefined;
  }
}

/**
 * A form that shows its action's refusal above its buttons, and keeps what was typed.
 * @param {object} options
 * @param {Child} options.fields
 * @param {string} options.submit
 * @param {(values: Values) => unknown} options.action
 * @param {import("./button.js").Look} [options.look]
 * @param {Child} [options.beside] Other buttons.
 */
export function form({ fields, submit, action, look = "primary", beside }) {
  const problem = problemArea();
  const send = h("button", { type: "submit", class: `button ${look}` }, submit);
  const element = h(
    "form",
    { class: "stack" },
    fields,
    problem.element,
    h("div", { class: "actions" }, beside, send),
  );
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    once(send, () => action(new Values(element)), problem.report);
  });
  return element;
}

/**
 * Shows `dependent` only for some values of a choice.
 * @param {HTMLElement} choice
 * @param {HTMLElement} dependent
 * @param {(value: string) => boolean} applies
 */
export function showWhen(choice, dependent, applies) {
  const update = () => {
    dependent.hidden = !applies(choice.querySelector("select")?.value ?? "");
  };
  choice.addEventListener("change", update);
  update();
}
