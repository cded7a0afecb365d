// A line chart that stretches to its container, and bars that set a figure beside its baseline.

import { h } from "./dom.js";
import { rounded } from "./format.js";

/** `points` are at least two `[x, y]`, in order of x. `left` and `right` label the ends of the x axis. */
export function lineChart(label, points, [left, right], [low, high]) {
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const line = points.map(([x, y]) => `${(x - first) / (last - first)},${(high - y) / (high - low || 1)}`).join(" ");
  const plot = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" });
  plot.append(shape("polygon", { points: `0,1 ${line} 1,1` }), shape("polyline", { points: line }));
  return h(
    "div.chart",
    { role: "img", "aria-label": label },
    h("div.y-axis", h("span", rounded(high)), h("span", rounded(low))),
    plot,
    h("div.x-axis", h("span", left), h("span", right)),
  );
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

function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach((entry) => element.setAttribute(...entry));
  return element;
}
