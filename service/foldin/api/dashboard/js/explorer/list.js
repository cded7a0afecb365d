// The person's recommendations, with their options, their reasons and how each moved since the last list.

import { parameters } from "../address.js";
import { fill, h } from "../dom.js";
import { field, select } from "../forms.js";
import { listNotes, noModelYet, strategyChoices, titleOf } from "../items.js";
import { onModelChange } from "../monitor.js";
import { categoryPicker } from "../pickers.js";
import { badge, card, notice, placeholder } from "../widgets.js";
import { itemRow } from "./item.js";

const PEEKED = 3;

/** The `panel`, its `options`, and a `peek` at its top for a screen on which it is out of sight. */
export function listPanel(explorer, signal) {
  const peek = h("button.peek", { onclick: () => panel.scrollIntoView() });
  let [shown, before] = [];

  function load() {
    const { strategy, category, diversity = 0 } = parameters();
    return explorer.person
      .recommend({ strategy, category, diversity: Number(diversity) })
      .then((list) => explorer.person.withStoredRatings(list));
  }

  function draw(list) {
    const isFresh = list !== shown;
    if (isFresh) [shown, before] = [list, shown?.items.map((item) => item.item_id)];
    const top = list.items.slice(0, PEEKED).map((item, place) => h("span", `${place + 1}. ${titleOf(item)}`));
    fill(peek, top.length > 0 && [h("strong", "The list now"), top]);
    if (!list.items.length)
      return placeholder(`Nothing is left ${parameters().category ? "in that category" : "to recommend"}.`);
    const rows = list.items.map((item, place) => recommendation(explorer, item, place, before?.indexOf(item.item_id)));
    return [list.model_version === null && notice("warn", noModelYet()), h(isFresh ? "ol.fresh" : "ol", rows)];
  }

  const content = explorer.items(load, draw, { reloadsOn: ["draft", "stored"] });
  const panel = card("Recommendations", content);
  new IntersectionObserver(([{ isIntersecting }]) => (peek.hidden = isIntersecting), {
    rootMargin: "0px 0px -40%",
  }).observe(panel);
  onModelChange(signal, content.reload);
  return { panel, peek, options: options(explorer, content.reload) };
}

function options(explorer, reload) {
  const { strategy, category, diversity = 0 } = parameters();
  const set = (name, value) => {
    explorer.set({ [name]: value });
    reload();
  };
  const sets = (name) => ({ onchange: ({ target }) => set(name, target.value) });
  const strategies = [...strategyChoices(strategy)].filter(([name]) => name !== "together");
  return h(
    "div.grid",
    { style: { "--least": "8rem" } },
    field("Strategy", select(sets("strategy"), new Map(strategies), strategy)),
    field(
      "Category",
      categoryPicker("Category", category, (name) => set("category", name), "Any"),
    ),
    field(
      "Diversity",
      h("input", { type: "range", min: 0, max: 1, step: 0.1, value: diversity, ...sets("diversity") }),
    ),
  );
}

/** `placeBefore` is -1 for an item that was not in the last list, and undefined if there was no last list. */
function recommendation(explorer, item, place, placeBefore) {
  // Rating a listed item lifts all below it by one, which is no news.
  const climb = placeBefore > place + 1 && badge(`up ${placeBefore - place}`, "good");
  const mark = placeBefore === -1 ? badge("new", "info") : climb;
  const row = itemRow(explorer, item, { rank: place + 1, mark, notes: listNotes(item) });
  row.classList.toggle("arrived", placeBefore === -1);
  return row;
}
