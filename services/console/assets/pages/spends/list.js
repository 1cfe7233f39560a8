import { spendPages } from "../../api/spends.js";
import { h } from "../../ui/element.js";
import { badFilter, filterBar } from "../../ui/filters.js";
import { checkField, choiceField, textField } from "../../ui/form.js";
import { empty, pageHeader } from "../../ui/page.js";
import { SPEND_COLUMNS, STATE_CHOICES } from "../../ui/spend.js";
import { PAGE_SIZE, pagedTable } from "../../ui/table.js";

/** @param {Visit} visit */
export async function render({ query, signal }) {
  const { state, agent, payee, flagged } = Object.fromEntries(query);
  const request = {
    state: /** @type {Api<"Spend">["state"]} */ (state),
    agent,
    payee,
    flagged: Boolean(flagged),
    pageSize: PAGE_SIZE,
  };
  return [
    pageHeader("Spends", "Each as it stands now, the most recently changed first."),
    filterBar([
      choiceField("State", "state", STATE_CHOICES, { value: state }),
      textField("Agent", "agent", { value: agent }),
      textField("Payee", "payee", { value: payee }),
      checkField("Flagged", "flagged", { checked: request.flagged }),
    ]),
    h(
      "div",
      { class: "brief" },
      await pagedTable(
        SPEND_COLUMNS,
        spendPages(request, signal),
        empty(query.size > 0 ? "No spend matches" : "No spends yet"),
      ).catch(badFilter),
    ),
  ];
}
