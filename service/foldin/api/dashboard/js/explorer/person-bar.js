// Who is shown, with the ways to pick someone else and to store the draft.

import { get } from "../api.js";
import { confirmAction, openDialog } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted, feedbackCounts } from "../format.js";
import { actionButton, field, searchBox } from "../forms.js";
import { badge, loader, placeholder, toast } from "../widgets.js";

const LISTED_USERS = 12;

export function personBar(explorer, signal) {
  const bar = h("section.card.row.person", { "aria-label": "User" });
  explorer.watch(signal, () => {
    const { userId, draft } = explorer.person;
    const name = h("h2", userId ? `User ${userId}` : "A new user");
    const who = h(
      "div",
      h("div.row", name, draft.size > 0 && badge(`${draft.size} unsaved`, "warn")),
      h("p.hint", "What you click here is a trial. Nothing is stored unless you save it."),
    );
    const actions = h(
      "div.row",
      draft.size > 0 && [
        actionButton("button.quiet", "Discard", () => explorer.show(userId)),
        actionButton("button", "Save…", () => save(explorer)),
      ],
      actionButton("button", "Pick a user", () => pickUser(explorer)),
      actionButton("button", "New user", () => explorer.show()),
    );
    fill(bar, who, actions);
  });
  return bar;
}

function pickUser(explorer) {
  const list = h("div.users");
  const choose = (userId) => {
    dialog.close();
    explorer.show(userId);
  };
  const option = (user) =>
    h("button", { onclick: () => choose(user.user_id) }, h("span", user.user_id), h("span.hint", feedbackCounts(user)));
  const reload = loader(
    list,
    () => get("admin/users", { q: prefix.value, n: LISTED_USERS }),
    ({ items }) => fill(list, items.length ? items.map(option) : placeholder("No user has such an id.")),
  );
  const prefix = searchBox(
    { "aria-label": "Start of a user id", placeholder: "Start of a user id", autofocus: true },
    reload,
  );
  const dialog = openDialog("Pick a user", prefix, list);
  reload();
}

function save(explorer) {
  const { person } = explorer;
  const feedback = `your feedback on ${counted(person.draft.size, "item")}`;
  const content = person.userId
    ? h(
        "p",
        `This changes the real history of user ${person.userId}: ${feedback} is added, and replaces their own ratings of those.`,
      )
    : [
        h("p", `This stores ${feedback} as a real user, whom later models learn from.`),
        field("User id", h("input", { name: "userId", required: true, maxlength: 256, autofocus: true })),
      ];
  confirmAction("Save this feedback?", content, "Save", async ({ userId = person.userId }) => {
    await person.save(userId);
    explorer.changed();
    toast(`Saved for user ${userId}.`);
  });
}
