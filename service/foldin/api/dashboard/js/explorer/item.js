// An item's row, with its stars or event button, and the dialog of the items most like it.

import { href } from "../address.js";
import { preview } from "../api.js";
import { closeDialogs, openDialog } from "../dialogs.js";
import { h } from "../dom.js";
import { itemSummary, listNotes, titleOf } from "../items.js";
import { stats } from "../monitor.js";
import { link, notice, placeholder } from "../widgets.js";
import { stars } from "./stars.js";

/** `after` follows the stars. The other parts are those of `itemSummary`. */
export function itemRow(explorer, item, { rank, after, ...parts } = {}) {
  const name = h(
    "button.name",
    { title: "Show similar items", "data-key": `name ${item.item_id}`, onclick: () => showSimilar(explorer, item) },
    titleOf(item),
  );
  const control = explorer.gives === "rating" ? ratingControl(explorer, item) : eventControl(explorer, item);
  return h(
    "li.item",
    rank && h("span.rank", rank),
    itemSummary(item, { name, ...parts }),
    h("div.row", control, after),
  );
}

function ratingControl(explorer, item) {
  return stars({
    label: `Rate ${titleOf(item)}`,
    key: item.item_id,
    scale: stats.rating_scale,
    rating: explorer.person.drafted(item)?.rating ?? item.stored_rating,
    onRate(rating) {
      explorer.person.rate(item, rating);
      explorer.changed("draft");
    },
  });
}

function eventControl(explorer, item) {
  const { person, gives } = explorer;
  const given = person.drafted(item)?.types.includes(gives) ?? false;
  const onclick = () => {
    person.toggleEvent(item, gives);
    explorer.changed("draft");
  };
  const label = `${gives} ${titleOf(item)}`;
  const attributes = {
    "aria-label": label,
    "aria-pressed": String(given),
    "data-key": `event ${item.item_id}`,
    onclick,
  };
  return h("button.small", attributes, `${given ? "✓" : "+"} ${gives}`);
}

async function showSimilar(explorer, item) {
  await closeDialogs();
  const open = new AbortController();
  const load = async () => explorer.person.withStoredRatings(await preview({ similar_to: item.item_id }));
  function draw({ items }) {
    if (!items.length) return placeholder("There are no other items yet.");
    return [
      items[0].source === "popular" &&
        notice("info", "Nothing is known to be like it yet, so these are popular items."),
      h(
        "ol",
        items.map((other) => itemRow(explorer, other, { notes: listNotes(other) })),
      ),
    ];
  }
  const content = [
    explorer.items(load, draw, { signal: open.signal }),
    link(href("catalogue", { item: item.item_id }), "Open it in the Catalogue"),
  ];
  openDialog(`Similar to ${titleOf(item)}`, content).addEventListener("close", () => open.abort());
}
