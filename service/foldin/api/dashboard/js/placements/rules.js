// The rules of a placement or a variant: a control for each list option that it sets, and a way to add another.

import { get, path } from "../api.js";
import { fill, h } from "../dom.js";
import { fieldNames, optionRefusal } from "../filters.js";
import { asText } from "../format.js";
import { checkbox, rows, select } from "../forms.js";
import { strategyChoices, titleOf } from "../items.js";
import { loader } from "../loading.js";
import { stats } from "../monitor.js";
import { categoryPicker, pickItem } from "../pickers.js";
import { hint } from "../widgets.js";

/** By option: its label, its first value, its control and what it does. A control gets `{ label, value, set, fields }`. */
const RULES = {
  strategy: ["Strategy", "best", (rule) => choice(rule, strategyChoices(rule.value))],
  n: ["Length", 10, (rule) => number(rule, { min: 1, max: 1000 })],
  filter: [
    "Filter",
    "",
    filter,
    "Only items that match, like price < 5 AND stock > 0. $item.brand is the brand of the page's item.",
  ],
  category: ["Only these categories", [], categories],
  exclude_category: ["Not these categories", [], categories],
  boost: ["Boost", [], boosts, "Multiplies the scores of the items that match. Under 1 buries them."],
  pin: ["Pin", [], pins, "Puts an item in a fixed place, if the filter lets it through."],
  limit_per: ["Limit for each value", {}, limits, "At most so many items of one brand, say."],
  diversity: ["Diversity", 0.3, share, "Moves an item down if it is much like one above."],
  rotation: ["Rotation", 0.3, share, "Items that a user was shown and did not take sink for a while."],
  include_seen: [
    "Let seen items back in",
    ["view"],
    seenKinds,
    "By default, any feedback keeps an item out of its user's lists.",
  ],
  only_seen: ["Only seen items", true, toggle, "With purchases let back in, this makes a row to buy again."],
  model_version: ["Model version", null, modelVersion],
};

/** It edits `options` in place. Its `showRefusal` puts a message under the rule that it names, and tells if it could. */
export function rulesEditor(options, fields, onChange) {
  const container = h("div.stack");
  const refusals = new Map();

  function change(name, value) {
    if (value === undefined) delete options[name];
    else options[name] = value;
    onChange();
  }

  function rule([name, value]) {
    // One that only the API sets is shown as it is.
    const [label, , control, help] = RULES[name] ?? [name, null, () => h("code", asText(value))];
    const onclick = () => {
      change(name);
      draw();
    };
    refusals.set(name, h("div"));
    return h(
      "div.rule.stack",
      { role: "group", "aria-label": `${label} rule` },
      h(
        "div.row.spread",
        h("h3", label),
        h("button.small.quiet", { "aria-label": `Remove the rule ${label}`, "data-key": name, onclick }, "✕"),
      ),
      control({ label, value, set: (value) => change(name, value), fields }),
      refusals.get(name),
      help && hint(help),
    );
  }

  function draw() {
    const unused = Object.entries(RULES).filter(([name]) => !(name in options));
    const onchange = ({ target }) => {
      change(target.value, structuredClone(RULES[target.value][1]));
      draw();
    };
    const choices = new Map([["", "Add a rule…"], ...unused.map(([name, [label]]) => [name, label])]);
    refusals.clear();
    fill(
      container,
      Object.entries(options).map(rule),
      select({ "aria-label": "Add a rule", "data-key": "add", onchange }, choices),
    );
  }

  function showRefusal(refusal) {
    const named = refusal?.match(/^(?:options\.)?(\w+)/)[1];
    for (const [name, place] of refusals) fill(place, name === named && optionRefusal(refusal));
    return refusals.has(named);
  }

  draw();
  return Object.assign(container, { showRefusal });
}

const edits = ({ label, value, set }, read) => ({
  "aria-label": label,
  value,
  oninput: ({ target }) => set(read(target.value)),
});
const number = (rule, limits) => h("input", { type: "number", ...limits, ...edits(rule, Number) });
const choice = (rule, choices, read = String) => select({ ...edits(rule, read), value: null }, choices, rule.value);

