// Finding items by title, and choosing what a click on them gives.

import { get } from "../api.js";
import { h } from "../dom.js";
import { count, counted, rounded } from "../format.js";
import { searchBox, select } from "../forms.js";
import { stats } from "../monitor.js";
import { card, placeholder } from "../widgets.js";
import { itemRow, liveItems } from "./item.js";

const LISTED = 30;

export function searchPanel(explorer, signal) {
  const results = h("div.items");
  const words = searchBox({ "aria-label": "Search titles", placeholder: "Search titles" }, async () => {
    await reload();
    results.scrollTop = 0;
  });
  const load = () => get("items", { q: words.value, n: LISTED });
  const reload = liveItems(explorer, signal, results, load, ({ items, total }) => {
    if (!items.length) return placeholder("No title matches. Titles come from importing or posting items.");
    const rows = items.map((item) => itemRow(explorer, item, { notes: [ratingSummary(item)] }));
    return [
      h("ul", rows),
      total > items.length && placeholder(`Search to reach the other ${count(total - items.length)}.`),
    ];
  });
  const panel = card("Catalogue", h("div.finder", words, givesChoice(explorer)), results);
  panel.classList.add("search");
  return panel;
}

function ratingSummary({ rating_count, rating_mean }) {
  return rating_count && `${rounded(rating_mean, 2)} from ${counted(rating_count, "rating")}`;
}

function givesChoice(explorer) {
  const events = Object.keys(stats.event_weights).map((type) => [type, `Event: ${type}`]);
  const onchange = () => {
    explorer.gives = choice.value;
    explorer.changed();
  };
  const choice = select(
    { "aria-label": "Feedback to give", onchange },
    { rating: "Stars", ...Object.fromEntries(events) },
  );
  choice.value = explorer.gives;
  return choice;
}
