import { h } from "../../ui/element.js";

/**
 * The payee's other destinations beside this spend's, with what differs marked.
 * @param {Api<"Spend">} spend
 */
export function destinations({ destination = "", card }) {
  const others = card?.otherDestinations ?? [];
  if (others.length === 0) return undefined;
  return h(
    "div",
    { class: "destinations" },
    h(
      "div",
      {},
      h("small", {}, "Known for this payee"),
      others.map((other) => marked(other, destination)),
    ),
    h(
      "div",
      { class: "new" },
      h("small", {}, "This payment goes to"),
      marked(destination, nearest(others, destination)),
    ),
  );
}

/**
 * The characters of this spend's destination that are marked.
 * @param {Api<"Spend">} spend
 */
export function markedPart({ destination = "", card }) {
  if (!card?.otherDestinations) return "";
  const differs = differences(destination, nearest(card.otherDestinations, destination));
  return [...destination].filter((_, at) => differs[at]).join("");
}

/**
 * @param {string[]} others At least one.
 * @param {string} destination
 */
function nearest(others, destination) {
  return others.reduce((best, other) =>
    distance(other, destination) < distance(best, destination) ? other : best,
  );
}

/**
 * For each character of `text`, whether it differs from `other`. Texts of one length are compared
 * place by place, and others by their common ends: a cleverer match would find likeness by chance.
 * @param {string} text
 * @param {string} other
 */
function differences(text, other) {
  const [these, those] = [[...text], [...other]];
  if (these.length === those.length) return these.map((each, at) => each !== those[at]);
  const shortest = Math.min(these.length, those.length);
  let [start, end] = [0, 0];
  while (start < shortest && these[start] === those[start]) start++;
  while (start + end < shortest && these.at(-1 - end) === those.at(-1 - end)) end++;
  return these.map((_, at) => at >= start && at < these.length - end);
}

/**
 * @param {string} one
 * @param {string} other
 */
function distance(one, other) {
  return [...differences(one, other), ...differences(other, one)].filter(Boolean).length;
}

/**
 * @param {string} text
 * @param {string} other
 */
function marked(text, other) {
  const differs = differences(text, other);
  /** @type {{ differs?: boolean, text: string }[]} */
  const runs = [];
  for (const [at, character] of [...text].entries()) {
    const last = runs.at(-1);
    if (last && last.differs === differs[at]) last.text += character;
    else runs.push({ differs: differs[at], text: character });
  }
  return h(
    "code",
    {},
    runs.map((run) => (run.differs ? h("mark", {}, run.text) : run.text)),
  );
}
