/**
 * @template T
 * @typedef {(pageToken: string | undefined) => Promise<[T[] | undefined, string | undefined]>} Pages
 */

/**
 * Reads until it has `wanted` items or the list ends, since a page may be short and not the last.
 * @template T
 * @param {Pages<T>} pages
 * @param {number} wanted
 * @param {string} [from]
 */
export async function gather(pages, wanted, from) {
  /** @type {T[]} */
  const items = [];
  let next = from;
  do {
    const [page = [], token] = await pages(next);
    items.push(...page);
    next = token;
  } while (next && items.length < wanted);
  return { items, next };
}
