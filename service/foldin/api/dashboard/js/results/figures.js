// What lists have earned, added up and by day.

import { barChart } from "../charts.js";
import { count, money } from "../format.js";

const DAY = 86_400_000;

export const MEASURES = {
  clicks: { label: "Clicks", format: count },
  purchases: { label: "Purchases", format: count },
  revenue: { label: "Revenue", format: money },
};

export const total = (days, measure) => days.reduce((sum, day) => sum + day[measure], 0);

/** Each measure's label and its total. */
export function totals(days) {
  return Object.fromEntries(
    Object.entries(MEASURES).map(([name, { label, format }]) => [label, format(total(days, name))]),
  );
}

/** Of the last `length` days in UTC, as the service counts them. It leaves out those on which nothing happened. */
export function dayChart(days, measure, length) {
  const byDay = Object.groupBy(days, ({ day }) => day);
  const points = Array.from({ length }, (_, place) => {
    const date = new Date(Date.now() - (length - 1 - place) * DAY);
    const name = date.toLocaleDateString(undefined, { day: "numeric", month: "short", timeZone: "UTC" });
    return [name, total(byDay[date.toISOString().slice(0, 10)] ?? [], measure)];
  });
  return barChart(`${MEASURES[measure].label} by day`, points, MEASURES[measure].format);
}
