// Modal dialogs. The browser traps the focus, and closes them on Escape or a click outside.

import { h, rememberFocus } from "./dom.js";
import { form } from "./forms.js";

export function openDialog(title, ...content) {
  const restoreFocus = rememberOpener();
  const onclose = () => {
    dialog.remove();
    restoreFocus();
  };
  const close = h("button.small.quiet", { onclick: () => dialog.close() }, "Close");
  const dialog = h(
    "dialog.card",
    { "aria-label": title, closedby: "any", onclose },
    h("div.stack", h("header", h("h2", title), close), content),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves once the focus is back on the page. */
export function closeDialogs() {
  const close = (dialog) =>
    new Promise((resolve) => {
      dialog.addEventListener("close", resolve);
      dialog.close();
    });
  return Promise.all([...document.querySelectorAll("dialog[open]")].map(close));
}

/** Ask before running `action`, which gets the fields of `content`. The dialog stays open if it fails. */
export function confirmAction(title, content, label, action, selector = "button.primary") {
  const submit = async (values) => {
    await action(values);
    dialog.close();
  };
  const dialog = openDialog(title, form(content, h(selector, label), submit));
  // A stray click outside would lose what was typed.
  if (dialog.querySelector("input")) dialog.setAttribute("closedby", "closerequest");
}

/** The same, for what cannot be undone. */
export const confirmRemoval = (...parts) => confirmAction(...parts, "button.primary.bad");

/** The browser gives the focus back to the control that opened a dialog, but not if that was redrawn or removed. */
function rememberOpener() {
  const card = document.activeElement.closest(".card");
  const restoreInCard = card && rememberFocus(card);
  const isLost = () => document.activeElement === document.body;
  return () => {
    if (isLost()) restoreInCard?.();
    if (isLost()) document.querySelector("#view h1")?.focus({ preventScroll: true });
  };
}
