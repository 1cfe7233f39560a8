// These only choose what to show. The server checks every call.

/** @typedef {(viewer: Api<"Viewer">) => boolean} Right */

/**
 * @param {Api<"Member">["role"][]} roles
 * @returns {Right}
 */
const anyOf =
  (...roles) =>
  (viewer) =>
    roles.includes(viewer.member?.role);

export const owns = anyOf("OWNER");
export const administers = anyOf("OWNER", "ADMIN");
export const approves = anyOf("OWNER", "ADMIN", "APPROVER");
export const decides = anyOf("OWNER", "ADMIN", "APPROVER", "MEMBER");
export const audits = anyOf("OWNER", "ADMIN", "AUDITOR");
