// A field for a filter, which offers the names of the items' fields, and a way to show where a filter is wrong.

import { get } from "./api.js";
import { drawOnChange, h } from "./dom.js";
import { loader } from "./loading.js";
import { notice } from "./widgets.js";

const OFFERED = 10;
const PLAIN_NAME = /^(?!(and|or|not|to|in|exists)$)[\p{L}\p{N}_.+:-]+$/iu;

export async function loadFields() {
  const { items } = await get("admin/fields");
  const own = ["category", "item_id"].map((name) => ({ name, type: "text" }));
  return [...items.sort((a, b) => b.count - a.count), ...own];
}

/** Buttons that write a field's name at the cursor of `input`. They narrow to the word that is being typed. */
export function fieldNames(input, load) {
  const wordAtCursor = () => input.value.slice(0, input.selectionStart).match(/[\p{L}\p{N}_.-]*$/u)[0];
  const begins = (name, word) => name.toLowerCase().startsWith(word.toLowerCase());

  function write(name) {
    const typed = begins(name, wordAtCursor()) ? wordAtCursor().length : 0;
    const text = PLAIN_NAME.test(name) ? name : `"${name.replace(/["\\]/g, "\\$&")}"`;
    input.setRangeText(`${text} `, input.selectionStart - typed, input.selectionEnd, "end");
    input.focus();
    input.dispatchEvent(new Event("input"));
  }

  const button = ({ name, type }) =>
    h("button.chip", { type: "button", title: type, onclick: () => write(name) }, name);
  return loader(load, (fields) => {
    const row = h("div.row.chips", { role: "group", "aria-label": "Field names" });
    const draw = drawOnChange(row, (offered) => offered.map(button));
    const offer = () => {
      const matching = fields.filter(({ name }) => begins(name, wordAtCursor()));
      draw((matching.length ? matching : fields).slice(0, OFFERED));
    };
    input.addEventListener("input", offer);
    offer();
    return row;
  });
}

/** Why the service refused an option. For a filter, it marks the place. */
export function optionRefusal(message) {
  const text = message.replace(/^\S+: /, "");
  const [, cause = text, before, after] = text.match(/^(.*?) at character \d+ \((.*)<here>(.*)\)\.$/s) ?? [];
  const [, word, rest] = after?.match(/^(\S*)(.*)$/s) ?? [];
  const place = before !== undefined && h("pre", before, h("mark", word || "\u00a0"), rest);
  return notice("bad", h("p.sentence", cause), place);
}

/** For `catch`: bad input is an answer too, which a view shows beside the field. */
export function asRefusal(error) {
  if (![409, 422].includes(error.status)) throw error;
  return { items: [], refusal: error.message };
}
