import { approves, decides } from "../../app/roles.js";
import { counted } from "../../format/words.js";

const PAYEE_DOUBTS = ["CHANGED_DESTINATION", "NEW_DESTINATION", "LOOKALIKE_PAYEE", "UNKNOWN_PAYEE"];

/** @param {Api<"Review">} review */
export const doubtsPayee = ({ reason = "REASON_UNSPECIFIED" }) => PAYEE_DOUBTS.includes(reason);

/**
 * @param {Api<"Viewer">} viewer
 * @param {Api<"Spend">} spend
 */
export function hasVoted({ member }, { approvals = [] }) {
  return approvals.some(({ memberId }) => memberId === member?.id);
}

/**
 * Whether the card names the viewer. The server decides, by the rules in force at the click.
 * @param {Api<"Viewer">} viewer
 * @param {Api<"Spend">} spend
 */
export function waitsFor(viewer, spend) {
  if (!decides(viewer) || hasVoted(viewer, spend)) return false;
  const sponsors = spend.sponsorId === viewer.member?.id;
  return (spend.reviews ?? []).some(({ quorum }) =>
    quorum?.by === "SPONSOR" ? sponsors : approves(viewer) && !(sponsors && quorum?.excludeSponsor),
  );
}

/**
 * Who must approve, each once.
 * @param {Api<"Spend">} spend
 */
export function needs({ reviews = [] }) {
  const words = reviews.map(({ quorum = {} }) => {
    const who = quorum.by === "SPONSOR" ? "The agent's sponsor" : counted(quorum.size, "approver");
    return `${who}${quorum.excludeSponsor ? " other than the sponsor" : ""}${quorum.passkey ? ", with a passkey" : ""}`;
  });
  return [...new Set(words)];
}
