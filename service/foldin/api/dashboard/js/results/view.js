// The Results view: clicks, purchases and revenue by day, and how each experiment stands.

import { bound, href, parameters, remember } from "../address.js";
import { get } from "../api.js";
import { h } from "../dom.js";
import { count } from "../format.js";
import { select } from "../forms.js";
import { loader } from "../loading.js";
import { card, figures, header, hint, link, table } from "../widgets.js";
import { experiment } from "./experiment.js";
import { dayChart, MEASURES, total, totals } from "./figures.js";

const PERIODS = new Map([30, 7, 90, 365].map((days) => [days, `Last ${days} days`]));

export function resultsView() {
  async function load() {
    const [{ days }, { items }] = await Promise.all([
      get("admin/results", { days: period.value }),
      get("admin/placements"),
    ]);
    return { days, placements: items };
  }

  function draw({ days, placements }) {
    const { placement } = parameters();
    const shown = placement ? days.filter((day) => day.placement === placement) : days;
    const experiments = placements.filter(({ name, variants }) => variants.length > 1 && (placement ?? name) === name);
    which.replaceChildren(which.options[0], ...placements.map(({ name }) => new Option(name, name)));
    which.value = placement ?? "";
    return [
      shown.length ? earnings(shown, Number(period.value)) : card("Nothing counted yet", howToCount()),
      experiments.map(({ name }) => experiment(name)),
      !placement && shown.length > 0 && card("By placement", placementTable(shown)),
    ];
  }

  const body = loader(load, draw);
  const period = bound("days", select({ "aria-label": "Period", onchange: body.reload }, PERIODS));
  const onchange = () => {
    remember({ placement: which.value });
    body.reload();
  };
  const which = select({ "aria-label": "Placement", onchange }, { "": "All lists" });
  body.classList.add("wide");
  return [header("Results", { lead: "What the lists have earned.", actions: [which, period] }), body];
}

export function howToCount() {
  return hint("Send each list's ", h("code", "list_id"), " with the clicks on it, and purchases with their revenue.");
}

function earnings(days, length) {
  const chart = ([measure, { label }]) => card(`${label} by day`, dayChart(days, measure, length));
  return [
    figures({ "Lists served": count(total(days, "lists")), ...totals(days) }, "div.figure.card"),
    h("div.grid.cards", Object.entries(MEASURES).map(chart)),
    hint("A purchase counts if its user clicked that item in a list in the week before. Days are in UTC."),
  ];
}

function placementTable(days) {
  const row = ([name, own]) => [
    name ? link(href("results", { ...parameters(), placement: name }), name) : "Without a placement",
    count(total(own, "lists")),
    count(total(own, "impressions")),
    ...Object.values(totals(own)),
  ];
  const numeric = ["Lists", "Impressions", ...Object.keys(totals([]))];
  return table(["Placement", ...numeric], [...Map.groupBy(days, (day) => day.placement)].map(row), numeric);
}
