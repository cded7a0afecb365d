// One placement's rules and variants, beside a preview. The tab keeps the draft until it is saved or discarded.

import { go, href } from "../address.js";
import { get, path, put, remove } from "../api.js";
import { confirmAction, confirmRemoval } from "../dialogs.js";
import { drawOnChange, h } from "../dom.js";
import { loadFields } from "../filters.js";
import { actionButton, field } from "../forms.js";
import { loader, once } from "../loading.js";
import { keep, kept } from "../session.js";
import { badge, card, header, hint, link, toast } from "../widgets.js";
import { previewPanel } from "./preview.js";
import { rulesEditor } from "./rules.js";
import { variantsEditor } from "./variants.js";

const NEW = { description: "", options: { strategy: "best", n: 10, filter: "" }, variants: [], goal: "clicks" };

const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

async function loadStored(name) {
  const stored = (await get("admin/placements")).items.find((placement) => placement.name === name);
  return stored && Object.fromEntries(Object.keys(NEW).map((part) => [part, stored[part]]));
}

export function placementPage(name) {
  const actions = h("div.row");
  const body = loader(
    () => loadStored(name),
    (stored) => editor(name, stored, actions, body.reload),
  );
  const top = header(name, { back: link(href("placements"), "Placements"), actions });
  top.classList.add("sticky");
  return [top, body];
}

function editor(name, stored, actions, reload) {
  const draftName = `placement.${name}`;
  // `base` is what was stored when the draft began.
  const { draft, base } = kept(draftName) ?? { draft: structuredClone(stored ?? NEW), base: stored };
  const fields = once(loadFields);
  const shared = rulesEditor(draft.options, fields, () => changed());
  const variants = variantsEditor(draft, fields, changed, () => {
    changed();
    reload();
  });
  const preview = previewPanel(draft, (refusal, variant) => {
    // A variant's own rule replaces the shared one, so it has the first claim on the refusal.
    const isPlaced = variants.showRefusal(refusal, variant);
    return shared.showRefusal(isPlaced ? undefined : refusal) || isPlaced;
  });

  const showActions = drawOnChange(actions, (isChanged) => [
    isChanged && [badge("unsaved", "warn"), actionButton("button.quiet", "Discard", discard)],
    stored && [
      h("a.button", { href: href("results", { placement: name }) }, "Results"),
      actionButton("button.bad", "Delete", askToDelete),
    ],
    actionButton("button.primary", "Save", askToSave),
  ]);

  function changed(variant) {
    keep(draftName, !isSame(draft, stored) && { draft, base });
    showActions(!isSame(draft, stored));
    preview.update(variant);
  }

  function discard() {
    keep(draftName);
    return stored ? reload() : go("placements");
  }

  async function save() {
    const sent = structuredClone(draft);
    await put(path`admin/placements/${name}`, sent);
    // What was typed meanwhile stays a draft.
    keep(draftName, !isSame(draft, sent) && { draft, base: await loadStored(name) });
    await reload();
    toast(`Saved. Lists for ${name} follow these rules now.`);
  }

  async function askToSave() {
    const now = await loadStored(name);
    const endsExperiment = now?.variants.length > 1 && !isSame(draft.variants, now.variants);
    const effects = [
      !isSame(now, base) && h("p", "It was changed elsewhere since you began. Saving undoes that change."),
      endsExperiment &&
        h("p", "The variants have changed, so the running experiment ends. Any new one counts from zero."),
    ];
    return effects.some(Boolean) ? confirmAction(`Save ${name}?`, effects, "Save", save) : save();
  }

  function askToDelete() {
    const effect = "Its results are deleted too, and requests that name it will fail.";
    confirmRemoval(`Delete ${name}?`, h("p", effect), "Delete", async () => {
      await remove(path`admin/placements/${name}`);
      keep(draftName);
      go("placements");
      toast(`Deleted ${name}.`);
    });
  }

  function oninput({ target }) {
    draft.description = target.value;
    changed();
  }

  showActions(!isSame(draft, stored));
  const description = h("input", {
    maxlength: 500,
    placeholder: "Where it is shown",
    value: draft.description,
    oninput,
  });
  const usage = hint("Ask for it with ", h("code", `?placement=${encodeURIComponent(name)}`), " on any list route.");
  const parts = [card("Rules", usage, field("Description", description), shared), card("Experiment", variants)];
  return h("div.columns", h("div.stack.wide", parts), preview);
}
