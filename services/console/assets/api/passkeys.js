import { fromBase64, toBase64, utf8 } from "./bytes.js";
import { call } from "./client.js";

/** ES256, Ed25519 and RS256, by their COSE numbers. */
const ALGORITHMS = [-7, -8, -257];

export async function signInWithPasskey() {
  const { challenge = "" } = await call("SessionService/GetSignInOptions", {});
  const { signature, userHandle } = await assert(challenge, []);
  return call("SessionService/SignInWithPasskey", { challenge, signature, userHandle });
}

/**
 * @param {string} text
 * @param {Api<"Viewer">} viewer
 */
export async function sign(text, { passkeys = [] }) {
  if (passkeys.length === 0) {
    throw new Error("This takes a passkey, and you have none. Add one on your account page.");
  }
  return (await assert(text, passkeys)).signature;
}

/** @param {Api<"Viewer">} viewer */
export async function addPasskey(viewer) {
  const { passkeys = [], userHandle = "", member, workspace } = viewer;
  const name = member?.email ?? "";
  const { id, response } = await ceremony(() =>
    navigator.credentials.create({
      publicKey: {
        rp: { name: "Outlay" },
        user: { id: utf8(userHandle), name, displayName: `${name} (${workspace?.name})` },
        // No attestation is read: the session vouches for the new key.
        challenge: crypto.getRandomValues(new Uint8Array(32)),
        pubKeyCredParams: ALGORITHMS.map((alg) => ({ type: "public-key", alg })),
        authenticatorSelection: { residentKey: "required", userVerification: "required" },
        excludeCredentials: passkeys.map(descriptor),
      },
    }),
  );
  const made = /** @type {AuthenticatorAttestationResponse} */ (response);
  const publicKey = made.getPublicKey();
  if (!publicKey) throw new Error("This browser cannot read the new passkey. Try another device.");
  return call("SessionService/AddPasskey", {
    passkey: {
      id,
      origin: location.origin,
      publicKey: toBase64(publicKey),
      algorithm: made.getPublicKeyAlgorithm(),
    },
    signature: passkeys.length > 0 ? await sign(`add passkey ${id}`, viewer) : undefined,
  });
}

/**
 * @param {string} text
 * @param {Api<"Passkey">[]} allowed Empty: any that the person picks.
 */
async function assert(text, allowed) {
  const { id, response } = await ceremony(() =>
    navigator.credentials.get({
      publicKey: {
        challenge: utf8(text),
        userVerification: "required",
        allowCredentials: allowed.map(descriptor),
      },
    }),
  );
  const signed = /** @type {AuthenticatorAssertionResponse} */ (response);
  return {
    userHandle: new TextDecoder().decode(signed.userHandle ?? undefined),
    signature: {
      passkeyId: id,
      clientData: toBase64(signed.clientDataJSON),
      authenticatorData: toBase64(signed.authenticatorData),
      signature: toBase64(signed.signature),
    },
  };
}

/**
 * @param {Api<"Passkey">} passkey
 * @returns {PublicKeyCredentialDescriptor}
 */
const descriptor = ({ id = "" }) => ({ type: "public-key", id: fromBase64(id) });

/** @param {() => Promise<Credential | null>} ask */
async function ceremony(ask) {
  if (!window.PublicKeyCredential) throw new Error("Passkeys need HTTPS, or localhost.");
  try {
    return /** @type {PublicKeyCredential} */ (await ask());
  } catch (cause) {
    const name = cause instanceof DOMException ? cause.name : "";
    if (name === "InvalidStateError") throw new Error("This device has your passkey already.");
    if (name === "NotAllowedError") throw new Error("No passkey was used. Nothing has changed.");
    throw cause;
  }
}
