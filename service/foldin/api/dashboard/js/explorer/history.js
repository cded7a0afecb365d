// The person's feedback: the draft, then the latest that is stored.

import { fill, h } from "../dom.js";
import { feedbackCounts } from "../format.js";
import { actionButton } from "../forms.js";
import { badge, card, loader, placeholder } from "../widgets.js";
import { itemRow } from "./item.js";

export function historyPanel(explorer, signal) {
  const [summary, rows] = [h("div.hint"), h("div.items")];
  const reload = loader(rows, () => explorer.person.history(), draw);

  function draw(stored) {
    const { person } = explorer;
    const drafted = [...person.draft.values()].reverse().map(({ item, rating, types }) => {
      const notes = [rating !== undefined && item.stored_rating !== undefined && `was ${item.stored_rating}`, ...types];
      return itemRow(explorer, item, { mark: badge("unsaved", "warn"), notes });
    });
    const kept = stored
      .filter((item) => !person.draft.has(item.item_id))
      .map((item) =>
        itemRow(explorer, item, {
          notes: [item.stored_rating !== undefined && `rated ${item.stored_rating}`, ...item.stored_types],
        }),
      );
    const older = actionButton("button.small", "Show older", () => {
      person.deepenHistory();
      return reload();
    });
    const counts = feedbackCounts(person.totals);
    fill(summary, counts ? `${counts} stored, newest first.` : null);
    if (!drafted.length && !kept.length) fill(rows, placeholder("Nothing yet. Start with an item that you know."));
    else fill(rows, h("ul", drafted, kept), person.hasOlderHistory && placeholder(older));
  }

  explorer.watch(signal, reload);
  const panel = card("History", summary, rows);
  panel.classList.add("history");
  return panel;
}
