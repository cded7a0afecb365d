// Fields, and buttons and forms that wait for the service.

import { fill, h } from "./dom.js";
import { notice, toast } from "./widgets.js";

const TYPING_PAUSE = 200;

export const field = (label, control) => h("label.field", label, control);
export const checkbox = (label, control) => h("label.check", Object.assign(control, { type: "checkbox" }), label);

/** For a name or an id, which must be more than spaces. */
export function nameInput(attributes) {
  return h("input", { required: true, maxlength: 256, pattern: ".*\\S.*", title: "More than spaces", ...attributes });
}

/** `choices` is an object or a Map, of values and their labels. */
export function select(attributes, choices, chosen) {
  const entries = choices instanceof Map ? [...choices] : Object.entries(choices);
  const option = ([value, label]) => h("option", { value, selected: String(value) === String(chosen) }, label);
  return h("select", attributes, entries.map(option));
}

/** Fields that start folded away. */
export function foldedOptions(...fields) {
  const details = h("details", h("summary", "Options"), h("div.stack", fields));
  // The browser cannot point at a folded field that is invalid, so the form would be refused without a word.
  details.addEventListener("invalid", () => (details.open = true), { capture: true });
  return details;
}

/** A function that calls `action` once its calls pause, as when typing does. */
export function afterPause(action) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, TYPING_PAUSE);
  };
}

export function searchBox(attributes, onPause) {
  return h("input", {
    type: "search",
    maxlength: 200,
    autocomplete: "off",
    oninput: afterPause(onPause),
    ...attributes,
  });
}

/**
 * Controls for a list that is edited in place: `row(entry)` for each, with buttons to remove one and to add one.
 * `add` gets a function to call with the new entry.
 */
export function rows(entries, row, { noun, add, onChange }) {
  const container = h("div.stack");
  const button = (selector, label, onclick, text = label) =>
    h(selector, { type: "button", "aria-label": label, "data-key": label, onclick }, text);
  const draw = () =>
    fill(
      container,
      entries.map(line),
      h(
        "div.row",
        button("button.small", `Add a ${noun}`, () => add(append)),
      ),
    );

  function line(entry, place) {
    const discard = button("button.small.quiet", `Remove ${noun} ${place + 1}`, () => splice(place, 1), "✕");
    return h("div.line", row(entry), discard);
  }

  function splice(...change) {
    entries.splice(...change);
    draw();
    onChange?.();
  }

  function append(entry) {
    splice(entries.length, 0, entry);
    container.children[entries.length - 1].querySelector("input, select")?.focus();
  }

  draw();
  return container;
}

/** A button whose failure shows as a toast. `key` keeps the focus on it when it is redrawn. */
export function actionButton(selector, label, action, key = label) {
  const onclick = () => whileBusy(button, action).catch((error) => toast(error.message, "bad"));
  const button = h(selector, { type: "button", "data-key": key, onclick }, label);
  return button;
}

/** A form that hands its non-empty fields, trimmed, to `submit`, and shows a failure above its button. */
export function form(fields, button, submit) {
  const failure = h("div");
  function showFailure({ message }) {
    // The user may have closed the dialog or left the view while waiting.
    if (failure.isConnected) fill(failure, notice("bad", message));
    else toast(message, "bad");
  }
  async function onsubmit(event) {
    event.preventDefault();
    fill(failure);
    const trimmed = [...new FormData(event.target)].map(([name, value]) => [name, value.trim()]);
    const values = Object.fromEntries(trimmed.filter(([, value]) => value));
    await whileBusy(button, () => submit(values)).catch(showFailure);
  }
  return h("form.stack", { onsubmit }, fields, failure, h("div.row", button));
}

/** Marks the button as busy, since disabling it would drop the keyboard's focus. */
async function whileBusy(button, action) {
  if (button.ariaBusy) return;
  button.ariaBusy = "true";
  try {
    await action();
  } finally {
    button.ariaBusy = null;
  }
}
