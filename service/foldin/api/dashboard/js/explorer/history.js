// The person's feedback: the draft, then the latest that is stored.

import { href } from "../address.js";
import { confirmRemoval } from "../dialogs.js";
import { h } from "../dom.js";
import { feedbackCounts } from "../format.js";
import { titleOf } from "../items.js";
import { badge, card, hint, link, placeholder } from "../widgets.js";
import { itemRow } from "./item.js";

const LISTED = 10;

export function historyPanel(explorer) {
  const { person } = explorer;

  function draftedRow({ item, rating, types }) {
    const notes = [rating !== undefined && item.stored_rating !== undefined && `was ${item.stored_rating}`, ...types];
    return itemRow(explorer, item, { mark: badge("unsaved", "warn"), notes });
  }

  function storedRow(item) {
    const effect = `The stored rating and events of user ${person.userId} on this item are removed for good.`;
    const forget = () => person.forget(item).finally(() => explorer.changed("stored"));
    const onclick = () => confirmRemoval(`Remove the feedback on ${titleOf(item)}?`, h("p", effect), "Remove", forget);
    return itemRow(explorer, item, {
      notes: [item.stored_rating !== undefined && `rated ${item.stored_rating}`, ...item.stored_types],
      after: h("button.small.quiet", { "data-key": `remove ${item.item_id}`, onclick }, "Remove"),
    });
  }

  function draw(stored) {
    const rows = [
      ...person.draft.toReversed().map(draftedRow),
      ...stored.items.filter((item) => !person.drafted(item)).map(storedRow),
    ];
    if (!rows.length) return placeholder("Nothing yet. Start with an item that you know.");
    const all = link(href("users", { user: person.userId }), "See all");
    return [stored.items.length > 0 && hint(`${feedbackCounts(stored)} stored, newest first. `, all), h("ul", rows)];
  }

  return card(
    "History",
    explorer.items(() => person.history(LISTED), draw),
  );
}
