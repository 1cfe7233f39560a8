import { ungrouped, withFigures } from "../../format/money.js";
import { counted } from "../../format/words.js";
import { h } from "../../ui/element.js";
import { checkField, choiceField, fieldRow, showWhen, textField } from "../../ui/form.js";
import { RUNNING_WINDOWS, readWindow, SCOPES, windowFields, windowWords } from "./windows.js";

/**
 * @typedef {object} ReviewRule
 * @property {string} [above]
 * @property {boolean} [always]
 * @property {string} [scope]
 * @property {string} [per]
 * @property {string} [rolling]
 * @property {string[]} [tools]
 * @property {string[]} [agents]
 * @property {string[]} [teams]
 * @property {string} [by]
 * @property {number} [quorum]
 * @property {boolean} [exclude_sponsor]
 * @property {boolean} [passkey]
 * @property {string} [expires_after]
 */

const TRIGGERS = {
  above: "A spend is above an amount",
  total: "A running total is above an amount",
  always: "Always",
};

/** @type {import("./form.js").Kind<ReviewRule>} */
export const REVIEW_RULE = {
  noun: "review rule",
  blank: {},

  describe(rule) {
    const total = rule.scope
      ? ` ${windowWords(rule)}, for ${SCOPES[rule.scope]?.toLowerCase()}`
      : "";
    const details = [
      `Needs ${rule.by === "approver" ? counted(rule.quorum ?? 1, "approver") : "the sponsor"}`,
      rule.exclude_sponsor && "not the sponsor",
      rule.passkey && "with a passkey",
      rule.tools && `through ${rule.tools.join(", ")}`,
      rule.agents && `agents ${rule.agents.join(", ")}`,
      rule.teams && `teams ${rule.teams.join(", ")}`,
      rule.expires_after && `open for ${rule.expires_after}`,
    ];
    return [
      rule.always ? "Always" : `Above ${withFigures(rule.above)}${total}`,
      details.filter(Boolean).join(" · "),
    ];
  },

  fields(rule) {
    const trigger = choiceField("When", "trigger", TRIGGERS, {
      value: rule.always ? "always" : rule.scope ? "total" : "above",
    });
    const above = textField("Amount", "above", { value: rule.above, hint: "Such as 100.00 USD." });
    const total = fieldRow(
      choiceField("Total of", "scope", SCOPES, { value: rule.scope }),
      windowFields(RUNNING_WINDOWS, { per: "day", ...rule }),
    );
    const by = choiceField(
      "Who decides",
      "by",
      { sponsor: "The agent's sponsor", approver: "Approvers" },
      { value: rule.by },
    );
    const quorum = h(
      "div",
      { class: "stack" },
      textField("How many", "quorum", {
        type: "number",
        min: 1,
        max: 255,
        value: rule.quorum ?? 1,
      }),
      checkField("The sponsor's approval does not count", "exclude_sponsor", {
        checked: rule.exclude_sponsor,
      }),
    );
    showWhen(trigger, above, (value) => value !== "always");
    showWhen(trigger, total, (value) => value === "total");
    showWhen(by, quorum, (value) => value === "approver");
    return [
      fieldRow(trigger, above),
      total,
      fieldRow(
        by,
        textField("Card stays open for", "expires_after", {
          value: rule.expires_after,
          placeholder: "1h",
        }),
      ),
      quorum,
      checkField("Each approval takes a passkey", "passkey", { checked: rule.passkey }),
      fieldRow(
        textField("Only these tools", "tools", {
          value: rule.tools?.join(", "),
          placeholder: "All",
        }),
        textField("Only these agents", "agents", {
          value: rule.agents?.join(", "),
          placeholder: "All",
        }),
        textField("Only these teams", "teams", {
          value: rule.teams?.join(", "),
          placeholder: "All",
        }),
      ),
    ];
  },

  read(values) {
    const trigger = values.text("trigger");
    const approvers = values.text("by") === "approver";
    const quorum = Number(values.text("quorum"));
    if (trigger !== "always" && !values.text("above"))
      throw new Error("Give the amount above which a person decides.");
    return {
      above: trigger === "always" ? undefined : ungrouped(values.text("above")),
      always: trigger === "always" || undefined,
      ...(trigger === "total"
        ? { scope: values.text("scope"), ...readWindow(values) }
        : { scope: undefined, per: undefined, rolling: undefined }),
      tools: values.listIfAny("tools"),
      agents: values.listIfAny("agents"),
      teams: values.listIfAny("teams"),
      by: approvers ? "approver" : undefined,
      quorum: approvers && quorum > 1 ? quorum : undefined,
      exclude_sponsor: (approvers && values.checked("exclude_sponsor")) || undefined,
      passkey: values.checked("passkey") || undefined,
      expires_after: values.text("expires_after") || undefined,
    };
  },
};
