// The Keys view: make, list and revoke.

import { get, path, post, remove } from "./api.js";
import { confirmAction, openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { actionButton, field, form, select } from "./forms.js";
import { badge, card, loader, placeholder, table, toast } from "./widgets.js";

const ROLES = {
  server: "Feedback, lists and tokens for any user, and the catalogue. Keep it on your server.",
  public: "Similar items, the visible catalogue and lists for visitors. Safe in a page's source.",
  admin: "Everything, including this dashboard.",
};

export function keysView() {
  const list = h("div");
  const reload = loader(
    list,
    () => get("admin/keys"),
    ({ items }) => fill(list, keyTable(items, reload)),
  );
  reload();
  return h("div.columns", card("Keys in use", list), card("New key", keyForm(reload)));
}

function keyTable(keys, reload) {
  if (!keys.length) return placeholder("No keys yet. The admin key that the server starts with is not listed here.");
  const revoke = (key) =>
    confirmAction(
      `Revoke ${key.name}?`,
      h("p", "The key and every token that it made stop working."),
      "Revoke",
      async () => {
        await remove(path`admin/keys/${key.id}`);
        await reload();
        toast(`Revoked ${key.name}.`);
      },
    );
  const row = (key) => [
    [h("strong", key.name), h("p.hint", moment(key.created_at))],
    badge(key.role, key.role === "admin" ? "warn" : "info"),
    actionButton("button.small.bad", "Revoke", () => revoke(key), key.id),
  ];
  return table(["Name", "Role", ""], keys.map(row));
}

function keyForm(reload) {
  const name = h("input", { name: "name", required: true, maxlength: 256, placeholder: "What it is for" });
  const meaning = h("p.hint", ROLES.server);
  const role = select(
    { name: "role", onchange: () => fill(meaning, ROLES[role.value]) },
    { server: "Server", public: "Public", admin: "Admin" },
  );
  return form(
    [field("Name", name), field("Role", role), meaning],
    h("button.primary", "Create key"),
    async (values) => {
      showSecret(await post("admin/keys", values));
      name.value = "";
      await reload();
    },
  );
}

function showSecret({ name, key }) {
  const secret = h("input", { readonly: true, autofocus: true, value: key, onfocus: () => secret.select() });
  const copy = actionButton("button.primary", "Copy", async () => {
    await navigator.clipboard.writeText(key);
    fill(copy, "Copied");
  });
  const dialog = openDialog(
    `Key for ${name}`,
    h("p", "Copy it now. Only its hash is stored, so it cannot be shown again."),
    field("Secret", secret),
    // Browsers offer the clipboard only over HTTPS and on localhost.
    navigator.clipboard && h("div.row", copy),
  );
  // A stray click outside would lose the secret for good.
  dialog.setAttribute("closedby", "closerequest");
}
