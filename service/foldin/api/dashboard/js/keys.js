// The Keys view: make, list and revoke.

import { get, path, post, remove } from "./api.js";
import { confirmRemoval, openDialog } from "./dialogs.js";
import { fill, h } from "./dom.js";
import { moment } from "./format.js";
import { actionButton, field, form, nameInput, select } from "./forms.js";
import { loader } from "./loading.js";
import { badge, card, header, hint, notice, placeholder, table, toast } from "./widgets.js";

const ROLES = {
  server: "Feedback, lists and tokens for any user, and the catalogue. Keep it on your server.",
  public: "Similar items, the visible catalogue and lists for visitors. Safe in a page's source.",
  admin: "Everything, including this dashboard.",
};

export function keysView() {
  const list = loader(
    () => get("admin/keys"),
    (keys) => keyTable(keys, list.reload),
  );
  return [
    header("Keys", { lead: "Give each application the least access that it needs." }),
    h("div.columns", card("Keys in use", list), card("New key", keyForm(list.reload))),
  ];
}

function keyTable({ items, current }, reload) {
  if (!items.length) return placeholder("No keys yet. The admin key that the server starts with is not listed here.");
  function revoke({ id, name }) {
    const content = [
      h("p", "The key ", h("code", id), " and every token that it made stop working."),
      id === current &&
        notice("warn", "You are signed in with this key, and will need another admin key to get back in."),
    ];
    confirmRemoval(`Revoke ${name}?`, content, "Revoke", async () => {
      await remove(path`admin/keys/${id}`);
      await reload();
      toast(`Revoked ${name}.`);
    });
  }
  const row = (key) => [
    [h("strong", key.name), hint(h("code", key.id), " · ", moment(key.created_at))],
    h("div.row", badge(key.role, key.role === "admin" ? "warn" : "info"), key.id === current && badge("signed in")),
    actionButton("button.small.bad", "Revoke", () => revoke(key), key.id),
  ];
  return table(["Name", "Role", ""], items.map(row));
}

function keyForm(reload) {
  const name = nameInput({ name: "name", placeholder: "What it is for" });
  const meaning = hint(ROLES.server);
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
