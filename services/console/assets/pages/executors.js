import { call } from "../api/client.js";
import { owns } from "../app/roles.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { textField } from "../ui/form.js";
import { empty, pageHeader } from "../ui/page.js";
import { rotateKey, showSecret } from "../ui/secret.js";
import { PAGE_SIZE, pagedTable } from "../ui/table.js";

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  /** @type {import("../ui/table.js").Column<Api<"Executor">>[]} */
  const columns = [
    ["Executor", ({ name }) => name],
    ["Tools", ({ tools }) => tools?.join(", ")],
  ];
  if (owns(viewer)) columns.push(["Actions", actions, "buttons"]);
  return [
    pageHeader(
      "Executors",
      "The programs that hold payment credentials, and pay only what Outlay authorized.",
      owns(viewer) && button("Create executor", create, { look: "primary" }),
    ),
    await pagedTable(
      columns,
      async (pageToken) => {
        const page = await call(
          "ExecutorService/ListExecutors",
          { pageToken, pageSize: PAGE_SIZE },
          { signal },
        );
        return [page.executors, page.nextPageToken];
      },
      empty(
        "No executors yet",
        "Without one, agents pay for themselves, and are trusted to ask first.",
      ),
    ),
  ];
}

/** @param {Api<"Executor">} executor */
function actions(executor) {
  const options = /** @type {const} */ ({ look: "quiet", about: executor.name });
  return [
    button("Rotate key", () => rotate(executor), options),
    button("Remove", () => remove(executor), options),
  ];
}

/** @param {Api<"ExecutorKey">} issued */
function showKey({ executor, key }) {
  return showSecret(
    `The key of ${executor?.name}`,
    "Give it to the executor as OUTLAY_TOKEN, where no agent can read it.",
    key,
  );
}

function create() {
  return change({
    title: "Create executor",
    text: "From then on, spends through its tools wait for it to pay them.",
    fields: [
      textField("Name", "name", {
        required: true,
        maxlength: 64,
        hint: "Letters, digits, dots, dashes and underscores.",
      }),
      textField("Tools", "tools", {
        required: true,
        hint: "What it pays for, with commas between.",
      }),
    ],
    submit: "Create",
    action: (values) =>
      call("ExecutorService/CreateExecutor", {
        name: values.text("name"),
        tools: values.list("tools"),
      }),
    done: showKey,
  });
}

/** @param {Api<"Executor">} executor */
function rotate({ name }) {
  return rotateKey(name, () => call("ExecutorService/RotateExecutorKey", { name }), showKey);
}

/** @param {Api<"Executor">} executor */
function remove({ name }) {
  return change({
    title: `Remove ${name}?`,
    text: "Its key stops working. Agents will pay for themselves through any tool that no other executor serves.",
    submit: "Remove",
    danger: true,
    action: () => call("ExecutorService/RemoveExecutor", { name }),
    done: "Executor removed.",
  });
}
