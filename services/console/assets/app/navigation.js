/**
 * @param {string} path
 * @param {{ replace?: boolean }} [options]
 */
export function go(path, { replace = false } = {}) {
  history[replace ? "replaceState" : "pushState"](null, "", path);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Draws the page again from fresh answers, and keeps the reader's place. */
export function refresh() {
  dispatchEvent(new Event("refresh"));
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} values Empty ones are left out.
 */
export function withQuery(path, values) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) if (value) query.set(name, value);
  return query.size > 0 ? `${path}?${query}` : path;
}

/**
 * Where to go after signing in. A link must not be able to name another site.
 * @param {string | null} next
 */
export function localPath(next) {
  return next && /^\/(?![/\\])[!-~]*$/.test(next) ? next : "/";
}
