// The pieces that views are made of. A tone is "good", "warn", "bad" or "info".

import { fill, h } from "./dom.js";

const TOAST_MILLISECONDS = 6000;

export const card = (title, ...content) => h("section.card.stack", { "aria-label": title }, h("h2", title), content);
export const badge = (text, tone) => h(tone ? `span.badge.${tone}` : "span.badge", text);
export const notice = (tone, ...content) => h(`div.notice.${tone}`, { role: tone === "bad" && "alert" }, content);
export const placeholder = (...content) => h("p.placeholder", content);
export const loading = (text = "Loading…") => h("p.placeholder.loading", text);

/** Large numbers, from an object of labels and values. */
export function figures(values, selector = "div.figure") {
  const figure = ([label, value]) => h(selector, h("dt", label), h("dd", value));
  return h("dl.grid.figures", Object.entries(values).map(figure));
}

/** Labels beside their values. Null values are left out. */
export function facts(values) {
  const known = Object.entries(values).filter(([, value]) => value !== null);
  const pairs = known.map(([label, value]) => [h("dt", label), h("dd", value)]);
  return h("dl.facts", pairs);
}

export function table(headings, rows) {
  const head = headings.map((heading) => h("th", { scope: "col" }, heading));
  const body = rows.map((cells) => h("tr", ...cells.map((cell) => h("td", cell))));
  return h("div.scroller", h("table", h("thead", h("tr", head)), h("tbody", body)));
}

export function toast(message, tone = "good") {
  const shown = notice(tone, message);
  fill(document.getElementById("toasts"), shown);
  setTimeout(() => shown.remove(), TOAST_MILLISECONDS);
}

/** A function that loads data and draws it, or the error, into a container. Only the latest call is drawn. */
export function loader(container, load, draw) {
  let latest = 0;
  let shownError;
  fill(container, loading());
  return async function reload() {
    const turn = ++latest;
    try {
      const data = await load();
      if (turn !== latest) return;
      shownError = undefined;
      draw(data);
    } catch ({ message }) {
      // A view that polls would otherwise have a screen reader repeat the alert, and take the focus off its button.
      if (turn !== latest || message === shownError) return;
      shownError = message;
      const retry = h("button.small", { type: "button", onclick: reload }, "Try again");
      fill(container, notice("bad", h("div.row.spread", h("span", message), retry)));
    }
  };
}
