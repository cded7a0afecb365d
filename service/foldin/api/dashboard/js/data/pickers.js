// The controls that correct how a file is read, and the reader's remedies in their terms.

import { h } from "../dom.js";
import { actionButton, checkbox, field, select } from "../forms.js";
import { stats } from "../monitor.js";
import { hint } from "../widgets.js";

export const KINDS = { ratings: "Ratings", events: "Events", items: "Items" };

const FEEDBACK = { user_id: "User", item_id: "Item", timestamp: "Time" };
export const FIELDS = {
  ratings: { ...FEEDBACK, rating: "Rating" },
  events: {
    ...FEEDBACK,
    type: "Type",
    value: "Quantity",
    order_id: "Order",
    revenue: "Revenue",
    unit_price: "Unit price",
    list_id: "List id",
  },
  items: {
    item_id: "Item",
    title: "Title",
    categories: "Categories",
    description: "Description",
    hidden: "Hidden",
    metadata: "Fields as JSON",
    embedding: "Embedding",
  },
};
const LABELS = {
  columns: "Columns",
  types: "Event types",
  type: "Default type",
  user: "One user for all rows",
  zeros: "Ratings of 0",
  date_order: "Dates like 01/02/2024",
  encoding: "Encoding",
  header: "The first row is a header, though it looks like data",
  strict: "Store nothing if any row is bad",
  sync: "This is the whole catalogue: hide the items that it lacks",
};
const DATE_ORDERS = { "": "As the file shows", dmy: "Day first", mdy: "Month first" };
const ZEROS = { "": "Ask if unclear", ratings: "Are the lowest rating", events: "Are views", skip: "Are left out" };
const [AUTOMATIC, NONE] = ["?", ""];

const eventTypes = () => [...Object.keys(stats.event_weights), "refund"].map((type) => [type, type]);

export function pickers(chosen) {
  const { kind, options } = chosen;
  const sets = (option, read = (control) => control.value) => ({
    "data-key": option,
    onchange: ({ target }) => chosen.apply({ option, value: read(target) }),
  });
  const pick = (option, choices) => field(LABELS[option], select(sets(option), choices, options[option]));
  const text = (option, placeholder) =>
    field(LABELS[option], h("input", { ...sets(option), placeholder, value: options[option] }));
  const tick = (option) =>
    checkbox(
      LABELS[option],
      h("input", { ...sets(option, (box) => String(box.checked)), checked: options[option] === "true" }),
    );
  const onchange = ({ target }) => chosen.setKind(target.value);
  return [
    h(
      "div.grid",
      field("The file holds", select({ "data-key": "kind", onchange }, KINDS, kind)),
      kind === "events" && pick("type", new Map([["", "Not set"], ...eventTypes()])),
      kind === "ratings" && pick("zeros", ZEROS),
      kind !== "items" && [text("user", "Not set"), pick("date_order", DATE_ORDERS)],
      text("encoding", "Detected"),
    ),
    chosen.columns.length > 0 && group(LABELS.columns, columnPickers(chosen)),
    chosen.types.size > 0 && group(LABELS.types, typePickers(chosen)),
    h("div.row.checks", kind === "items" && tick("sync"), tick("header"), tick("strict")),
  ];
}

/** One with a value is a button. One that has a word in capitals for the user to fill in names its control. */
export function remedies(chosen, offered = []) {
  const [open, ready] = [true, false].map((wanted) =>
    offered.filter(({ value }) => /(^|=)(COLUMN|TYPE|ID|NAME)\b/.test(value) === wanted),
  );
  const button = (remedy) =>
    actionButton("button.small.wrapping", h("span.sentence", remedy.purpose), () => chosen.apply(remedy), remedy.value);
  const purpose = (remedy) =>
    ({
      columns: "say which column holds what",
      type: "say what kind of events they are",
      types: "say what each type means",
    })[remedy.option] ?? remedy.purpose;
  return [
    open.map((remedy) => hint(`To ${purpose(remedy)}, use “${LABELS[remedy.option]}” above.`)),
    ready.length > 0 && h("div.row", ready.map(button)),
  ];
}

const group = (legend, fields) => h("fieldset", h("legend", legend), h("div.grid.filled", fields));

/** A select that sets one entry of an option's Map. */
function entryPicker(chosen, option, [name, label], choices) {
  const entries = chosen.options[option];
  function onchange({ target }) {
    if (target.value === AUTOMATIC) entries.delete(name);
    else entries.set(name, target.value);
    chosen.check();
  }
  return field(label, select({ "data-key": `${option} ${name}`, onchange }, new Map(choices), entries.get(name)));
}

function columnPickers(chosen) {
  const columns = chosen.columns.map((name, place) => [place + 1, `${place + 1}. ${name}`]);
  return Object.entries(FIELDS[chosen.kind]).map(([name, label]) => {
    const found = chosen.report && !chosen.options.columns.has(name) && (chosen.report.columns[name] ?? "Not found");
    return entryPicker(
      chosen,
      "columns",
      [name, label],
      [[AUTOMATIC, found || "Automatic"], ...columns, [NONE, "None"]],
    );
  });
}

function typePickers(chosen) {
  return [...chosen.types].map(([name, type]) => {
    const found = chosen.options.types.has(name) ? "Automatic" : (type ?? "Choose…") || "Left out";
    return entryPicker(chosen, "types", [name, name], [[AUTOMATIC, found], ...eventTypes(), [NONE, "Leave out"]]);
  });
}
