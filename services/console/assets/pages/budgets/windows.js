// The scopes and windows that caps and review rules share.

import { choiceField, showWhen, textField } from "../../ui/form.js";

/** @typedef {{ per?: string, rolling?: string }} Window */

/** @type {Record<string, string>} */
export const SCOPES = {
  workspace: "The whole workspace",
  agent: "Each agent",
  team: "Each team",
  member: "Each member's agents",
  payee: "Each payee",
  tool: "Each tool",
};

export const RUNNING_WINDOWS = {
  hour: "Per hour",
  day: "Per day",
  week: "Per week",
  month: "Per month",
  year: "Per year",
  total: "In total",
  rolling: "Rolling",
};

/** @param {Window} window */
export function windowWords({ per, rolling }) {
  if (rolling) return `in any ${rolling}`;
  return per === "total" ? "in total" : `per ${per}`;
}

/**
 * @param {Record<string, string>} choices
 * @param {Window} window
 */
export function windowFields(choices, { per, rolling }) {
  const choice = choiceField("Window", "per", choices, { value: rolling ? "rolling" : per });
  const length = textField("Length", "rolling", {
    value: rolling ?? "24h",
    hint: "From 1m to 366d.",
  });
  showWhen(choice, length, (value) => value === "rolling");
  return [choice, length];
}

/**
 * @param {import("../../ui/form.js").Values} values
 * @returns {Window}
 */
export function readWindow(values) {
  const per = values.text("per");
  return per === "rolling"
    ? { per: undefined, rolling: values.text("rolling") }
    : { per, rolling: undefined };
}
