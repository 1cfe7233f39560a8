import { call, refusedWith } from "../../api/client.js";
import { sign } from "../../api/passkeys.js";
import { decides } from "../../app/roles.js";
import { money } from "../../format/money.js";
import { counted } from "../../format/words.js";
import { button } from "../../ui/button.js";
import { h } from "../../ui/element.js";
import { checkField, linesField, textField, Values } from "../../ui/form.js";
import { notice } from "../../ui/notice.js";
import { markedPart } from "./destinations.js";
import { doubtsPayee, hasVoted, waitsFor } from "./reviews.js";

const TYPED_MAX = 4;

/**
 * @typedef {object} Outcome
 * @property {(spend: Api<"Spend">) => void} decided
 * @property {(error?: unknown) => void} report
 */

/**
 * What the viewer can do about a pending spend.
 * @param {Api<"Spend">} spend
 * @param {Api<"Viewer">} viewer
 * @param {Outcome} outcome
 */
export function decision(spend, viewer, outcome) {
  if (!decides(viewer)) return notice("plain", "An auditor reads cards, and does not decide them.");
  if (hasVoted(viewer, spend)) return notice("good", "You have approved. It waits for the others.");
  if (waitsFor(viewer, spend)) return choices(spend, viewer, outcome);
  return [
    notice("plain", "This card waits for someone else."),
    h(
      "details",
      {},
      h("summary", {}, "Have the rules changed to name you?"),
      choices(spend, viewer, outcome),
    ),
  ];
}

/**
 * @param {Api<"Spend">} spend
 * @param {Api<"Viewer">} viewer
 * @param {Outcome} outcome
 */
function choices(spend, viewer, { decided, report }) {
  const { id, card = {}, reviews = [] } = spend;
  const signed = reviews.some(({ quorum }) => quorum?.passkey);

  async function approve() {
    if (!form.reportValidity()) return;
    const values = new Values(form);
    const request = {
      id,
      cardDigest: card.digest,
      note: values.text("note"),
      preview: values.text("preview"),
    };
    const plainly = () => call("ApprovalService/ApproveSpend", request);
    const withPasskey = async () =>
      call("ApprovalService/ApproveSpend", {
        ...request,
        signature: await sign(`approve ${card.digest}`, viewer),
      });
    if (signed && viewer.passkeys) return decided(await withPasskey());
    // The rules in force may ask for a passkey where the card's own did not, or the other way.
    decided(
      await plainly().catch((error) => {
        if (refusedWith(error, "PASSKEY_REQUIRED")) return withPasskey();
        throw error;
      }),
    );
  }

  async function decline() {
    decided(
      await call("ApprovalService/DeclineSpend", { id, note: new Values(form).text("note") }),
    );
  }

  // It has no submit button, so Enter in a field never approves.
  const form = h(
    "form",
    { class: "stack", onsubmit: (event) => event.preventDefault() },
    reviews.some(doubtsPayee) && destinationCheck(spend),
    card.needsPreview &&
      linesField("Fresh preview", "preview", {
        required: true,
        class: "code",
        hint: "This tool has no resolver, so the console cannot look up what the arguments mean now. Get that from your own system and paste it as JSON. Copying the card's preview would check nothing.",
      }),
    textField("Note for the agent (optional)", "note", { maxlength: 2000, spellcheck: "true" }),
    signed &&
      h(
        "small",
        {},
        "Approving takes your passkey, and its signature is kept in the ledger. ",
        !viewer.passkeys && h("a", { href: "/account" }, "Add a passkey first."),
      ),
    h(
      "div",
      { class: "choices" },
      button("Decline", decline, { report }),
      button(`Approve ${money(spend.amount)}`, approve, { look: "primary", report }),
    ),
  );
  return form;
}

/**
 * Makes the person read the destination, where a click alone would be a reflex.
 * @param {Api<"Spend">} spend
 */
function destinationCheck(spend) {
  /** @param {string} text */
  const typable = (text) => [...text.replace(/[^a-z0-9]/gi, "")];
  // A lookalike may end as the real one does, so what differs is asked for where it can be typed.
  const marked = typable(markedPart(spend)).slice(0, TYPED_MAX);
  const wanted = marked.length > 0 ? marked : typable(spend.destination ?? "").slice(-TYPED_MAX);
  const count = counted(wanted.length, "letter or digit", "letters or digits");
  const label =
    marked.length > 0 ? `First ${count} underlined` : `Last ${count} of the destination`;
  const gap = "[^a-zA-Z0-9]*";
  const pattern = wanted.map((each) => `[${each.toLowerCase()}${each.toUpperCase()}]`).join(gap);
  return [
    checkField(
      "I confirmed this destination with the payee, through a contact that I already had.",
      "confirmed",
      { required: true },
    ),
    wanted.length > 0 &&
      textField(label, "typed", {
        required: true,
        class: "code",
        pattern: `${gap}${pattern}${gap}`,
        hint: "Type them to show that you have read it.",
      }),
  ];
}
