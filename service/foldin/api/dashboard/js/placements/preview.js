// The list that a placement's draft gives, for any user, page and variant.

import { parameters, remember } from "../address.js";
import { preview } from "../api.js";
import { fill, h } from "../dom.js";
import { asRefusal } from "../filters.js";
import { actionButton, afterPause, checkbox, field, select } from "../forms.js";
import { noModelYet, rankedList } from "../items.js";
import { loader } from "../loading.js";
import { pickItem, pickUser } from "../pickers.js";
import { card, hint, notice, placeholder } from "../widgets.js";

/** `showRefusal(message, variant)` tells whether the editor had a place for it. The panel's `update` follows an edit. */
export function previewPanel(draft, showRefusal) {
  const [audience, variantChoice] = [h("div.stack"), h("div")];
  let variant;

  async function load() {
    const { user, item, similar } = parameters();
    const options = { ...draft.options, ...variant?.options };
    if (options.strategy === "together" && !item) return { needsItem: true };
    const context = item && { [similar ? "similar_to" : "items"]: similar ? item : [item] };
    const answer = await preview({ user_id: user, options, ...context }).catch(asRefusal);
    const isStarved = !item && !answer.refusal && !answer.items.length && options.filter?.includes("$item.");
    return { ...answer, needsItem: isStarved };
  }

  const list = loader(load, (answer) => {
    const isPlaced = showRefusal(answer.refusal, variant);
    if (answer.needsItem) return placeholder("These rules need the page's item. Pick one to see the list.");
    if (answer.refusal) return isPlaced ? placeholder("Mend the rule to see its list.") : notice("bad", answer.refusal);
    return [answer.model_version === null && notice("warn", noModelYet()), rankedList(answer)];
  });
  const reloadSoon = afterPause(list.reload);

  function show(values) {
    remember(values);
    drawAudience();
    list.reload();
  }

  function drawAudience() {
    const { user, item, similar } = parameters();
    const chooser = (name, label, text, pick, onPick) =>
      h(
        "div.line",
        h("p", text),
        parameters()[name] && actionButton("button.small.quiet", "Clear", () => show({ [name]: "" }), `clear ${name}`),
        actionButton("button.small", label, () => pick(onPick)),
      );
    const onchange = ({ target }) => show({ similar: target.checked });
    fill(
      audience,
      chooser("user", "Pick a user", user ? ["For user ", h("strong", user)] : "For a new visitor", pickUser, (user) =>
        show({ user }),
      ),
      chooser(
        "item",
        "Pick an item",
        item ? ["On the page of ", h("strong", item)] : "On no item's page",
        pickItem,
        ({ item_id }) => show({ item: item_id }),
      ),
      item &&
        checkbox("As its similar items", h("input", { checked: Boolean(similar), "data-key": "similar", onchange })),
    );
  }

  /** Show the variant that was edited, if one was. */
  function follow(edited) {
    const { variants } = draft;
    variant = [edited, variant, variants[0]].find((each) => variants.includes(each));
    const onchange = ({ target }) => update(variants[target.value]);
    const names = new Map(variants.map(({ name }, place) => [place, name]));
    fill(
      variantChoice,
      variant && field("Variant", select({ "data-key": "variant", onchange }, names, variants.indexOf(variant))),
    );
  }

  function update(edited) {
    follow(edited);
    reloadSoon();
  }

  drawAudience();
  follow();
  const panel = card("Preview", audience, variantChoice, list, hint("A preview does not count in the results."));
  panel.classList.add("preview");
  return Object.assign(panel, { update });
}
