// Who is shown, with the ways to pick someone else and to store the draft.

import { confirmAction } from "../dialogs.js";
import { fill, h } from "../dom.js";
import { counted } from "../format.js";
import { actionButton, field, nameInput } from "../forms.js";
import { pickUser } from "../pickers.js";
import { badge, hint, toast } from "../widgets.js";

export function personBar(explorer, showUser, options) {
  const [bar, { person }] = [h("div.row.spread"), explorer];

  function discard() {
    person.discard();
    explorer.changed("draft");
  }

  function draw() {
    const { userId, draft } = person;
    const name = h("h2", userId ? `User ${userId}` : "A new user");
    const who = h(
      "div.who",
      h("div.row", name, draft.length > 0 && badge(`${draft.length} unsaved`, "warn")),
      hint("What you click here is a trial, which this tab keeps. Nothing is stored unless you save it."),
    );
    const actions = h(
      "div.row",
      draft.length > 0 && [
        actionButton("button.quiet", "Discard", discard),
        actionButton("button.primary", "Save…", () => save(explorer)),
      ],
      actionButton("button", "Pick a user", () => pickUser(showUser)),
      userId && actionButton("button", "New user", () => showUser()),
    );
    fill(bar, who, actions);
  }

  explorer.on(["draft", "stored"], draw);
  draw();
  return h("section.card.stack", { "aria-label": "User" }, bar, options);
}

function save(explorer) {
  const { person } = explorer;
  const feedback = `your feedback on ${counted(person.draft.length, "item")}`;
  const content = person.userId
    ? h(
        "p",
        `This changes the real history of user ${person.userId}: ${feedback} is added, and replaces their own ratings of those.`,
      )
    : [
        h("p", `This stores ${feedback} as a real user, whom later models learn from.`),
        field("User id", nameInput({ name: "userId", autofocus: true })),
      ];
  confirmAction("Save this feedback?", content, "Save", async ({ userId = person.userId }) => {
    try {
      await person.save(userId);
    } finally {
      explorer.set({ user: person.userId });
      explorer.changed("stored");
    }
    toast(`Saved for user ${userId}.`);
  });
}
