// The Placements view: the list of them, or the editor of the one that the address names.

import { go, href, parameters } from "../address.js";
import { get } from "../api.js";
import { confirmAction } from "../dialogs.js";
import { h } from "../dom.js";
import { moment } from "../format.js";
import { actionButton, field, nameInput } from "../forms.js";
import { STRATEGIES } from "../items.js";
import { loader } from "../loading.js";
import { keptUnder } from "../session.js";
import { badge, card, header, hint, placeholder, table } from "../widgets.js";
import { placementPage } from "./editor.js";

export function placementsView() {
  if (parameters().name) return placementPage(parameters().name);
  const lead = "A placement is a row on your site. Change its rules here, and your code stays as it is.";
  const list = loader(() => get("admin/placements"), placementTable);
  return [
    header("Placements", { lead, actions: actionButton("button.primary", "New placement", askForName) }),
    card("All placements", list),
  ];
}

function placementTable({ items }) {
  const drafts = keptUnder("placement.");
  const added = drafts.filter((name) => !items.some((placement) => placement.name === name));
  if (!items.length && !added.length)
    return placeholder("None yet. Make one for each row of recommendations, such as home or cart.");
  const title = (name) =>
    h(
      "div.row",
      h("a.name", { href: href("placements", { name }) }, name),
      drafts.includes(name) && badge("unsaved", "warn"),
    );
  const row = ({ name, description, options, variants, updated_at: changed }) => [
    [title(name), hint(description)],
    STRATEGIES[options.strategy ?? "best"],
    variants.length > 1 ? badge(`${variants.length} variants`, "info") : "–",
    moment(changed),
  ];
  return table(
    ["Name", "Strategy", "Experiment", "Changed"],
    [...items.map(row), ...added.map((name) => [title(name), "–", "–", "–"])],
  );
}

function askForName() {
  const title = "Up to 64 letters, digits, spaces, dots and dashes";
  const pattern = String.raw`\s*[\p{L}\p{N}_][\p{L}\p{N}_ .\-]*`;
  const name = nameInput({ name: "name", maxlength: 64, pattern, title, placeholder: "Like home", autofocus: true });
  confirmAction("New placement", field("Name", name), "Continue", async ({ name }) => {
    const { items } = await get("admin/placements");
    if (items.some((placement) => placement.name === name)) throw new Error("A placement has that name already.");
    go("placements", { name });
  });
}
