// One model version: its quality against the baselines, its loss curve and its settings.

import { comparison, lineChart } from "../charts.js";
import { h } from "../dom.js";
import { count, counted, duration, moment, percent, rounded, size } from "../format.js";
import { actionButton } from "../forms.js";
import { badge, facts, notice, placeholder } from "../widgets.js";

export function versionCard(model, activate) {
  const [name, verb] = [`Version ${model.version}`, model.active ? "Pin" : "Activate"];
  return h(
    model.active ? "section.card.stack.chosen" : "section.card.stack",
    { "aria-label": name },
    h(
      "div.row.spread",
      h("div.row", h("h2", name), versionBadges(model), h("span.hint", moment(model.created_at))),
      !model.pinned && actionButton("button.small", verb, () => activate(model, verb), name),
    ),
    model.rejection && notice("warn", model.rejection),
    h("div.grid.version", quality(model.holdout), lossCurve(model.loss_curve), details(model)),
  );
}

export function versionBadges({ settings, active, pinned }) {
  return [badge(settings.algorithm), active && badge("in use", "good"), pinned && badge("pinned", "warn")];
}

export function quality(holdout) {
  if (!holdout) return placeholder("There was too little feedback to measure its quality.");
  const { ndcg, popular_ndcg, next_ndcg = null, next_popular_ndcg, next_coverage, rmse, mean_rmse } = holdout;
  return h(
    "div.stack",
    ndcg !== null && measure("Lists, by NDCG@10", { Model: ndcg, Popularity: popular_ndcg }, ndcg / popular_ndcg - 1),
    next_ndcg !== null && [
      measure("The next item", { Model: next_ndcg, Popularity: next_popular_ndcg }, next_ndcg / next_popular_ndcg - 1),
      h("p.hint", `These lists show ${percent(next_coverage)} of the items.`),
    ],
    rmse !== null && measure("Rating error, by RMSE", { Model: rmse, "Mean rating": mean_rmse }, 1 - rmse / mean_rmse),
    h("p.hint", `On held-out feedback of ${counted(holdout.users, "user")} (${holdout.split} split).`),
  );
}

/** `gain` is the share by which the model beats the baseline. It is not finite if the baseline is 0. */
function measure(title, values, gain) {
  const verdict = gain < 0 ? badge(`${percent(-gain)} worse`, "bad") : badge(`${percent(gain)} better`, "good");
  return h("div", h("div.row.spread", h("h3", title), Number.isFinite(gain) && verdict), comparison(values));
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
