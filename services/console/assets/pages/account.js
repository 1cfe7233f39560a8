import { call } from "../api/client.js";
import { addPasskey, sign } from "../api/passkeys.js";
import { refresh } from "../app/navigation.js";
import { moment } from "../format/time.js";
import { sentence } from "../format/words.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { h } from "../ui/element.js";
import { badge, problemArea, toast } from "../ui/notice.js";
import { backLink, empty, facts, pageHeader, panel } from "../ui/page.js";
import { table } from "../ui/table.js";

/** @param {Visit} visit */
export async function render({ viewer, query, signal }) {
  const email = query.get("email") ?? viewer.member?.email;
  const own = email === viewer.member?.email;
  const { sessions = [], passkeys = [] } = await call(
    "SessionService/ListSessions",
    own ? {} : { email },
    { signal },
  );
  const { element: problem, report } = problemArea();
  const add = async () => {
    await addPasskey(viewer);
    toast("Passkey added.");
    refresh();
  };
  return [
    !own && backLink("Members", "/members"),
    own
      ? pageHeader(
          "Account",
          "How you sign in, and where you are signed in.",
          button("Sign out", signOut),
        )
      : pageHeader(email, "How they sign in, and where they are signed in."),
    own &&
      panel(
        "You",
        facts({
          Email: email,
          Role: sentence(viewer.member?.role),
          Workspace: [
            viewer.workspace?.name,
            " ",
            h("code", { class: "muted" }, viewer.workspaceId),
          ],
        }),
      ),
    panel(
      ["Passkeys", own && button("Add a passkey", add, { report })],
      problem,
      passkeys.length === 0
        ? empty(
            "No passkeys",
            "A passkey signs its owner in, and signs the approvals that ask for one.",
          )
        : table(
            [
              ["Passkey", ({ id }) => h("code", {}, id?.slice(0, 12))],
              ["Works at", ({ origin }) => origin],
              ["Added", ({ createTime }) => moment(createTime)],
              [
                "Actions",
                ({ id }) =>
                  button("Remove", () => removePasskey(id, own && viewer), {
                    look: "quiet",
                    about: `passkey ${id?.slice(0, 12)}`,
                  }),
                "buttons",
              ],
            ],
            passkeys,
          ),
    ),
    panel(
      "Sessions",
      sessions.length === 0
        ? empty("Not signed in anywhere")
        : table(
            [
              [
                "Session",
                ({ id, inBrowser }) => [
                  inBrowser ? "Browser " : "Terminal ",
                  id === viewer.sessionId && badge("info", "This one"),
                ],
              ],
              [
                "Signed in by",
                ({ method }) => (method === "SINGLE_SIGN_ON" ? "Single sign-on" : sentence(method)),
              ],
              ["Began", ({ createTime }) => moment(createTime)],
              ["Runs out", ({ expireTime }) => moment(expireTime)],
              [
                "Actions",
                ({ id }) =>
                  id !== viewer.sessionId &&
                  button("End session", () => endSession(id), { look: "quiet" }),
                "buttons",
              ],
            ],
            sessions,
          ),
    ),
  ];
}

async function signOut() {
  await call("SessionService/EndSession", {});
  // A full load leaves nothing of this person's in memory.
  location.assign("/sign-in");
}

/** @param {string | undefined} id */
function endSession(id) {
  return change({
    title: "End this session?",
    text: "It is signed out at once.",
    submit: "End session",
    danger: true,
    action: () => call("SessionService/EndSession", { id }),
    done: "Session ended.",
  });
}

/**
 * @param {string | undefined} id
 * @param {Api<"Viewer"> | false} holder The viewer, if it is their own.
 */
function removePasskey(id, holder) {
  return change({
    title: "Remove this passkey?",
    text: `It will no longer sign in or approve.${holder ? " Confirm with any of your passkeys." : ""}`,
    submit: "Remove",
    danger: true,
    action: async () =>
      call("SessionService/RemovePasskey", {
        id,
        signature: holder ? await sign(`remove passkey ${id}`, holder) : undefined,
      }),
    done: "Passkey removed.",
  });
}
