// The Models view: retraining, the versions and the latest jobs.

import { post, remove } from "../api.js";
import { confirmAction } from "../dialogs.js";
import { drawOnChange, h } from "../dom.js";
import { actionButton } from "../forms.js";
import { loader } from "../loading.js";
import { refreshStats } from "../monitor.js";
import { card, header, hint, notice, toast } from "../widgets.js";
import { followTraining, jobOutcome, jobProgress, jobTable, loadTraining, openJob } from "./jobs.js";
import { retrainForm } from "./retrain.js";
import { versionCard } from "./version.js";

export function modelsView(signal) {
  const [versions, history] = [h("div.stack.wide"), h("div")];
  const drawVersions = drawOnChange(versions, (models) => versionList(models, activate));
  const drawHistory = drawOnChange(history, (jobs) => card("Latest jobs", jobTable(jobs)));
  let open;

  const status = loader(loadTraining, (training) => {
    open = openJob(training.jobs);
    retrain.disabled = Boolean(open);
    cancel.hidden = !open;
    drawVersions(training.models);
    drawHistory(training.jobs);
    return open ? jobProgress(open) : jobOutcome(training);
  });
  const retrain = h("button.primary", "Retrain");
  const cancel = actionButton("button", "Cancel", () => remove(`admin/jobs/${open.id}`).then(status.reload));
  cancel.hidden = true;

  function activate({ version }, verb) {
    const effect = "It serves at once, and stays pinned until you retrain. Any training under way is cancelled.";
    confirmAction(`${verb} version ${version}?`, h("p", effect), verb, async () => {
      await post(`admin/models/${version}/activate`);
      await Promise.allSettled([status.reload(), refreshStats()]);
      toast(`Version ${version} is in use.`);
    });
  }

  const form = retrainForm(retrain, status.reload);
  retrain.after(cancel);
  return [
    header("Models", { lead: "Train, see how good each version is, and roll back." }),
    card("Training", form, followTraining(signal, status)),
    versions,
    history,
  ];
}

function versionList(models, activate) {
  const inUse = models.find((model) => model.active);
  return [
    inUse?.pinned &&
      notice("warn", `Version ${inUse.version} is pinned: scheduled training is paused until you retrain.`),
    models.map((model) => versionCard(model, inUse ?? models[0], activate)),
    models.length > 1 && hint("To compare two versions on real visitors, give each a variant in a placement."),
  ];
}
