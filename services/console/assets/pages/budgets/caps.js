import { ungrouped, withFigures } from "../../format/money.js";
import { choiceField, fieldRow, showWhen, textField } from "../../ui/form.js";
import { RUNNING_WINDOWS, readWindow, SCOPES, windowFields, windowWords } from "./windows.js";

/**
 * @typedef {object} Cap
 * @property {string} scope
 * @property {string} [name]
 * @property {string} [per]
 * @property {string} [rolling]
 * @property {string[]} [tools]
 * @property {string} [limit]
 * @property {number} [count]
 * @property {string} [quantity]
 * @property {string[]} [alert_at]
 * @property {{ to: string, until: string }} [raise]
 */

const MEASURES = { limit: "An amount", count: "A number of spends", quantity: "A quantity" };

/** @type {import("./form.js").Kind<Cap>} */
export const CAP = {
  noun: "cap",
  blank: { scope: "agent", per: "day", limit: "" },

  describe(cap) {
    const details = [
      cap.name ? `For ${cap.scope} ${cap.name}` : SCOPES[cap.scope],
      cap.tools && `through ${cap.tools.join(", ")}`,
      cap.alert_at && `alerts at ${cap.alert_at.join(", ")}`,
      cap.raise && `raised to ${cap.raise.to} until ${cap.raise.until}`,
    ];
    return [
      withFigures(`${cap.limit ?? cap.quantity ?? `${cap.count} spends`} ${windowWords(cap)}`),
      details.filter(Boolean).join(" · "),
    ];
  },

  fields(cap) {
    const measure = cap.quantity ? "quantity" : typeof cap.count === "number" ? "count" : "limit";
    const scope = choiceField("Applies to", "scope", SCOPES, { value: cap.scope });
    const name = textField("Only the one named", "name", {
      value: cap.name,
      placeholder: "Optional",
    });
    showWhen(scope, name, (value) => value !== "workspace");
    return [
      fieldRow(scope, name),
      fieldRow(
        choiceField("What it limits", "measure", MEASURES, { value: measure }),
        textField("Limit", "value", {
          value: cap[measure],
          required: true,
          hint: "Such as 20.00 USD, 30, or 2000 pieces.",
        }),
      ),
      fieldRow(windowFields({ spend: "Per spend", ...RUNNING_WINDOWS }, cap)),
      fieldRow(
        textField("Only these tools", "tools", {
          value: cap.tools?.join(", "),
          placeholder: "All tools",
        }),
        textField("Alert at", "alert_at", {
          value: cap.alert_at?.join(", "),
          hint: "Such as 80%.",
        }),
      ),
    ];
  },

  read(values) {
    const [scope, measure, value] = [
      values.text("scope"),
      values.text("measure"),
      ungrouped(values.text("value")),
    ];
    if (measure === "count" && !/^\d+$/.test(value))
      throw new Error("A number of spends is a whole number, such as 30.");
    return {
      scope,
      name: (scope !== "workspace" && values.text("name")) || undefined,
      ...readWindow(values),
      tools: values.listIfAny("tools"),
      limit: measure === "limit" ? value : undefined,
      count: measure === "count" ? Number(value) : undefined,
      quantity: measure === "quantity" ? value : undefined,
      alert_at: values.listIfAny("alert_at"),
    };
  },
};
