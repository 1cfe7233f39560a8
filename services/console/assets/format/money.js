// Figures stay decimal strings. Only the size of a bar is ever a float.

/** @param {string} [decimal] */
export function figure(decimal = "0") {
  return decimal.replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));
}

/**
 * Groups the digits of the amounts in a rule's words, such as "Above 1500.00 USD".
 * @param {string} [text]
 */
export const withFigures = (text = "") =>
  text.replace(/(?<=^| )\d+(?:\.\d+)?(?= [A-Z]{3,}\b)/g, (decimal) => figure(decimal));

/**
 * Takes an amount as the console shows it, "1,500.00 USD", to the API's form. Without a decimal
 * point a single comma could be one, so "1,500 USD" is left to be refused.
 * @param {string} text
 */
export const ungrouped = (text) =>
  text.replace(/^[1-9]\d{0,2}(?:,\d{3})+(?=\.\d)/, (whole) => whole.replaceAll(",", ""));

/** @param {Api<"Money">} [amount] */
export const money = (amount) => (amount ? `${figure(amount.value)} ${amount.currency}` : "");

/** @param {string} [decimal] */
export function millionths(decimal = "0") {
  const [whole, fraction = ""] = decimal.split(".");
  return BigInt(`${whole}${fraction.padEnd(6, "0")}`);
}

/** @param {string} [decimal] */
export const isZero = (decimal) => millionths(decimal) === 0n;

/**
 * The exact sum, with as many decimals as its longest term.
 * @param {string[]} decimals
 */
export function sum(decimals) {
  const total = decimals.reduce((sofar, each) => sofar + millionths(each), 0n);
  const places = Math.max(0, ...decimals.map((each) => each.split(".")[1]?.length ?? 0));
  const digits = (total < 0n ? -total : total).toString().padStart(7, "0");
  const fraction = places > 0 ? `.${digits.slice(-6).slice(0, places)}` : "";
  return `${total < 0n ? "-" : ""}${digits.slice(0, -6)}${fraction}`;
}

/**
 * From 0 to 100, for drawing.
 * @param {string | undefined} part
 * @param {string | undefined} whole
 */
export function percent(part, whole) {
  if (isZero(whole)) return 0;
  return Math.max(0, Math.min(100, Number((millionths(part) * 10_000n) / millionths(whole)) / 100));
}

/**
 * @param {string} text Such as "500 USD".
 * @returns {Api<"Money">}
 */
export function readMoney(text) {
  const [, value, currency] = /^(\d+(?:\.\d+)?)\s*([A-Za-z]\S*)$/.exec(ungrouped(text)) ?? [];
  if (!currency) throw new Error(`Write “${text}” as a number and a currency, such as 500.00 USD.`);
  return { value, currency: currency.toUpperCase() };
}
