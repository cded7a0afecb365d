// Modal dialogs. The browser traps the focus, closes them on Escape and gives the focus back.

import { h } from "./dom.js";
import { form } from "./forms.js";

export function openDialog(title, ...content) {
  const close = h("button.small.quiet", { onclick: () => dialog.close() }, "Close");
  const dialog = h(
    "dialog.card",
    { "aria-label": title, closedby: "any", onclose: () => dialog.remove() },
    h("div.stack", h("header", h("h2", title), close), content),
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Ask before running `action`, which gets the fields of `content`. The dialog stays open if it fails. */
export function confirmAction(title, content, label, action) {
  const submit = async (values) => {
    await action(values);
    dialog.close();
  };
  const dialog = openDialog(title, form(content, h("button.primary", label), submit));
}
