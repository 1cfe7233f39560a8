import { call } from "../../api/client.js";
import { filterBar } from "../../ui/filters.js";
import { checkField, choiceField, textField } from "../../ui/form.js";
import { STATE_CHOICES } from "../../ui/spend.js";

const KINDS = {
  "": "All",
  STEPS: "Spends",
  PAYMENTS: "Payments",
  CHANGES: "Changes",
  ERASURES: "Erasures",
};

/** The rarer fields of an EntryFilter that are typed as text. */
const MORE = {
  sponsor: "Sponsor",
  approver: "Approver",
  actor: "Done by",
  tool: "Tool",
  destination: "Destination",
  reason: "Reason",
  currency: "Currency",
  minAmount: "Amount from",
  maxAmount: "Amount to",
};

/**
 * The filter that an address holds. Its days are the reader's, and both ends are included.
 * @param {URLSearchParams} query
 * @returns {Api<"EntryFilter">}
 */
export function readFilter(query) {
  const named = ["agent", "payee", "only", "state", ...Object.keys(MORE)].filter((name) =>
    query.get(name),
  );
  const filter = Object.fromEntries(named.map((name) => [name, query.get(name)]));
  // A reason is typed as it is shown, such as "over cap".
  if (filter.reason) filter.reason = filter.reason.toUpperCase().replaceAll(" ", "_");
  return {
    ...filter,
    sinceTime: midnight(query.get("from"), 0),
    untilTime: midnight(query.get("to"), 1),
    flagged: query.has("flagged"),
  };
}

/**
 * The part of an address that both the entries and the totals have fields for.
 * @param {URLSearchParams} query
 */
export function sharedFilters(query) {
  const names = ["agent", "payee", "from", "to", "state", "flagged", ...Object.keys(MORE)];
  return Object.fromEntries([...query].filter(([name]) => names.includes(name)));
}

/**
 * @param {string | null} day
 * @param {number} daysLater
 */
function midnight(day, daysLater) {
  const date = new Date(`${day}T00:00`);
  date.setDate(date.getDate() + daysLater);
  return day && !Number.isNaN(date.getTime()) ? date.toISOString() : undefined;
}

/**
 * @param {URLSearchParams} query
 * @param {HTMLElement} [first] A field of the page's own.
 */
export function ledgerFilters(query, first) {
  const values = Object.fromEntries(query);
  return filterBar(
    [
      first ?? choiceField("Kind", "only", KINDS, { value: values.only }),
      textField("Agent", "agent", { value: values.agent }),
      textField("Payee", "payee", { value: values.payee }),
      textField("From", "from", { type: "date", value: values.from }),
      textField("To", "to", { type: "date", value: values.to }),
    ],
    {
      fields: [
        choiceField("State", "state", STATE_CHOICES, { value: values.state }),
        Object.entries(MORE).map(([name, label]) =>
          textField(label, name, { value: values[name] }),
        ),
        checkField("Flagged", "flagged", { checked: query.has("flagged") }),
      ],
      open: ["state", "flagged", ...Object.keys(MORE)].some((name) => query.has(name)),
    },
  );
}

/**
 * @param {Api<"ListEntriesRequest">} request
 * @param {AbortSignal} signal
 * @returns {import("../../api/pages.js").Pages<Api<"Record">>}
 */
export function entryPages(request, signal) {
  return async (pageToken) => {
    const page = await call("LedgerService/ListEntries", { ...request, pageToken }, { signal });
    return [page.records, page.nextPageToken];
  };
}
