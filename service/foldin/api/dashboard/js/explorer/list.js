// The person's recommendations, with their reasons and how each moved since the last list.

import { drawOnChange, h } from "../dom.js";
import { noModelYet } from "../first-steps.js";
import { field, searchBox, select } from "../forms.js";
import { onModelChange } from "../monitor.js";
import { badge, card, notice, placeholder } from "../widgets.js";
import { itemRow, liveItems, titleOf } from "./item.js";

const STRATEGIES = {
  best: "Best",
  rating: "Predicted rating",
  user_cf: "UserCF",
  item_cf: "ItemCF",
  popular: "Popular",
  trending: "Trending",
};
const SHOWN_REASONS = 2;

export function listPanel(explorer, signal) {
  const [content, suggestions] = [h("div.stack"), h("datalist", { id: "categories" })];
  const onchange = () => reload();
  const strategy = select({ onchange }, STRATEGIES);
  const category = searchBox({ list: suggestions.id, placeholder: "Any" }, onchange);
  const diversity = h("input", { type: "range", min: 0, max: 1, step: 0.1, value: 0, onchange });
  const categories = new Set();
  const drawSuggestions = drawOnChange(suggestions, (names) => names.map((value) => h("option", { value })));
  let last = {};

  const load = () =>
    explorer.person.recommend({
      strategy: strategy.value,
      category: category.value ? [category.value] : [],
      diversity: diversity.valueAsNumber,
    });

  const reload = liveItems(explorer, signal, content, load, ({ items, model_version }) => {
    const before = last.person === explorer.person ? last.ids : undefined;
    last = { person: explorer.person, ids: items.map((item) => item.item_id) };
    items.flatMap((item) => item.categories).forEach((name) => categories.add(name));
    drawSuggestions([...categories].sort());
    if (!items.length) return placeholder(`Nothing is left ${category.value ? "in that category" : "to recommend"}.`);
    const rows = items.map((item, place) => recommendation(explorer, item, place, before?.indexOf(item.item_id)));
    return [model_version === null && notice("warn", noModelYet()), h("ol", rows)];
  });

  onModelChange(signal, reload);

  const options = h(
    "div.grid",
    field("Strategy", strategy),
    field("Category", category),
    field("Diversity", diversity),
  );
  const panel = card("Recommendations", options, suggestions, content);
  panel.classList.add("list");
  return panel;
}

/** `placeBefore` is -1 for an item that was not in the last list, and undefined if there was no last list. */
function recommendation(explorer, item, place, placeBefore) {
  const reasons = mainReasons(item.because ?? []).map(titleOf);
  // Rating a listed item lifts all below it by one, which is no news.
  const climb = placeBefore > place + 1 && badge(`up ${placeBefore - place}`, "good");
  const row = itemRow(explorer, item, {
    rank: place + 1,
    mark: placeBefore === -1 ? badge("new", "info") : climb,
    notes: [
      item.predicted_rating !== null && `predicted\u00a0${item.predicted_rating.toFixed(1)}`,
      item.source === "popular" && "popular",
    ],
    below: reasons.length > 0 && because(reasons),
  });
  if (placeBefore === -1) row.classList.add("arrived");
  return row;
}

/** Those that come close to the strongest: named beside it, a faint one would look as important. */
function mainReasons(reasons) {
  return reasons.slice(0, SHOWN_REASONS).filter(({ weight }) => weight >= reasons[0].weight / 2);
}

function because(titles) {
  const named = titles.map((title, place) => [place ? " and " : "Because of ", h("span", title)]);
  return h("p.hint.because", { title: titles.join("\n") }, named);
}
