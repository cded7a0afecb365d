// Finding items, and choosing what a click on them gives.

import { href, parameters } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { count, counted, rounded } from "../format.js";
import { searchBox, select } from "../forms.js";
import { stats } from "../monitor.js";
import { card, hint, link, placeholder } from "../widgets.js";
import { itemRow } from "./item.js";

const LISTED = 6;

export function searchPanel(explorer) {
  const load = async () => explorer.person.withStoredRatings(await get("items", { q: parameters().q, n: LISTED }));
  const results = explorer.items(load, ({ items, total }) => {
    if (!items.length)
      return placeholder(parameters().q ? "No item matches." : ["No items yet. ", link(href("data"), "Import a file")]);
    const rows = items.map((item) => itemRow(explorer, item, { notes: [ratingSummary(item)] }));
    return [h("ul", rows), total > items.length && hint(`Search to reach the other ${count(total - items.length)}.`)];
  });
  const words = searchBox(
    { "aria-label": "Search titles and ids", placeholder: "Search titles and ids", value: parameters().q },
    () => {
      if (!words.isConnected) return;
      explorer.set({ q: words.value });
      results.reload();
    },
  );
  return card("Catalogue", h("div.finder", words, givesChoice(explorer)), results);
}

function ratingSummary({ rating_count, rating_mean }) {
  return rating_count && `${rounded(rating_mean, 2)} from ${counted(rating_count, "rating")}`;
}

function givesChoice(explorer) {
  const events = Object.keys(stats.event_weights).map((type) => [type, `Event: ${type}`]);
  const onchange = ({ target }) => {
    explorer.set({ gives: target.value });
    explorer.changed("gives");
  };
  return select(
    { "aria-label": "Feedback to give", onchange },
    new Map([["rating", "Stars"], ...events]),
    explorer.gives,
  );
}
