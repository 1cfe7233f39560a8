import { call } from "../../api/client.js";
import { refresh } from "../../app/navigation.js";
import { moment } from "../../format/time.js";
import { counted } from "../../format/words.js";
import { button } from "../../ui/button.js";
import { ask } from "../../ui/dialog.js";
import { download } from "../../ui/download.js";
import { h } from "../../ui/element.js";
import { notice } from "../../ui/notice.js";
import { facts, panel } from "../../ui/page.js";
import { copyable } from "../../ui/secret.js";
import { ledgerHeader } from "./header.js";
import { claimOf, consistent, signersOf } from "./proof.js";

/**
 * The last checkpoint that held, as this browser keeps it.
 * @typedef {{ note: string, keys: string[], time: string }} Kept
 */

/** @typedef {[tone: import("../../ui/notice.js").Tone, title: string, text: import("../../ui/element.js").Child]} Verdict */

/** @param {Visit} visit */
export async function render({ viewer, query, signal }) {
  const [{ note = "" }, { keys = [] }] = await Promise.all([
    call("ProofService/GetCheckpoint", {}, { signal }),
    call("ProofService/ListVerifierKeys", {}, { signal }),
  ]);
  const origin = `outlay/${viewer.workspaceId}`;
  /** @type {Kept | null} */
  const kept = JSON.parse(localStorage.getItem(origin) ?? "null");
  const [tone, title, text] = await judge(origin, note, keys, kept, signal);
  const keep = () =>
    localStorage.setItem(origin, JSON.stringify({ note, keys, time: new Date().toISOString() }));
  // A checkpoint that disagrees is evidence, so only a person replaces it.
  const held = tone === "good" || tone === "info";
  if (held) keep();
  const startAgain = () =>
    ask({
      title: "Trust the ledger as it is now?",
      text: "This browser forgets the checkpoint that it kept. Download that one first.",
      submit: "Trust it",
      danger: true,
      action() {
        localStorage.removeItem(origin);
        refresh();
      },
    });
  const { size, root } = claimOf(note);
  return [
    ledgerHeader(query),
    notice(
      tone,
      h("strong", {}, title),
      h("p", {}, text),
      !held &&
        kept &&
        h(
          "div",
          { class: "tags" },
          button("Download the kept checkpoint", () =>
            download("outlay-kept.checkpoint", [kept.note]),
          ),
          button("Start again from now", startAgain),
        ),
    ),
    panel(
      [
        "Latest checkpoint",
        button("Download checkpoint", () => download(`outlay-${size}.checkpoint`, [note])),
      ],
      facts({
        Covers: counted(String(size), "entry", "entries"),
        Root: h("code", {}, root),
        Keys: keys.map((key) => h("p", {}, h("code", {}, key))),
      }),
    ),
    panel(
      "The full check",
      h(
        "p",
        { class: "muted" },
        "This page checks the signature, and that history has only grown. It does not read the entries, and the server that it checks also sent its code. To trust no one, keep a checkpoint and the key elsewhere, export the ledger as JSON Lines, and run:",
      ),
      copyable(
        "outlay ledger verify --file outlay-ledger.jsonl --key KEY --trusted CHECKPOINT",
        "the command",
      ),
    ),
  ];
}

/**
 * @param {string} origin
 * @param {string} note
 * @param {string[]} keys
 * @param {Kept | null} kept
 * @param {AbortSignal} signal
 * @returns {Promise<Verdict>}
 */
async function judge(origin, note, keys, kept, signal) {
  if (!(await canVerify()))
    return [
      "plain",
      "Not checked",
      "This needs HTTPS, and a browser that has Ed25519. Use the full check below.",
    ];
  const now = claimOf(note);
  const signers = await signersOf(note, keys);
  if (signers.length === 0 || now.origin !== origin) {
    return [
      "bad",
      "The checkpoint's signature does not hold",
      "No key of this workspace signed it. Run the full check.",
    ];
  }
  if (!kept)
    return [
      "info",
      "The signature holds",
      "This browser now keeps the checkpoint. From your next visit, it checks that nothing before it was rewritten.",
    ];

  const before = claimOf(kept.note);
  const sizes = { oldSize: String(before.size), size: String(now.size) };
  const { hashes = [] } =
    before.size < now.size ? await call("ProofService/ProveConsistency", sizes, { signal }) : {};
  const since = [
    `the ${counted(sizes.oldSize, "entry", "entries")} that this browser saw on `,
    moment(kept.time),
  ];
  if (!(await consistent(before, now, hashes))) {
    return [
      "bad",
      "History was changed",
      [
        "The ledger no longer begins with ",
        since,
        ". Keep both checkpoints, and run the full check.",
      ],
    ];
  }
  if (!signers.some((key) => kept.keys.includes(key))) {
    return [
      "warn",
      "Signed with a new key",
      [
        "The ledger still begins with ",
        since,
        ", but this browser has not seen its key before. Ask the operator whether they rotated it.",
      ],
    ];
  }
  return [
    "good",
    "History has only grown",
    ["The signature holds, and the ledger still begins with ", since, "."],
  ];
}

async function canVerify() {
  try {
    await crypto.subtle.generateKey("Ed25519", false, ["sign", "verify"]);
    return true;
  } catch {
    return false;
  }
}
