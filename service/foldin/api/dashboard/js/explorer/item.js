// An item's row, with its stars or event button, and the dialog of the items most like it.

import { get, path } from "../api.js";
import { closeDialogs, openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { stats } from "../monitor.js";
import { loader, notice, placeholder } from "../widgets.js";
import { stars } from "./stars.js";

export const titleOf = (item) => item.title || item.item_id;

/** `notes` follow the categories, `mark` precedes them, and `below` is a line of its own. */
export function itemRow(explorer, item, { rank, mark, notes = [], below } = {}) {
  const name = h(
    "button.name",
    { title: "Show similar items", "data-key": `name ${item.item_id}`, onclick: () => showSimilar(explorer, item) },
    titleOf(item),
  );
  const details = [item.categories.slice(0, 3).join(", "), item.hidden && "hidden", ...notes].filter(Boolean);
  return h(
    "li.item",
    rank && h("span.rank", rank),
    h("div.about", name, h("p.hint", mark, details.join(" · ")), below),
    explorer.gives === "rating" ? ratingControl(explorer, item) : eventControl(explorer, item),
  );
}

/**
 * Keep a container filled with `draw(answer)`, where `load` gives an answer with `items`. Returns the function that
 * loads it again.
 */
export function liveItems(explorer, signal, container, load, draw) {
  async function loadRated() {
    const answer = await load();
    return { ...answer, items: await explorer.person.withStoredRatings(answer.items) };
  }
  const reload = loader(container, loadRated, (answer) => fill(container, draw(answer)));
  explorer.watch(signal, reload);
  return reload;
}

function ratingControl(explorer, item) {
  return stars({
    label: `Rate ${titleOf(item)}`,
    key: item.item_id,
    scale: stats.rating_scale,
    rating: explorer.person.ratingOf(item),
    onRate(rating) {
      explorer.person.rate(item, rating);
      explorer.changed();
    },
  });
}

function eventControl(explorer, item) {
  const { person, gives } = explorer;
  const given = person.hasDrafted(item, gives);
  const onclick = () => {
    person.toggleEvent(item, gives);
    explorer.changed();
  };
  return h(
    "button.small",
    {
      "aria-label": `${gives} ${titleOf(item)}`,
      "aria-pressed": String(given),
      "data-key": `event ${item.item_id}`,
      onclick,
    },
    `${given ? "✓" : "+"} ${gives}`,
  );
}

async function showSimilar(explorer, item) {
  await closeDialogs();
  const [content, open] = [h("div.stack"), new AbortController()];
  openDialog(`Similar to ${titleOf(item)}`, content).addEventListener("close", () => open.abort());
  const load = () => get(path`items/${item.item_id}/similar`, { details: true });
  liveItems(explorer, open.signal, content, load, ({ items }) => {
    if (!items.length) return placeholder("There are no other items yet.");
    const row = (other) =>
      itemRow(explorer, other, { notes: [other.source === "similar" && `similarity\u00a0${other.score.toFixed(2)}`] });
    return [
      items[0].source === "popular" &&
        notice("info", "The model does not know this item yet, so these are popular ones."),
      h("ol", items.map(row)),
    ];
  });
}
