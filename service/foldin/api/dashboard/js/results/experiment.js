// An experiment's variants, and its verdict in plain words.

import { href } from "../address.js";
import { get, path } from "../api.js";
import { h } from "../dom.js";
import { count, moment, percent } from "../format.js";
import { loader } from "../loading.js";
import { badge, card, hint, state, table } from "../widgets.js";
import { totals } from "./figures.js";

export function experiment(name) {
  const edit = h("a.button.small", { href: href("placements", { name }) }, "Edit");
  const load = () => get(path`admin/placements/${name}/results`);
  return card([`Experiment on ${name}`, edit], loader(load, draw));
}

function draw(results) {
  const { variants, winner, goal, started_at: start } = results;
  const row = (variant, place) => [
    h("div.row", h("strong", variant.variant), variant.variant === winner && badge("winner", "good")),
    count(variant.users),
    count(variant.lists),
    ...Object.values(totals([variant])),
    place ? liftCell(variant.lift) : "Baseline",
  ];
  const numeric = ["Users", "Lists", ...Object.keys(totals([])), "Lift"];
  return [
    verdict(results),
    table(["Variant", ...numeric], variants.map(row), numeric),
    hint("Since ", moment(start), `. Lift compares ${goal} for each user. It is safe to look as often as you like.`),
  ];
}

function verdict({ variants: [first, ...others], winner, goal, split_as_weighted: isFair }) {
  const say = (tone, headline, ...sentences) => [state(tone, headline), h("p", sentences.join(" "))];
  if (!isFair) {
    return say(
      "bad",
      "It cannot be trusted",
      "Users are not split as the weights say. Look for a cache that shares lists.",
    );
  }
  const measured = others.filter(({ lift }) => lift);
  if (!measured.length)
    return say("info", "Too early to tell", `Each variant needs users, and there must be some ${goal}.`);
  const change = (share) =>
    `${percent(Math.abs(share))} ${share >= 0 ? "more" : goal === "revenue" ? "less" : "fewer"}`;
  const sentences = measured.map(
    ({ variant, lift }) =>
      `“${variant}” gets ${change(lift.estimate)} ${goal} for each user than “${first.variant}”; ` +
      `the true figure is between ${change(lift.low)} and ${change(lift.high)}.`,
  );
  if (winner) return say("good", `“${winner}” wins`, ...sentences, "You can end the experiment and keep the winner.");
  return say("info", "No winner yet", ...sentences, "Keep it running: no variant is clearly ahead of all the others.");
}

function liftCell(lift) {
  if (!lift) return "–";
  const signed = (share) => (share < 0 ? "−" : "+") + percent(Math.abs(share));
  return [h("strong", signed(lift.estimate)), hint(`${signed(lift.low)} to ${signed(lift.high)}`)];
}
