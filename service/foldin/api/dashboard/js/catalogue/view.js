// The Catalogue view: search and filter the items, or show the one that the address names.

import { bound, parameters, href, remember } from "../address.js";
import { get } from "../api.js";
import { fill, h } from "../dom.js";
import { asRefusal, fieldNames, loadFields, optionRefusal } from "../filters.js";
import { count, rounded } from "../format.js";
import { field, searchBox, select } from "../forms.js";
import { itemSummary } from "../items.js";
import { pages } from "../loading.js";
import { stats } from "../monitor.js";
import { categoryPicker } from "../pickers.js";
import { card, header, link, placeholder, table } from "../widgets.js";
import { itemPage } from "./item.js";

const PAGE = 20;
const VISIBILITY = { "": "All", false: "Shown", true: "Hidden" };

export function catalogueView() {
  if (parameters().item) return itemPage(parameters().item);
  const refused = h("div");

  function load(page) {
    const { q, filter, category, hidden } = parameters();
    return get("items", { q, filter, category, hidden, ...page }).catch(asRefusal);
  }

  function draw({ items, refusal }) {
    fill(refused, refusal && optionRefusal(refusal));
    if (items.length) return itemTable(items);
    if (!stats.items) return placeholder("No items yet. ", link(href("data"), "Import a file"), " of them.");
    return placeholder(refusal ? "Mend the filter to see its items." : "No item matches.");
  }

  const start = Number(parameters().offset) || 0;
  const list = pages(PAGE, load, draw, { start, onTurn: (offset) => remember({ offset }) });
  const filter = bound(
    "filter",
    searchBox({ placeholder: "Like price < 5 AND stock > 0", maxlength: 4096 }, list.restart),
  );
  const onCategory = (category) => {
    remember({ category });
    list.restart();
  };
  const search = [
    h(
      "div.grid",
      field("Search", bound("q", searchBox({ placeholder: "Title, category or id" }, list.restart))),
      field("Category", categoryPicker("Category", parameters().category, onCategory, "Any")),
      field("Visibility", bound("hidden", select({ onchange: list.restart }, VISIBILITY))),
    ),
    field("Filter", filter),
    fieldNames(filter, loadFields),
    refused,
  ];
  return [
    header("Catalogue", { lead: "Every item, the most popular first." }),
    h("search.card.stack", search),
    card("Items", list),
  ];
}

function itemTable(items) {
  const rated = stats.ratings ? ["Ratings", "Mean"] : [];
  const row = (item) => [
    itemSummary(item),
    h("code", item.item_id),
    ...(stats.ratings ? [count(item.rating_count), item.rating_count ? rounded(item.rating_mean, 2) : "–"] : []),
  ];
  return table(["Item", "Id", ...rated], items.map(row), rated);
}
