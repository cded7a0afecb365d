// The dialog that edits an item. It sends only what was changed, so it undoes no feed that ran meanwhile.

import { post } from "../api.js";
import { confirmAction } from "../dialogs.js";
import { h } from "../dom.js";
import { asText } from "../format.js";
import { field, nameInput, rows } from "../forms.js";
import { titleOf } from "../items.js";
import { hint, toast } from "../widgets.js";

export function editItem(item, onSaved) {
  const fields = Object.entries(item.metadata).map(([name, value]) => ({ name, text: asText(value) }));
  const texts = {
    title: h("input", { maxlength: 2000, value: item.title }),
    description: h("textarea", { rows: 3 }, item.description),
    categories: h("textarea", { rows: 3 }, item.categories.join("\n")),
  };
  const before = Object.fromEntries(Object.entries(texts).map(([name, control]) => [name, control.value]));
  const content = [
    field("Title", texts.title),
    field("Description", texts.description),
    field("Categories, one a line", texts.categories),
    h("h3", "Fields"),
    rows(fields, fieldRow, { noun: "field", add: (append) => append({ name: "", text: "" }) }),
    hint("Numbers, true and false keep their type. Anything else is text."),
  ];

  confirmAction(`Edit ${titleOf(item)}`, content, "Save", async () => {
    const changed = Object.entries(texts).filter(([name, control]) => control.value !== before[name]);
    const update = Object.fromEntries(changed.map(([name, control]) => [name, control.value.trim() || null]));
    update.categories &&= update.categories.split(/\s*\n\s*/);
    await post("items", { item_id: item.item_id, ...update, metadata: changedFields(item.metadata, fields) });
    await onSaved();
    toast("Saved.");
  });
}

function fieldRow(entry) {
  const edits = (part) => ({ value: entry[part], oninput: ({ target }) => (entry[part] = target.value) });
  return [
    nameInput({ "aria-label": "Field", placeholder: "Field", ...edits("name") }),
    h("input", { "aria-label": `Value of ${entry.name || "the field"}`, placeholder: "Value", ...edits("text") }),
  ];
}

/** Null removes a field. */
function changedFields(metadata, fields) {
  const stored = new Map(Object.entries(metadata));
  const edited = new Map(fields.map(({ name, text }) => [stored.has(name) ? name : name.trim(), text]));
  if (edited.size < fields.length) throw new Error("Two fields have the same name.");
  const changed = [...edited].filter(([name, text]) => !stored.has(name) || text !== asText(stored.get(name)));
  return Object.fromEntries([
    ...[...stored.keys()].filter((name) => !edited.has(name)).map((name) => [name, null]),
    ...changed.map(([name, text]) => [name, typeof stored.get(name) === "string" ? text : typed(text)]),
  ]);
}

function typed(text) {
  try {
    // A longer run of digits is a code, which a number would round.
    return /^\d{16,}$/.test(text) ? text : JSON.parse(text);
  } catch {
    return text;
  }
}
