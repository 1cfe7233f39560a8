// What an admin can do about a spend after it was decided.

import { call } from "../../api/client.js";
import { money } from "../../format/money.js";
import { change } from "../../ui/dialog.js";
import { choiceField, linesField, textField } from "../../ui/form.js";

/** @param {Api<"Spend">} spend */
export function cancel({ id, selfPaid }) {
  return change({
    title: "Cancel this spend?",
    text: selfPaid
      ? "Its room goes back to its caps. The agent pays by its own means, so check that it has not."
      : "It will not be paid, and any hold is released.",
    submit: "Cancel spend",
    danger: true,
    action: () => call("SpendService/CancelSpend", { id }),
    done: "Spend cancelled.",
  });
}

/** @param {Api<"Spend">} spend */
export function reconcile({ id, amount }) {
  const outcome = choiceField("Did the money move?", "paid", {
    "": "Choose…",
    yes: "Yes, it was paid",
    no: "No, nothing moved",
  });
  outcome.querySelector("select")?.setAttribute("required", "");
  return change({
    title: "Reconcile",
    text: "Look the payment up at the rail, and record what you find.",
    fields: [
      outcome,
      textField("Amount paid", "amount", {
        inputmode: "decimal",
        hint: `Leave it empty for the whole ${money(amount)}.`,
      }),
      textField("How you know", "note"),
    ],
    submit: "Record",
    action: (values) =>
      call("SpendService/ReconcileSpend", {
        id,
        paid: values.text("paid") === "yes",
        amount: values.text("amount"),
        note: values.text("note"),
      }),
    done: "Outcome recorded.",
  });
}

/** @param {Api<"Incident">} incident */
export function reportIncident({ spend, status, symptom, cause, fix }) {
  return change({
    title: status ? "Update incident" : "Report an incident",
    text: "Once it is fixed, a policy that would authorize this spend again gets a warning.",
    fields: [
      linesField("What went wrong", "symptom", { value: symptom, required: true, rows: 2 }),
      linesField("Why", "cause", { value: cause, rows: 2 }),
      linesField("What was done", "fix", { value: fix, rows: 2 }),
      choiceField(
        "Status",
        "status",
        { OPEN: "Open", FIXED: "Fixed", DISMISSED: "Dismissed" },
        { value: status },
      ),
    ],
    submit: "Save",
    action: (values) =>
      call("IncidentService/ReportIncident", {
        id: spend?.id,
        status: values.choice("status"),
        symptom: values.text("symptom"),
        cause: values.text("cause"),
        fix: values.text("fix"),
      }),
    done: "Incident saved.",
  });
}