function toggle({ label, value, set }) {
  return checkbox(label, h("input", { checked: value, onchange: ({ target }) => set(target.checked) }));
}

function share(rule) {
  const shown = h("output", rule.value);
  const set = (value) => rule.set((shown.value = value));
  return h(
    "div.line",
    h("input", { type: "range", min: 0, max: 1, step: 0.05, ...edits({ ...rule, set }, Number) }),
    shown,
  );
}

function filter(rule) {
  const input = h("input.code", { maxlength: 4096, spellcheck: "false", autocomplete: "off", ...edits(rule, String) });
  return h("div.stack.tight", input, fieldNames(input, rule.fields));
}

function seenKinds({ value, set }) {
  const chosen = new Set(value);
  const box = (kind) => {
    const flip = (isOn) => {
      chosen[isOn ? "add" : "delete"](kind);
      set([...chosen]);
    };
    return toggle({ label: kind, value: chosen.has(kind), set: flip });
  };
  return h("div.row.checks", [...new Set(["all", "rating", ...Object.keys(stats.event_weights), ...value])].map(box));
}

function modelVersion(rule) {
  const named = ({ items }) => items.map(({ version }) => [version, `Version ${version}`]);
  const draw = (models) =>
    choice(rule, new Map([["", "The one in use"], ...named(models)]), (text) => Number(text) || null);
  return loader(() => get("admin/models"), draw);
}

/** Rows of objects. `row` gets a function that makes a rule of one part of its entry; `value` makes the option of all. */
function entries(rule, list, { row, value, ...rest }) {
  const onChange = () => rule.set(value(structuredClone(list)));
  const part = (entry) => (name, label) => ({
    ...rule,
    label,
    value: entry[name],
    set(value) {
      entry[name] = value;
      onChange();
    },
  });
  return rows(list, (entry) => row(part(entry), entry), { ...rest, onChange });
}

function categories(rule) {
  const picker = ({ label, value, set }) => categoryPicker(label, value, set, "Choose…");
  return entries(
    rule,
    rule.value.map((name) => ({ name })),
    {
      noun: "category",
      add: (append) => append({ name: "" }),
      row: (part) => picker(part("name", "Category")),
      value: (list) => list.map(({ name }) => name).filter(Boolean),
    },
  );
}

function boosts(rule) {
  return entries(rule, structuredClone(rule.value), {
    noun: "boost",
    add: (append) => append({ filter: "", factor: 2 }),
    row: (part) => [
      filter(part("filter", "Items to boost")),
      "times",
      number(part("factor", "Factor"), { min: 0, step: "any" }),
    ],
    value: (list) => list.filter((boost) => boost.filter.trim()),
  });
}

function pinnedItem(itemId) {
  const draw = (item) => h("p", titleOf(item), item.hidden && " (hidden, so it is left out)");
  return loader(() => get(path`items/${itemId}`).catch(() => ({ item_id: itemId })), draw);
}

function pins(rule) {
  const list = structuredClone(rule.value);
  return entries(rule, list, {
    noun: "pin",
    add: (append) => pickItem(({ item_id }) => append({ item_id, position: list.length + 1 })),
    row: (part, pin) => [pinnedItem(pin.item_id), "at", number(part("position", "Position"), { min: 1 })],
    value: (all) => all,
  });
}

function limits(rule) {
  const picker = (field) =>
    loader(rule.fields, (fields) =>
      choice(field, new Map([field.value, ...fields.map(({ name }) => name)].map((name) => [name, name]))),
    );
  return entries(
    rule,
    Object.entries(rule.value).map(([field, most]) => ({ field, most })),
    {
      noun: "limit",
      add: (append) => append({ field: "category", most: 2 }),
      row: (part) => [picker(part("field", "Field")), "at most", number(part("most", "At most"), { min: 1 })],
      value: (list) => Object.fromEntries(list.map(({ field, most }) => [field, most])),
    },
  );
}
