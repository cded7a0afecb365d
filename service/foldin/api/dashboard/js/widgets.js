// The pieces that views are made of. A tone is "good", "warn", "bad" or "info".

import { fill, h } from "./dom.js";

const TOAST_MILLISECONDS = 6000;

export const badge = (text, tone) => h(tone ? `span.badge.${tone}` : "span.badge", text);
export const notice = (tone, ...content) => h(`div.notice.${tone}`, { role: tone === "bad" && "alert" }, content);
export const placeholder = (...content) => h("p.placeholder", content);
export const loading = (text = "Loading…") => h("p.placeholder.loading", text);
export const hint = (...content) => h("p.hint", content);
export const link = (href, ...content) => h("a", { href }, content);

/** The top of a view. `back` is a link to the list that it belongs to. */
export function header(title, { lead, back, actions }) {
  const text = h("div", back && h("p.back", back), h("h1", { tabindex: -1 }, title), lead && h("p.lead", lead));
  return h("header.row.spread.heading", text, actions && h("div.row", actions));
}

/** `title` is a text, or a text and what stands beside it. */
export function card(title, ...content) {
  const [name, ...beside] = [title].flat();
  return h("section.card.stack", { "aria-label": name }, h("div.row.spread", h("h2", name), beside), content);
}

/** A state in a few words, after a coloured dot. */
export const state = (tone, text) => h(`p.state.${tone}`, text);

/** Large numbers, from an object of labels and values. */
export function figures(values, selector = "div.figure") {
  const figure = ([label, value]) => h(selector, h("dt", label), h("dd", value));
  return h("dl.figures", Object.entries(values).map(figure));
}

/** Labels beside their values. Null values are left out. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value !== null);
  const pairs = known.map(([label, value]) => [h("dt", label), h("dd", value)]);
  return h("dl.facts", pairs);
}

/** The columns that `numeric` names are set to the right. */
export function table(headings, rows, numeric = []) {
  const kind = (column) => (numeric.includes(headings[column]) ? ".number" : "");
  const head = headings.map((heading, column) => h(`th${kind(column)}`, { scope: "col" }, heading));
  const body = rows.map((cells) => h("tr", ...cells.map((cell, column) => h(`td${kind(column)}`, [cell]))));
  return h("div.scroller", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

export function toast(message, tone = "good") {
  const shown = notice(tone, message);
  fill(document.getElementById("toasts"), shown);
  setTimeout(() => shown.remove(), TOAST_MILLISECONDS);
}
