// The Overview: counts, traffic, the model in use and the service's settings.

import { get } from "./api.js";
import { lineChart } from "./charts.js";
import { drawOnChange, fill, h } from "./dom.js";
import { firstSteps, noModelYet } from "./first-steps.js";
import { count, duration, moment, rounded } from "./format.js";
import { quality, versionBadges } from "./models/version.js";
import { onModelChange, rates, watchStats } from "./monitor.js";
import { card, figures, loader, loading, placeholder } from "./widgets.js";

export function overviewView(signal) {
  const [guide, counts, service] = [h("div"), h("div"), h("div")];
  const [traffic, model] = [h("div.stack.traffic"), h("div.stack")];
  const drawGuide = drawOnChange(guide, (isEmpty) => isEmpty && firstSteps());
  const drawCounts = drawOnChange(counts, (values) => figures(values, "div.figure.card"));
  const drawService = drawOnChange(service, figures);
  const reloadModel = loader(
    model,
    () => get("admin/models"),
    ({ items }) => fill(model, modelInUse(items)),
  );
  reloadModel();
  onModelChange(signal, reloadModel);
  watchStats(signal, (stats) => {
    const { users, items, ratings, events } = stats;
    drawGuide(ratings + events === 0);
    drawCounts({ Users: count(users), Items: count(items), Ratings: count(ratings), Events: count(events) });
    drawService(settings(stats));
    fill(traffic, trafficFigures(stats.traffic), rateChart());
  });
  return [
    guide,
    counts,
    h("div.columns", card("Traffic", traffic), card("Model in use", model)),
    card("Service", service),
  ];
}

function trafficFigures({ requests, errors, latency_p50_ms, latency_p99_ms }) {
  const latency = (milliseconds) => (milliseconds === null ? "–" : `${rounded(milliseconds, 2)} ms`);
  return [
    figures({
      Requests: count(requests),
      "Server errors": count(errors),
      "Median latency": latency(latency_p50_ms),
      "99th percentile": latency(latency_p99_ms),
    }),
    h("p.hint", "Since the server started, without health checks and administration."),
  ];
}

function rateChart() {
  if (rates.length < 2) return loading("Measuring the request rate…");
  const [[start], [end, latest]] = [rates[0], rates.at(-1)];
  const peak = Math.ceil(Math.max(1, ...rates.map(([, rate]) => rate)));
  return [
    h("h3", `${rounded(latest, 2)} requests a second`),
    lineChart("Requests a second", rates, [`${duration(Math.round(end - start))} ago`, "now"], [0, peak]),
  ];
}

function modelInUse(versions) {
  const model = versions.find((version) => version.active);
  if (!model) return placeholder(noModelYet());
  return [
    h("div.row", h("strong", `Version ${model.version}`), versionBadges(model)),
    h("p.hint", "Trained ", moment(model.created_at)),
    quality(model.holdout),
    h(
      "div.row",
      h("a.button.primary", { href: "#/explorer" }, "Try it"),
      h("a.button", { href: "#/models" }, "All versions"),
    ),
  ];
}

function settings(stats) {
  const schedule = stats.retrain_interval ? duration(stats.retrain_interval) : "Off";
  return {
    "Changes since training": count(stats.changes_since_training),
    "Retrain interval": stats.pinned ? "Paused" : schedule,
    "Rating scale": `${stats.rating_scale.low} to ${stats.rating_scale.high}`,
    Database: { sqlite: "SQLite", postgresql: "Postgres" }[stats.database] ?? stats.database,
    Release: stats.version,
  };
}
