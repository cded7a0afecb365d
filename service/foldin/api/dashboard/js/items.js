// How an item looks wherever it is listed.

import { href } from "./address.js";
import { get, path } from "./api.js";
import { h } from "./dom.js";
import { stats } from "./monitor.js";
import { badge, hint, link, placeholder } from "./widgets.js";

const PICTURE_FIELD = /image|picture|photo|thumbnail|poster|cover/i;
const SHOWN_CATEGORIES = 3;
const SHOWN_REASONS = 2;
const NEED_RATINGS = ["rating", "user_cf", "item_cf"];

export const STRATEGIES = {
  best: "Best for the user",
  trending: "Trending",
  popular: "Popular",
  together: "Bought together",
  rating: "Predicted rating",
  user_cf: "UserCF",
  item_cf: "ItemCF",
};

/** Those that can give a list here, and `chosen`: a site that has only events cannot predict ratings. */
export function strategyChoices(chosen) {
  const works = (name) => stats.ratings || !stats.events || !NEED_RATINGS.includes(name);
  return new Map(Object.entries(STRATEGIES).filter(([name]) => works(name) || name === chosen));
}

export const titleOf = (item) => item.title || item.item_id;
export const noModelYet = () => ["No model yet, so lists hold popular items. ", link(href("models"), "Train one")];

/** Rows of feedback, each with its `item`. */
export async function withItems(rows) {
  const itemIds = [...new Set(rows.map((row) => row.item_id))];
  const items = await Promise.all(itemIds.map((itemId) => get(path`items/${itemId}`)));
  return rows.map((row) => ({ ...row, item: items[itemIds.indexOf(row.item_id)] }));
}

export function pictureAddress({ metadata = {} }) {
  const values = Object.entries(metadata).flatMap(([name, value]) => (PICTURE_FIELD.test(name) ? value : []));
  return values.find((value) => typeof value === "string" && /^https?:\/\//i.test(value));
}

/** Its picture, over a tile with its initial. */
export function picture(item) {
  const [src, letters] = [pictureAddress(item), [...titleOf(item)]];
  const hue = letters.slice(0, 6).reduce((sum, letter) => (31 * sum + letter.codePointAt(0)) % 360, 0);
  return h(
    "span.picture",
    { "aria-hidden": "true", "data-initial": letters[0], style: { "--hue": hue } },
    src && h("img", { loading: "lazy", alt: "", src, onerror: ({ target }) => target.remove() }),
  );
}

/** `name` stands in for the link to its page. `mark` precedes the categories, and `notes` follow them. */
export function itemSummary(item, { name, mark, notes = [] } = {}) {
  const details = [item.categories.slice(0, SHOWN_CATEGORIES).join(", "), ...notes].filter(Boolean);
  return h(
    "div.summary",
    picture(item),
    h(
      "div",
      name ?? h("a.name", { href: href("catalogue", { item: item.item_id }) }, titleOf(item)),
      hint(item.hidden && badge("hidden", "warn"), mark, details.join(" · ")),
      because(item.because ?? []),
    ),
  );
}

/** Why an item is in a list, where it is not for the usual reason. */
export function listNotes({ source, score, predicted_rating: rating }) {
  const note = { similar: `similarity\u00a0${score.toFixed(2)}`, together: "bought together", personal: "" };
  return [Number.isFinite(rating) && `predicted\u00a0${rating.toFixed(1)}`, note[source] ?? source];
}

export function rankedList({ items }) {
  const row = (item, place) => h("li.item", h("span.rank", place + 1), itemSummary(item, { notes: listNotes(item) }));
  return items.length ? h("ol", items.map(row)) : placeholder("No item is left to show.");
}

/** Of those that come close to the strongest: named beside it, a faint one would look as important. */
function because(reasons) {
  const main = reasons.slice(0, SHOWN_REASONS).filter(({ weight }) => weight >= reasons[0].weight / 2);
  const named = main.map((reason, place) => [place ? " and " : "Because of ", h("span", titleOf(reason))]);
  return main.length > 0 && h("p.hint.because", named);
}
