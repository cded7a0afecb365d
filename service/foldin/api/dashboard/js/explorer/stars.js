// A row of stars for any rating scale. It is one tab stop: the arrow keys move along it, and Enter or Space rates.

import { h } from "../dom.js";
import { rounded } from "../format.js";

const MOVES = { ArrowLeft: -1, ArrowRight: 1 };

/** The rating that each star gives: 1, 2, 3… on the usual scales, and five even steps on any other. */
function starValues({ low, high }) {
  if (low >= 0 && low <= 1 && Number.isInteger(high) && high >= 3 && high <= 10) {
    return Array.from({ length: high }, (_, place) => place + 1);
  }
  return [0, 0.25, 0.5, 0.75, 1].map((share) => low * (1 - share) + high * share);
}

export function stars({ label, key, scale, rating, onRate }) {
  const values = starValues(scale);
  const step = values[1] - values[0];
  const lastFull = values.findLastIndex((value) => value <= rating);
  const tabStop = Math.max(0, lastFull);
  const buttons = values.map((value, place) => {
    const name = `${rounded(value, 6)} of ${scale.high}`;
    const filled = rating === undefined ? 0 : Math.min(1, Math.max(0, 1 + (rating - value) / step));
    return h("button", {
      title: name,
      "aria-label": name,
      "aria-pressed": String(value === rating),
      "data-key": `star ${place} ${key}`,
      tabindex: place === tabStop ? 0 : -1,
      style: { "--fill": filled },
      onclick: () => onRate(value),
      onfocus: () => buttons.forEach((button, other) => (button.tabIndex = other === place ? 0 : -1)),
      onkeydown: (event) => buttons[place + MOVES[event.key]]?.focus(),
    });
  });
  const current = rating === undefined ? "" : `, now ${rating}`;
  return h("div.stars", { role: "toolbar", "aria-label": label + current }, buttons);
}
