import { h } from "../ui/element.js";

export const DAY_MILLISECONDS = 86_400_000;

/** @type {Intl.DateTimeFormatOptions} */
const PARTS = {
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  hourCycle: "h23",
};
const THIS_YEAR = new Intl.DateTimeFormat("en", PARTS);
const ANY_YEAR = new Intl.DateTimeFormat("en", { ...PARTS, year: "numeric" });

/**
 * An instant in the reader's time zone, with the exact one as its title.
 * @param {string} [time]
 */
export function moment(time) {
  if (!time) return undefined;
  const date = new Date(time);
  const format = date.getFullYear() === new Date().getFullYear() ? THIS_YEAR : ANY_YEAR;
  return h("time", { datetime: time, title: time }, format.format(date));
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172_800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86_400)} days`;
}

/** @param {string} [time] */
export function timeLeft(time = "") {
  const seconds = Math.floor((Date.parse(time) - Date.now()) / 1000);
  return seconds > 0 ? `${duration(seconds)} left` : "Time is up";
}

/** @param {number} days */
export const daysAgo = (days) => new Date(Date.now() - days * DAY_MILLISECONDS).toISOString();

export const PERIODS = {
  7: "Last 7 days",
  30: "Last 30 days",
  90: "Last 90 days",
  365: "Last year",
};
