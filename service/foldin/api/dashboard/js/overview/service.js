// Whether the service is healthy, and its traffic.

import { lineChart } from "../charts.js";
import { drawOnChange, fill, h } from "../dom.js";
import { count, counted, duration, rounded } from "../format.js";
import { outage, rates, watchStats } from "../monitor.js";
import { card, facts, figures, hint, loading, state } from "../widgets.js";

export function healthCard(signal) {
  const content = h("div.stack");
  const draw = drawOnChange(content, ([health, values]) => [state(...health), facts(values)]);
  watchStats(signal, (stats) => {
    const database = { sqlite: "SQLite", postgresql: "Postgres" }[stats.database];
    const values = {
      Database: `${database}, ${outage ? "not known" : stats.database_available ? "up" : "down"}`,
      "Rating scale": `${stats.rating_scale.low} to ${stats.rating_scale.high}`,
      Release: stats.version,
    };
    draw([health(stats), values]);
  });
  return card("Service", content);
}

function health({ database_available: isUp, traffic: { errors } }) {
  if (outage) return ["bad", "Not answering"];
  if (!isUp) return ["bad", "The database is down"];
  return errors ? ["warn", `Up, with ${counted(errors, "server error")} since it started`] : ["good", "Healthy"];
}

export function trafficCard(signal) {
  const content = h("div.stack.traffic");
  watchStats(signal, ({ traffic }) => fill(content, trafficFigures(traffic), rateChart()));
  return card("Traffic", content);
}

function trafficFigures({ requests, latency_p50_ms, latency_p99_ms }) {
  const latency = (milliseconds) => (milliseconds === null ? "–" : `${rounded(milliseconds, 2)} ms`);
  return [
    figures({
      Requests: count(requests),
      "Half take under": latency(latency_p50_ms),
      "99% take under": latency(latency_p99_ms),
    }),
    hint("Since the server started, without health checks and administration."),
  ];
}

function rateChart() {
  if (rates.length < 2) return loading("Measuring the request rate…");
  const [[start], [end, latest]] = [rates[0], rates.at(-1)];
  const peak = Math.ceil(Math.max(1, ...rates.map(([, rate]) => rate)));
  return [
    h("h3", `${rounded(latest, 2)} requests a second`),
    lineChart("Requests a second", rates, [`${duration(end - start, 0)} ago`, "now"], [0, peak]),
  ];
}
