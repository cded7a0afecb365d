// A placement's variants: each has a name, a share of the users, and rules that replace the shared ones.

import { fill, h } from "../dom.js";
import { actionButton, field, nameInput, select } from "../forms.js";
import { hint } from "../widgets.js";
import { rulesEditor } from "./rules.js";

const MOST = 10;
const GOALS = { clicks: "Clicks", purchases: "Purchases", revenue: "Revenue" };

/** `onChange` gets the variant that was edited. `onEnded` is called once the shared rules have taken a variant's. */
export function variantsEditor(draft, fields, onChange, onEnded) {
  const container = h("div.stack");
  const editors = new Map();

  function setVariants(variants) {
    draft.variants = variants;
    draw();
    onChange(variants.at(-1));
  }

  function add() {
    const free = [..."ABCDEFGHIJKL"].filter((name) => !draft.variants.some((variant) => variant.name === name));
    const added = free.slice(0, draft.variants.length ? 1 : 2).map((name) => ({ name, weight: 1, options: {} }));
    setVariants([...draft.variants, ...added]);
  }

  function keepOnly(variant) {
    Object.assign(draft, { options: { ...draft.options, ...variant.options }, variants: [] });
    onEnded();
  }

  function variantBox(variant, place) {
    const edits = (part, read) => ({
      value: variant[part],
      oninput({ target }) {
        variant[part] = read(target.value);
        onChange(variant);
      },
    });
    editors.set(
      variant,
      rulesEditor(variant.options, fields, () => onChange(variant)),
    );
    const discard = () => setVariants(draft.variants.filter((other) => other !== variant));
    return h(
      "fieldset.stack",
      h("legend", place ? `Variant ${place + 1}` : "Variant 1, the baseline"),
      h(
        "div.grid",
        field("Name", nameInput({ maxlength: 64, ...edits("name", (text) => text.trim()) })),
        field("Weight", h("input", { type: "number", min: 0, step: "any", ...edits("weight", Number) })),
      ),
      editors.get(variant),
      h(
        "div.row",
        actionButton("button.small", "Keep only this", () => keepOnly(variant), `keep ${place}`),
        actionButton("button.small.bad", "Remove variant", discard, `remove ${place}`),
      ),
    );
  }

  function draw() {
    const { variants, goal } = draft;
    const oninput = ({ target }) => {
      draft.goal = target.value;
      onChange();
    };
    editors.clear();
    fill(
      container,
      hint("Users are split between the variants by weight. A variant's own rules replace those above."),
      variants.length > 0 && field("Goal", select({ oninput }, GOALS, goal)),
      variants.map(variantBox),
      variants.length < MOST &&
        h("div.row", actionButton("button", variants.length ? "Add a variant" : "Start an experiment", add, "add")),
    );
  }

  /** Whether the variant has the rule that was refused. */
  function showRefusal(refusal, variant) {
    return [...editors]
      .map(([each, rules]) => rules.showRefusal(each === variant ? refusal : undefined))
      .includes(true);
  }

  draw();
  return Object.assign(container, { showRefusal });
}
