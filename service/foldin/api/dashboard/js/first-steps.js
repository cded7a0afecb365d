// What to do next, for a service that has no feedback or no model.

import { h } from "./dom.js";
import { stats } from "./monitor.js";
import { card } from "./widgets.js";

export const noModelYet = () => [
  "No model yet, so lists hold popular items. ",
  h("a", { href: "#/models" }, "Train one"),
];

export function firstSteps() {
  const rating = `{"user_id": "ada", "item_id": "42", "rating": ${stats.rating_scale.high}}`;
  const curl = (route) => `curl -H "Authorization: Bearer $KEY" ${new URL(route, location.href)}`;
  const step = (title, ...content) => h("li.stack", h("h3", title), content);
  const training = stats.retrain_interval
    ? "The first one trains by itself, soon after feedback arrives. Follow it under "
    : "Scheduled training is off, so start the first one under ";
  return card(
    "Get started",
    h(
      "ol.steps",
      step(
        "Add ratings or events",
        h("div.row", h("a.button.primary", { href: "#/data" }, "Import a file"), "or post them as they happen:"),
        h("pre", `${curl("v1/ratings")} -d '${rating}'`),
      ),
      step("Train a model", h("p", training, h("a", { href: "#/models" }, "Models"), ".")),
      step(
        "Ask for a list",
        h("p", "Try it in the ", h("a", { href: "#/explorer" }, "Explorer"), ", or from your application:"),
        h("pre", curl("v1/users/ada/recommendations")),
      ),
    ),
    h("p.hint", "No data at hand? ", h("code", "foldin demo"), " serves a generated sample."),
  );
}
