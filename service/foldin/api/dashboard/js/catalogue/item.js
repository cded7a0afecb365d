// One item: its record, its feedback and the items like it, with the ways to change it.

import { go, href } from "../address.js";
import { get, path, post, preview, remove } from "../api.js";
import { confirmRemoval } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { asText, count, moment, rounded } from "../format.js";
import { actionButton } from "../forms.js";
import { picture, pictureAddress, rankedList, titleOf } from "../items.js";
import { loader, pages } from "../loading.js";
import { badge, card, facts, figures, header, hint, link, notice, placeholder, table, toast } from "../widgets.js";
import { editItem } from "./edit.js";

const LISTED = 10;

export function itemPage(itemId) {
  const [title, actions] = [h("span", itemId), h("div.row")];
  const draw = (item) => {
    fill(title, titleOf(item));
    fill(actions, itemActions(item, body.reload));
    return [
      item.hidden && notice("warn", "This item is hidden: it is in no list, but its feedback still counts."),
      h("div.columns", h("div.stack.wide", record(item), feedback(item)), similarItems(item)),
    ];
  };
  const body = loader(() => get(path`items/${itemId}`), draw);
  return [header(title, { back: link(href("catalogue"), "Catalogue"), actions }), body];
}

function itemActions(item, reload) {
  async function toggle() {
    await post("items", { item_id: item.item_id, hidden: !item.hidden });
    await reload();
    toast(`${titleOf(item)} is ${item.hidden ? "shown again" : "hidden"}.`);
  }

  function askToDelete() {
    const effect = "The item and all ratings and events on it are deleted for good. To keep those, hide it instead.";
    confirmRemoval(`Delete ${titleOf(item)}?`, h("p", effect), "Delete", async () => {
      await remove(path`items/${item.item_id}`);
      go("catalogue");
      toast(`Deleted ${titleOf(item)}.`);
    });
  }

  return [
    actionButton("button", "Edit", () => editItem(item, reload)),
    actionButton("button", item.hidden ? "Show" : "Hide", toggle, "visibility"),
    actionButton("button.bad", "Delete", askToDelete),
  ];
}

function record(item) {
  const category = (name) => h("a", { href: href("catalogue", { category: name }) }, badge(name, "info"));
  const fields = Object.entries(item.metadata).map(([name, value]) => [h("strong", name), asText(value)]);
  const main = facts({
    Id: h("code", item.item_id),
    Title: item.title ?? "None",
    Categories: item.categories.length ? h("div.row", item.categories.map(category)) : "None",
    Description: item.description ?? null,
    Embedding: item.embedding ? `${item.embedding.length} numbers` : null,
  });
  return card(
    "Record",
    h("div.record", pictureAddress(item) && picture(item), main),
    fields.length ? table(["Field", "Value"], fields) : hint("It has no fields, such as a price, to filter by."),
  );
}

function feedback(item) {
  const row = ({ user_id: user, rating, types, timestamp }) => [
    link(href("users", { user }), user),
    [rating !== null && `rated ${rating}`, ...types].filter(Boolean).join(", "),
    moment(timestamp),
  ];
  function draw({ items, total, events }) {
    if (!total) return placeholder("Nobody has rated it or done anything with it yet.");
    const ratings = item.rating_count && { Ratings: count(item.rating_count), Mean: rounded(item.rating_mean, 2) };
    const counts = { Users: count(total), ...ratings, ...(events && { Events: count(events) }) };
    return [figures(counts), table(["User", "Feedback", "Latest"], items.map(row))];
  }
  const load = (page) => get(path`items/${item.item_id}/feedback`, page);
  return card("Feedback", pages(LISTED, load, draw));
}

function similarItems(item) {
  const draw = (list) => [
    list.items[0]?.source === "popular" && hint("Nothing is known to be like it yet, so these are popular items."),
    rankedList(list),
  ];
  const load = () => preview({ similar_to: item.item_id });
  return card("Similar items", loader(load, draw));
}
