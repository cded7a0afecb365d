// The form that starts a training job.

import { post } from "../api.js";
import { h } from "../dom.js";
import { checkbox, field, foldedOptions, form, select } from "../forms.js";

const ALGORITHMS = { "": "As the model in use", bayes: "Bayesian ALS", sgd: "SGD", als: "ALS", svdpp: "SVD++" };

export function retrainForm(button, onStarted) {
  const number = (label, name, limits) =>
    field(label, h("input", { name, type: "number", placeholder: "Automatic", ...limits }));
  const choice = (label, name) => field(label, select({ name }, { "": "Automatic", true: "Yes", false: "No" }));
  const options = foldedOptions(
    h(
      "div.grid",
      { style: { "--least": "14rem" } },
      field("Algorithm", select({ name: "algorithm" }, ALGORITHMS)),
      number("Factors", "factors", { min: 1, max: 512 }),
      number("Epochs", "epochs", { min: 1, max: 10_000 }),
      number("Seed", "seed", { min: 0 }),
      number("Learning rate (SGD, SVD++)", "learning_rate", { min: 0, step: "any" }),
      number("Regularization (SGD, ALS, SVD++)", "regularization", { min: 0, step: "any" }),
      choice("Biases", "biases"),
      choice("Learn the scorer anew", "tune"),
    ),
    checkbox("Activate it even if it is worse than the baselines", h("input", { name: "force", value: "true" })),
    h("p.hint", "Automatic keeps the value of the model in use or, if you choose an algorithm, takes its default."),
  );
  const fields = [
    h("p.hint", "The service keeps answering meanwhile, and switches to the new model when it is ready."),
    options,
  ];
  return form(fields, button, async (values) => {
    await post("admin/retrain", Object.fromEntries(Object.entries(values).map(typed)));
    await onStarted();
  });
}

function typed([name, text]) {
  if (name === "algorithm") return [name, text];
  return [name, { true: true, false: false }[text] ?? Number(text)];
}
