import { call } from "../api/client.js";
import { withQuery } from "../app/navigation.js";
import { administers } from "../app/roles.js";
import { button } from "../ui/button.js";
import { change } from "../ui/dialog.js";
import { h } from "../ui/element.js";
import { linesField, textField } from "../ui/form.js";
import { importButton } from "../ui/import.js";
import { badge } from "../ui/notice.js";
import { empty, pageHeader } from "../ui/page.js";
import { PAGE_SIZE, searchedTable } from "../ui/table.js";

/** @param {Visit} visit */
export async function render({ viewer, signal }) {
  /** @type {import("../ui/table.js").Column<Api<"Payee">>[]} */
  const columns = [
    [
      "Payee",
      ({ name, aliases }) => [
        h("a", { href: withQuery("/spends", { payee: name }) }, name),
        aliases && h("small", {}, `Also ${aliases.join(", ")}`),
      ],
    ],
    [
      "Destinations",
      ({ destinations }) =>
        destinations?.map(({ address, needsReview }) =>
          h(
            "p",
            {},
            h("code", { class: "address" }, address),
            " ",
            needsReview && badge("warn", "First payment is reviewed"),
          ),
        ),
    ],
    ["Agents", ({ agents }) => agents?.join(", ") ?? "Any"],
  ];
  if (administers(viewer)) columns.push(["Actions", actions, "buttons"]);
  return [
    pageHeader(
      "Payees",
      "Whom agents may pay, and where. Any other destination is always reviewed.",
      administers(viewer) && [
        importButton(
          "PayeeService/ImportPayees",
          "payee",
          "Columns: name and destination; perhaps aliases and agents. A row for each destination. They replace a listed payee's.",
        ),
        button("Add payee", add, { look: "primary" }),
      ],
    ),
    await searchedTable(
      "Search payees",
      columns,
      (query) => async (pageToken) => {
        const page = await call(
          "PayeeService/ListPayees",
          { query, pageToken, pageSize: PAGE_SIZE },
          { signal },
        );
        return [page.payees, page.nextPageToken];
      },
      empty("No payees yet", "Add one, or import your suppliers from a spreadsheet."),
    ),
  ];
}

/** @param {Api<"Payee">} payee */
function actions(payee) {
  const options = /** @type {const} */ ({ look: "quiet", about: payee.name });
  return [
    button("Edit", () => edit(payee), options),
    button("Remove", () => remove(payee), options),
  ];
}

/** @param {Api<"Payee">} payee */
function fields({ destinations, aliases, agents }) {
  return [
    linesField("Destinations", "destinations", {
      value: destinations?.map(({ address }) => address).join("\n"),
      required: true,
      class: "code",
      spellcheck: "false",
      hint: "One a line: an IBAN, account, wallet, merchant id or origin.",
    }),
    linesField("Other names", "aliases", {
      value: aliases?.join("\n"),
      rows: 2,
      hint: "One a line.",
    }),
    textField("Only for these agents", "agents", {
      value: agents?.join(", "),
      placeholder: "Any agent",
    }),
  ];
}

/** @param {import("../ui/form.js").Values} values */
function read(values) {
  return {
    destinations: values.list("destinations", "\n"),
    aliases: values.list("aliases", "\n"),
    agents: values.list("agents"),
  };
}

function add() {
  return change({
    title: "Add payee",
    fields: [textField("Name", "name", { required: true }), fields({})],
    submit: "Add",
    action: (values) =>
      call("PayeeService/AddPayee", { name: values.text("name"), ...read(values) }),
    done: "Payee added.",
  });
}

/** @param {Api<"Payee">} payee */
function edit(payee) {
  return change({
    title: `Edit ${payee.name}`,
    text: "Changing its destinations or agents withdraws its open cards. The first payment to a new destination is reviewed.",
    fields: fields(payee),
    submit: "Save",
    action(values) {
      const lists = read(values);
      return call("PayeeService/SetPayee", {
        name: payee.name,
        ...lists,
        clearAliases: lists.aliases.length === 0,
        clearAgents: lists.agents.length === 0,
      });
    },
    done: "Payee saved.",
  });
}

/** @param {Api<"Payee">} payee */
function remove({ name }) {
  return change({
    title: `Remove ${name}?`,
    text: "It is taken off the list, and its open cards are withdrawn.",
    submit: "Remove",
    danger: true,
    action: () => call("PayeeService/RemovePayee", { name }),
    done: "Payee removed.",
  });
}
