// Fields, and buttons and forms that wait for the service.

import { fill, h } from "./dom.js";
import { notice, toast } from "./widgets.js";

const TYPING_PAUSE = 150;

export const field = (label, control) => h("label.field", label, control);
export const checkbox = (label, control) => h("label.check", Object.assign(control, { type: "checkbox" }), label);

/** `choices` maps values to their labels. */
export function select(attributes, choices) {
  const options = Object.entries(choices).map(([value, label]) => h("option", { value }, label));
  return h("select", attributes, options);
}

/** Fields that start folded away. */
export function foldedOptions(...fields) {
  const details = h("details", h("summary", "Options"), h("div.stack", fields));
  // The browser cannot point at a folded field that is invalid, so the form would be refused without a word.
  details.addEventListener("invalid", () => (details.open = true), { capture: true });
  return details;
}

/** A field that calls `onPause` when the typing pauses. */
export function searchBox(attributes, onPause) {
  let timer;
  const oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(onPause, TYPING_PAUSE);
  };
  return h("input", { type: "search", maxlength: 200, autocomplete: "off", oninput, ...attributes });
}

/** A button whose failure shows as a toast. `key` keeps the focus on it when it is redrawn. */
export function actionButton(selector, label, action, key = label) {
  const onclick = () => whileBusy(button, action).catch((error) => toast(error.message, "bad"));
  const button = h(selector, { type: "button", "data-key": key, onclick }, label);
  return button;
}

/** A form that hands its non-empty fields to `submit`, and shows a failure above its button. */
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
    const values = Object.fromEntries([...new FormData(event.target)].filter(([, value]) => value !== ""));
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
