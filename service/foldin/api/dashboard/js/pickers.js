// Choosing a user, an item or a category among all that there are.

import { get } from "./api.js";
import { openDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { count, feedbackCounts } from "./format.js";
import { searchBox, select } from "./forms.js";
import { titleOf } from "./items.js";
import { loader } from "./loading.js";
import { placeholder } from "./widgets.js";

const LISTED = 12;

export function pickUser(onPick) {
  const describe = (user) => [user.user_id, feedbackCounts(user)];
  pick("Pick a user", "Start of a user id", "admin/users", describe, (user) => onPick(user.user_id));
}

export function pickItem(onPick) {
  pick("Pick an item", "Title or id", "items", (item) => [titleOf(item), item.title && item.item_id], onPick);
}

/** `any` labels the choice of none. */
export function categoryPicker(label, value, onChange, any) {
  return loader(allCategories, (categories) => {
    const named = categories.map(({ name, count: items }) => [name, `${name} (${count(items)})`]);
    const choices = new Map([["", any], ...(value ? [[value, value]] : []), ...named]);
    return select({ "aria-label": label, oninput: ({ target }) => onChange((value = target.value)) }, choices, value);
  });
}

async function allCategories() {
  const found = [];
  for (;;) {
    const { items, total } = await get("categories", { offset: found.length });
    if (found.push(...items) >= total || !items.length) return found.sort((a, b) => a.name.localeCompare(b.name));
  }
}

function pick(title, label, route, describe, onPick) {
  function option(found) {
    const [name, detail] = describe(found);
    const onclick = () => {
      dialog.addEventListener("close", () => onPick(found));
      dialog.close();
    };
    return h("button", { onclick }, h("span", name), h("span.hint", detail));
  }
  const list = loader(
    () => get(route, { q: words.value, n: LISTED }),
    ({ items }) => (items.length ? h("div.choices", items.map(option)) : placeholder("Nothing matches.")),
  );
  const words = searchBox({ "aria-label": label, placeholder: label, autofocus: true }, list.reload);
  const dialog = openDialog(title, words, list);
}
