// What to do next, until there is a personal list with titles.

import { href } from "../address.js";
import { preview } from "../api.js";
import { h } from "../dom.js";
import { stats } from "../monitor.js";
import { card, hint, link } from "../widgets.js";

export async function stepsDone() {
  const { items } = await preview({});
  return {
    feedback: stats.ratings + stats.events > 0,
    titles: items.some((item) => item.title),
    model: stats.model_version !== null,
  };
}

export function firstSteps(done) {
  if (Object.values(done).every(Boolean)) return null;
  const curl = (route, body) =>
    h("pre", `curl -H "Authorization: Bearer $KEY" ${new URL(route, location.href)}`, body && ` -d '${body}'`);
  const importOr = (label) =>
    h("div.row", h("a.button.primary", { href: href("data") }, label), "or post them from your server:");
  const step = (isDone, title, ...content) =>
    isDone ? h("li.done", h("h3", `${title}: done`)) : h("li.stack", h("h3", title), content);
  const training = stats.retrain_interval
    ? "The first one trains by itself, soon after feedback arrives. Follow it under "
    : "Scheduled training is off, so start the first one under ";
  const rating = `{"user_id": "ada", "item_id": "42", "rating": ${stats.rating_scale.high}}`;
  return card(
    "Get started",
    h(
      "ol.steps",
      step(done.feedback, "Add ratings or events", importOr("Import a file"), curl("v1/ratings", rating)),
      step(
        done.titles,
        "Add items, so that lists have titles",
        importOr("Import your catalogue"),
        curl("v1/items", '{"item_id": "42", "title": "Oak bowl"}'),
      ),
      step(done.model, "Train a model", h("p", training, link(href("models"), "Models"), ".")),
      step(
        false,
        "Ask for a list",
        h("p", "Try it in the ", link(href("explorer"), "Explorer"), ", or from your application:"),
        curl("v1/users/ada/recommendations"),
      ),
    ),
    !done.feedback && hint("No data at hand? ", h("code", "foldin demo"), " serves a generated sample."),
  );
}
