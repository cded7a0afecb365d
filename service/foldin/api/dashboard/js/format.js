// Numbers and times as people read them.

import { h } from "./dom.js";

const LOCALE = document.documentElement.lang;
const TIME_UNITS = [
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
  ["second", 1],
];
const SIZE_UNITS = [
  ["GB", 1e9],
  ["MB", 1e6],
  ["kB", 1e3],
  ["bytes", 1],
];

export const count = (value) => value.toLocaleString(LOCALE);
export const counted = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
export const rounded = (value, digits = 3) => value.toLocaleString(LOCALE, { maximumSignificantDigits: digits });
export const compact = (value) => value.toLocaleString(LOCALE, { notation: "compact", maximumSignificantDigits: 3 });
/** The service does not know the currency. */
export const money = (value) => value.toLocaleString(LOCALE, { minimumFractionDigits: 2, maximumFractionDigits: 2 });
export const asText = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const percent = (share) => `${rounded(100 * share, Math.abs(share) < 1 ? 2 : 3)}%`;

export function feedbackCounts({ ratings, events }) {
  return [ratings && counted(ratings, "rating"), events && counted(events, "event")].filter(Boolean).join(", ");
}

export function duration(seconds, decimals = 1) {
  const [unit, length] = largestUnit(TIME_UNITS, seconds);
  return counted(Number((seconds / length).toFixed(decimals)), unit);
}

export function size(bytes) {
  const [unit, length] = largestUnit(SIZE_UNITS, bytes);
  return `${rounded(bytes / length)} ${unit}`;
}

export const ago = (iso) => `${duration(Math.max(1, (Date.now() - new Date(iso)) / 1000), 0)} ago`;

export function moment(iso) {
  if (!iso) return "–";
  const text = new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
  return h("time", { datetime: iso }, text);
}

const largestUnit = (units, value) => units.find(([, length]) => value >= length) ?? units.at(-1);
