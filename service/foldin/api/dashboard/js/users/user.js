// One user: their ratings, their events and their list, with the ways to remove them.

import { go, href } from "../address.js";
import { get, path, preview, remove } from "../api.js";
import { confirmRemoval } from "../dialogs.js";
import { h } from "../dom.js";
import { count, counted, moment, money } from "../format.js";
import { actionButton } from "../forms.js";
import { itemSummary, rankedList, titleOf, withItems } from "../items.js";
import { loader, pages } from "../loading.js";
import { stats } from "../monitor.js";
import { badge, card, header, hint, link, placeholder, toast } from "../widgets.js";

const PAGE = 10;

export function userPage(userId) {
  const list = loader(() => preview({ user_id: userId }), rankedList);
  const kinds = stats.events > stats.ratings ? ["event", "rating"] : ["rating", "event"];
  const histories = kinds.map((noun) => history(userId, noun, list.reload));
  const actions = [
    h("a.button", { href: href("explorer", { user: userId }) }, "Try in the Explorer"),
    actionButton("button.bad", "Erase", () => askToErase(userId)),
  ];
  return [
    header(`User ${userId}`, { back: link(href("users"), "Users"), actions }),
    h("div.columns", h("div.stack.wide", histories), card("Recommendations", list)),
  ];
}

function history(userId, noun, onRemoved) {
  async function load(page) {
    const { items, total } = await get(path`users/${userId}/${noun}s`, page);
    return { items: await withItems(items), total };
  }

  function askToRemove({ item, type, value, order_id, timestamp }) {
    const only = type && { type, value, order_id, timestamp: String(timestamp) };
    const effect = `This ${type ?? "rating"} of ${titleOf(item)} is removed for good, and their list changes at once.`;
    confirmRemoval(`Remove this ${noun}?`, h("p", effect), "Remove", async () => {
      const { accepted } = await remove(path`users/${userId}/${noun}s/${item.item_id}`, only);
      await Promise.all([rows.reload(), onRemoved()]);
      toast(`Removed ${counted(accepted, noun)}.`);
    });
  }

  const row = (found, place) =>
    h(
      "li.item",
      itemSummary(found.item, {
        mark: badge(found.type ?? `${found.rating} of ${stats.rating_scale.high}`, "info"),
        notes: details(found),
      }),
      h("span.hint", found.timestamp && moment(found.timestamp)),
      actionButton("button.small.bad", "Remove", () => askToRemove(found), place),
    );
  const draw = ({ items, total }) =>
    total ? [hint(`${counted(total, noun)}, newest first.`), h("ul", items.map(row))] : placeholder(`No ${noun}s.`);
  const rows = pages(PAGE, load, draw);
  return card({ rating: "Ratings", event: "Events" }[noun], rows);
}

function details({ value, revenue, order_id: order }) {
  return [value && `×\u00a0${count(value)}`, revenue !== undefined && money(revenue), order && `order\u00a0${order}`];
}

function askToErase(userId) {
  const effect =
    "Their id, ratings and events are erased for good, and their tokens end. An old file does not bring them back.";
  confirmRemoval(`Erase user ${userId}?`, h("p", effect), "Erase", async () => {
    await remove(path`users/${userId}`);
    go("users");
    toast(`Erased user ${userId}.`);
  });
}
