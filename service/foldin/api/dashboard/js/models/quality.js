// How good a model is, in plain words: its figures on feedback that it never saw, beside those of simple baselines.

import { comparison } from "../charts.js";
import { h } from "../dom.js";
import { counted, percent, rounded } from "../format.js";
import { badge, hint, placeholder } from "../widgets.js";

/** Standard errors. A smaller lead may be luck. */
const CLEAR_LEAD = 3;

const MEASURES = [
  { name: "next_ndcg", base: "next_popular_ndcg", title: "Guessing the next item", baseline: "Popularity" },
  { name: "ndcg", base: "popular_ndcg", title: "Finding what people like later", baseline: "Popularity" },
  { name: "rmse", base: "mean_rmse", title: "Error of predicted ratings", baseline: "Mean rating" },
];

/** A tone, and a few words on its lists. */
export function listVerdict(holdout) {
  const measure = MEASURES.find(({ name }) => name !== "rmse" && Number.isFinite(holdout?.leads?.[name]));
  if (!measure) return ["info", holdout ? "Retrain to get a verdict" : "Too little feedback to judge it"];
  const [tone, words] = verdict(holdout, measure);
  return tone
    ? [tone, `Lists are ${words} than popular items`]
    : ["warn", "Lists are not clearly better than popular items"];
}

export function quality(holdout) {
  if (!holdout) return placeholder("There was too little feedback to measure its quality.");
  const draw = (measure) => {
    const [tone, words] = verdict(holdout, measure);
    const values = { Model: holdout[measure.name], [measure.baseline]: holdout[measure.base] };
    return h("div", h("div.row.spread", h("h3", measure.title), words && badge(words, tone)), comparison(values));
  };
  return h(
    "div.stack",
    MEASURES.filter(({ name }) => Number.isFinite(holdout[name])).map(draw),
    hint(
      `Tested on ${holdout.split === "time" ? "the latest" : "a random part of the"} feedback of ${counted(holdout.users, "user")}, `,
      "which the model had not seen. Lists score from 0 to 1 by how high in a top ten they put it (NDCG). ",
      holdout.rmse !== null && "The error (RMSE) is in points of the rating scale, and less is better.",
    ),
  );
}

/** Whether two models were tested on the same feedback, which the same baselines give away. */
export function areComparable(one, other) {
  return one && other && ["users", ...MEASURES.map(({ base }) => base)].every((name) => one[name] === other[name]);
}

function verdict(holdout, { name, base }) {
  const [lead, ratio] = [holdout.leads?.[name], holdout[name] / holdout[base]];
  if (lead === undefined) return [];
  if (Math.abs(lead) < CLEAR_LEAD) return [undefined, "no clear difference"];
  const size = !Number.isFinite(ratio)
    ? "far"
    : ratio >= 2
      ? `${rounded(ratio, 2)} times`
      : percent(Math.abs(ratio - 1));
  return lead > 0 ? ["good", `${size} better`] : ["bad", `${size} worse`];
}
