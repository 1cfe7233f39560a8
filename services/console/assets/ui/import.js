import { call } from "../api/client.js";
import { refresh } from "../app/navigation.js";
import { counted, sentence } from "../format/words.js";
import { button } from "./button.js";
import { ask, dialog } from "./dialog.js";
import { download } from "./download.js";
import { h } from "./element.js";
import { labelled } from "./form.js";
import { badge, notice, toast } from "./notice.js";
import { bullets } from "./page.js";
import { table } from "./table.js";

const FILE_BYTES_MAX = 1024 * 1024;
const ROWS_SHOWN_MAX = 100;

/**
 * A button that imports a CSV file: a dry run first, and then, if it is clean, the real one.
 * @param {"PayeeService/ImportPayees" | "AgentService/ImportAgents" | "WorkspaceService/ImportMembers"} method
 * @param {string} noun
 * @param {string} columns What the file must have.
 */
export function importButton(method, noun, columns) {
  return button("Import CSV", async () => {
    const title = `Import ${noun}s`;
    const input = h("input", { type: "file", accept: ".csv,.tsv,.txt,text/csv", required: true });
    const tried = await ask({
      title,
      text: "You will see what would change before anything does.",
      fields: labelled("CSV file", input, columns),
      submit: "Check file",
      async action() {
        const csv = await read(input.files?.[0]);
        return { csv, report: await call(method, { csv, dryRun: true }) };
      },
    });
    if (!tried) return;
    const { csv, report } = tried;
    if (report.errors) return showErrors(title, report.errors);
    const done = await ask({
      title,
      fields: preview(report),
      submit: "Import",
      action: () => call(method, { csv }),
    });
    if (!done) return;
    const changed = (done.rows ?? []).filter((row) => row.effect !== "UNCHANGED");
    await offerSecrets(
      noun,
      changed.filter((row) => row.secret),
    );
    toast(`Imported ${counted(changed.length, noun)}.`);
    refresh();
  });
}

/** @param {File | undefined} file */
async function read(file) {
  if (!file || file.size > FILE_BYTES_MAX) throw new Error("Choose a file of up to 1 MiB.");
  const bytes = await file.arrayBuffer();
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch {
    throw new Error("The file is not UTF-8. Save it as “CSV UTF-8” and try again.");
  }
}

/**
 * @param {string} title
 * @param {string[]} errors
 */
function showErrors(title, errors) {
  return dialog(title, (close) => [
    notice(
      "bad",
      h("strong", {}, "Nothing was imported. Fix these and try again."),
      bullets(errors),
    ),
    h("div", { class: "actions" }, button("Close", close)),
  ]);
}

/** @param {Api<"ImportReport">} report */
function preview({ rows = [], ignoredColumns }) {
  /** @param {Api<"ImportedRow">["effect"]} effect */
  const those = (effect) => rows.filter((row) => row.effect === effect);
  const [changed, created] = [those("CHANGED"), those("CREATED")];
  // A change may redirect money, so none is ever left out of sight.
  const shown = [...changed, ...created.slice(0, ROWS_SHOWN_MAX)];
  return [
    h(
      "p",
      {},
      `${created.length} new, ${changed.length} changed, ${those("UNCHANGED").length} unchanged.`,
    ),
    ignoredColumns && notice("warn", `These columns are not read: ${ignoredColumns.join(", ")}.`),
    shown.length > 0 &&
      h(
        "div",
        { class: "sheet scrolling", tabindex: 0 },
        table(
          [
            ["Name", (row) => [h("bdi", {}, row.name), h("small", {}, row.change)]],
            [
              "Effect",
              (row) => badge(row.effect === "CHANGED" ? "warn" : "good", sentence(row.effect)),
              "tight",
            ],
          ],
          shown,
        ),
      ),
    created.length > ROWS_SHOWN_MAX &&
      h("small", {}, `The first ${ROWS_SHOWN_MAX} new ones are shown.`),
  ];
}

/**
 * @param {string} noun
 * @param {Api<"ImportedRow">[]} rows
 */
async function offerSecrets(noun, rows) {
  if (rows.length === 0) return;
  const text = rows.map(({ name, secret }) => `${name}\t${secret}\n`).join("");
  await dialog("Save the new secrets", (close) => [
    h("p", { class: "muted" }, `Each new ${noun} has a key or invite, which you can get only now.`),
    h(
      "div",
      { class: "actions" },
      button("Download", () => download(`outlay-${noun}-secrets.txt`, [text]), { look: "primary" }),
      button("Done", close),
    ),
  ]);
}
