// Charts that stretch to their container, and bars that set a figure beside its baseline.

import { h, shape } from "./dom.js";
import { compact } from "./format.js";

/** `points` are at least two `[x, y]`, in order of x. `ends` label the ends of the x axis. */
export function lineChart(label, points, ends, [low, high]) {
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const line = points.map(([x, y]) => `${(x - first) / (last - first)},${(high - y) / (high - low || 1)}`).join(" ");
  const area = [shape("polygon", { points: `0,1 ${line} 1,1` }), shape("polyline", { points: line })];
  return frame(label, shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" }, ...area), ends, [high, low]);
}

/** `points` are `[name, value]`. Pointing at a bar tells both, the value as `format` writes it. */
export function barChart(label, points, format) {
  const [peakName, peak] = points.reduce((best, point) => (point[1] > best[1] ? point : best));
  const step = 2 * 10 ** Math.max(0, Math.floor(Math.log10(peak / 4)));
  const high = Math.ceil(peak / step) * step || step;
  const bar = ([name, value]) =>
    h("div", { "data-tip": `${name}: ${format(value)}` }, h("div", { style: { "--share": value / high } }));
  const summary = `${label}: ${peak ? `at most ${format(peak)}, on ${peakName}` : "none"}`;
  return frame(summary, h("div.bars", points.map(bar)), [points[0][0], points.at(-1)[0]], [high, high / 2, 0]);
}

/** `values` maps two labels to their figures. The first is highlighted. */
export function comparison(values) {
  const longest = Math.max(...Object.values(values)) || 1;
  const row = ([label, value], place) => [
    h("span.hint", label),
    h(place ? "div.bar" : "div.bar.info", { style: { "--share": value / longest } }),
    h("span", value.toFixed(3)),
  ];
  return h("div.comparison", Object.entries(values).map(row));
}

function frame(label, plot, ends, ticks) {
  const axis = (selector, texts) => h(selector, ...texts.map((text) => h("span", text)));
  const parts = [axis("div.y-axis", ticks.map(compact)), plot, axis("div.x-axis", ends)];
  return h("div.chart", { role: "img", "aria-label": label }, parts);
}
