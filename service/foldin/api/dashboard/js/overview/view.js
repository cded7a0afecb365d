// The Overview: is the service healthy, is the model fresh and any good, and what has it earned?

import { href } from "../address.js";
import { get } from "../api.js";
import { drawOnChange, h } from "../dom.js";
import { ago, count, counted, duration, money } from "../format.js";
import { loader } from "../loading.js";
import { followTraining, jobProgress, loadTraining, openJob } from "../models/jobs.js";
import { listVerdict, quality } from "../models/quality.js";
import { poll, stats, watchStats } from "../monitor.js";
import { dayChart, MEASURES, total } from "../results/figures.js";
import { howToCount } from "../results/view.js";
import { card, facts, figures, header, hint, link, placeholder, state } from "../widgets.js";
import { firstSteps, stepsDone } from "./first-steps.js";
import { healthCard, trafficCard } from "./service.js";

const DAYS = 30;
const EARNINGS_PAUSE = 60_000;

export function overviewView(signal) {
  const [counts, tested] = [h("div"), h("div")];
  const drawQuality = drawOnChange(tested, (model) =>
    card("How good is it?", model ? quality(model.holdout) : placeholder("Each model is tested when it is trained.")),
  );
  const drawCounts = drawOnChange(counts, ({ users, items, ratings, events }) => {
    guide.reload({ quietly: true });
    return figures(
      { Users: count(users), Items: count(items), Ratings: count(ratings), Events: count(events) },
      "div.figure.card",
    );
  });
  const guide = loader(stepsDone, firstSteps);
  const model = loader(loadModelState, (found) => {
    drawQuality(found.inUse ?? null);
    return modelState(found);
  });
  const earned = loader(() => get("admin/results", { days: DAYS }), earnings);
  poll(
    signal,
    () => EARNINGS_PAUSE,
    () => earned.reload({ quietly: true }),
  );
  watchStats(signal, ({ users, items, ratings, events, model_version, seq }) =>
    drawCounts({ users, items, ratings, events, model_version, seq }),
  );
  return [
    header("Overview", { lead: "How the service is doing." }),
    guide,
    h(
      "div.grid.cards",
      healthCard(signal),
      card(["Model in use", link(href("models"), "All versions")], followTraining(signal, model)),
      card([`Last ${DAYS} days`, link(href("results"), "All results")], earned),
    ),
    counts,
    h("div.grid.cards.stretched", tested, trafficCard(signal)),
  ];
}

async function loadModelState() {
  const { jobs, models } = await loadTraining();
  const inUse = models.find(({ active }) => active);
  const schedule = stats.retrain_interval ? `Within ${duration(stats.retrain_interval)} of a change` : "On request";
  const values = inUse && {
    [`Version ${inUse.version}`]: `Trained ${Date.now() - new Date(inUse.created_at) < 60_000 ? "just now" : ago(inUse.created_at)}`,
    "Since then": stats.model_version === inUse.version ? counted(stats.changes_since_training, "change") : "…",
    Retraining: inUse.pinned ? "Paused: it is pinned" : schedule,
  };
  const latest = jobs.find(({ status }) => status === "failed" || status === "succeeded");
  return { inUse, values, open: openJob(jobs), failure: latest?.error };
}

function modelState({ inUse, values, open, failure }) {
  const none = open ? ["info", "The first model is training"] : ["warn", "No model yet"];
  return [
    failure
      ? [state("bad", "The latest training failed"), h("p", failure)]
      : state(...(inUse ? listVerdict(inUse.holdout) : none)),
    open && jobProgress(open),
    inUse ? facts(values) : hint("Until there is one, lists hold popular items."),
  ];
}

function earnings({ days, lists, clicks, purchases, revenue }) {
  if (!clicks && !purchases) return [state("info", `${counted(lists, "list")}, no clicks counted`), howToCount()];
  const measure = Object.keys(MEASURES).findLast((name) => total(days, name));
  const headline = revenue ? `${money(revenue)} earned by lists` : `${counted(clicks, "click")} on lists`;
  return [
    state("good", headline),
    hint(`${counted(purchases, "purchase")} and ${counted(clicks, "click")}, from ${counted(lists, "list")}.`),
    h("div.brief", dayChart(days, measure, DAYS)),
  ];
}
