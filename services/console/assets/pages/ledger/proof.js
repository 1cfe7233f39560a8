// Signed notes (C2SP) and consistency proofs (RFC 6962), with WebCrypto.

import { fromBase64, toBase64, utf8 } from "../../api/bytes.js";

/** @typedef {{ origin: string, size: bigint, root: string }} Claim */

/**
 * What a checkpoint says, whoever signed it.
 * @param {string} note
 * @returns {Claim}
 */
export function claimOf(note) {
  const [origin = "", size = "", root = ""] = note.split("\n");
  return { origin, size: BigInt(size), root };
}

/**
 * The keys whose signatures on the note hold.
 * @param {string} note
 * @param {string[]} keys Each as `NAME+ID+KEY`.
 */
export async function signersOf(note, keys) {
  const cut = note.lastIndexOf("\n\n") + 1;
  const text = utf8(note.slice(0, cut));
  const signatures = note
    .slice(cut)
    .trim()
    .split("\n")
    .map((line) => fromBase64(line.split(" ")[2] ?? ""));
  const signers = new Set();
  for (const key of keys) {
    // A key opens with one byte for its algorithm, and a signature with four for its key's id.
    const raw = fromBase64(key.split("+").slice(2).join("+")).slice(1);
    const verifier = await crypto.subtle.importKey("raw", raw, "Ed25519", false, ["verify"]);
    for (const signature of signatures) {
      if (await crypto.subtle.verify("Ed25519", verifier, signature.slice(4), text))
        signers.add(key);
    }
  }
  return keys.filter((key) => signers.has(key));
}

/**
 * Whether the older tree is the start of the newer one, by the steps of RFC 9162, 2.1.4.2.
 * @param {Claim} older
 * @param {Claim} newer
 * @param {string[]} proof
 */
export async function consistent(older, newer, proof) {
  if (older.size >= newer.size) return older.size === newer.size && older.root === newer.root;
  const complete = (older.size & (older.size - 1n)) === 0n;
  const [first, ...path] = complete ? [older.root, ...proof] : proof;
  if (first === undefined) return false;
  let [oldIndex, newIndex] = [older.size - 1n, newer.size - 1n];
  const climb = () => {
    oldIndex >>= 1n;
    newIndex >>= 1n;
  };
  while (oldIndex & 1n) climb();
  let [oldRoot, newRoot] = [first, first];
  for (const sibling of path) {
    if (newIndex === 0n) return false;
    if (oldIndex & 1n || oldIndex === newIndex) {
      oldRoot = await parent(sibling, oldRoot);
      newRoot = await parent(sibling, newRoot);
      while (oldIndex !== 0n && !(oldIndex & 1n)) climb();
    } else {
      newRoot = await parent(newRoot, sibling);
    }
    climb();
  }
  return newIndex === 0n && oldRoot === older.root && newRoot === newer.root;
}

/**
 * @param {string} left
 * @param {string} right
 */
async function parent(left, right) {
  const node = new Uint8Array([1, ...fromBase64(left), ...fromBase64(right)]);
  return toBase64(await crypto.subtle.digest("SHA-256", node));
}
