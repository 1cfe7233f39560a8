/** @typedef {{ source: string, baseVersion: string }} Draft */

/**
 * A member's unapplied policy, kept until its tab closes.
 * @param {Api<"Viewer">} viewer
 * @param {string | null} version The earlier version that it restores, if any.
 */
export function draftOf({ workspaceId, member }, version) {
  const key = `outlay-draft/${workspaceId}/${member?.id}/${version ?? ""}`;
  return {
    /** @returns {Draft | undefined} */
    read: () => attempt(() => JSON.parse(sessionStorage.getItem(key) ?? "null")) ?? undefined,
    /** @param {Draft} draft */
    keep: (draft) => attempt(() => sessionStorage.setItem(key, JSON.stringify(draft))),
    discard: () => attempt(() => sessionStorage.removeItem(key)),
  };
}

/**
 * The editor must work where storage is full or switched off.
 * @template T
 * @param {() => T} use
 */
function attempt(use) {
  try {
    return use();
  } catch {
    return undefined;
  }
}
