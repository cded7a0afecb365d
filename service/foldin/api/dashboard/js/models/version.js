// One model version: its quality against the baselines, its loss curve and its settings.

import { lineChart } from "../charts.js";
import { h } from "../dom.js";
import { count, counted, duration, moment, rounded, size } from "../format.js";
import { actionButton } from "../forms.js";
import { badge, facts, hint, notice, placeholder } from "../widgets.js";
import { areComparable, quality } from "./quality.js";

/** Its figures stand open only if they can be compared with those of the `reference` version. */
export function versionCard(model, reference, activate) {
  const [name, verb] = [`Version ${model.version}`, model.active ? "Pin" : "Activate"];
  const badges = [
    badge(model.settings.algorithm),
    model.active && badge("in use", "good"),
    model.pinned && badge("pinned", "warn"),
  ];
  const figures = h("div.grid.version", quality(model.holdout), details(model), lossCurve(model.loss_curve));
  const isLike = areComparable(model.holdout, reference.holdout);
  const caution = `It was tested on other feedback than version ${reference.version}, so their figures cannot be compared.`;
  return h(
    model.active ? "section.card.stack.chosen" : "section.card.stack",
    { "aria-label": name },
    h(
      "div.row.spread",
      h("div.row", h("h2", name), badges, h("span.hint", moment(model.created_at))),
      !model.pinned && actionButton("button.small", verb, () => activate(model, verb), name),
    ),
    model.rejection && notice("warn", model.rejection),
    model === reference || isLike ? figures : [hint(caution), h("details", h("summary", "Its figures"), figures)],
  );
}

function lossCurve(losses) {
  if (!losses.length) return placeholder("No loss curve: there were no ratings to fit.");
  if (losses.length === 1) return placeholder(`The loss was ${rounded(losses[0])} after the only epoch.`);
  const label = `Training loss, from ${rounded(losses[0])} to ${rounded(losses.at(-1))}`;
  const range = [Math.min(...losses), Math.max(...losses)];
  return h(
    "div.stack",
    h("h3", "Training loss"),
    lineChart(label, [...losses.entries()], ["epoch 1", losses.length], range),
  );
}

function details({ settings, sizes, training_seconds, bytes, tuned }) {
  return facts({
    Data: `${counted(sizes.users, "user")}, ${counted(sizes.items, "item")}`,
    Pairs: count(sizes.pairs),
    Factors: `${settings.factors}, ${settings.biases ? "with" : "without"} biases`,
    "Learning rate": settings.learning_rate,
    Regularization: settings.regularization,
    Training: duration(training_seconds) + (tuned ? ", with a new scorer" : ""),
    Size: size(bytes),
  });
}
