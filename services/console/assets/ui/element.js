/** @typedef {Node | string | number | false | null | undefined | Children} Child */
/** @typedef {{ [Symbol.iterator](): Iterator<Child>, length: number }} Children */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/** What takes no room, or turns text round. Line feeds and tabs are left alone. */
const UNSEEN = /((?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\u2800])/u;

/**
 * Makes an element. Strings only ever become text, with their unseen characters spelt out.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] `on…` is a listener, and `--…` a custom property.
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === false) continue;
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, String(value));
    else element.setAttribute(name, value === true ? "" : String(value));
  }
  append(element, children);
  return element;
}

/**
 * Replaces an element's children.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  const fragment = document.createDocumentFragment();
  append(fragment, children);
  element.replaceChildren(fragment);
}

/**
 * @param {ParentNode} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (child === undefined || child === null || child === false) return;
  if (child instanceof Node) parent.append(child);
  else if (typeof child === "object") for (const each of child) append(parent, each);
  else {
    for (const [index, part] of String(child).split(UNSEEN).entries()) {
      if (part) parent.append(index % 2 === 0 ? part : spelt(part));
    }
  }
}

/** @param {string} character */
function spelt(character) {
  const code = character.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return h("span", { class: "unseen", title: "An invisible character" }, `U+${code}`);
}
