import { figure } from "./money.js";

/**
 * An enum's name as words: CHANGED_DESTINATION is "Changed destination".
 * @param {string} [name]
 */
export function sentence(name = "") {
  return name.slice(0, 1).toUpperCase() + name.slice(1).toLowerCase().replaceAll("_", " ");
}

/**
 * @param {number | string | undefined} count
 * @param {string} noun
 */
export function counted(count, noun, plural = `${noun}s`) {
  const digits = String(count ?? 0);
  return `${figure(digits)} ${digits === "1" ? noun : plural}`;
}
