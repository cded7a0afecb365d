// The Models view: retraining, the versions and the latest jobs.

import { get, post } from "../api.js";
import { confirmAction } from "../dialogs.js";
import { drawOnChange, fill, h } from "../dom.js";
import { poll, refreshStats } from "../monitor.js";
import { card, loader, notice, placeholder, toast } from "../widgets.js";
import { isOpen, jobProgress, jobTable } from "./jobs.js";
import { retrainForm } from "./retrain.js";
import { versionCard } from "./version.js";

const PAUSES = { training: 400, idle: 2000 };

export function modelsView(signal) {
  const [status, progress, versions, history] = [h("div"), h("div.stack"), h("div.stack.wide"), h("div.jobs")];
  const drawVersions = drawOnChange(versions, (models) => versionList(models, activate));
  const drawHistory = drawOnChange(history, jobTable);
  const drawProgress = jobProgress(progress, () => reload());
  let training = false;

  async function load() {
    // In this order, so that the version of a job that shows as finished is listed.
    const jobs = (await get("admin/jobs")).items;
    return { jobs, models: (await get("admin/models")).items };
  }

  const reload = loader(status, load, ({ jobs, models }) => {
    training = jobs.some(isOpen);
    fill(status);
    drawProgress(jobs);
    drawVersions(models);
    drawHistory(jobs);
  });

  function activate({ version }, verb) {
    const effect = "It serves at once, and stays pinned until you retrain. Any training under way is cancelled.";
    confirmAction(`${verb} version ${version}?`, h("p", effect), verb, async () => {
      await post(`admin/models/${version}/activate`);
      await Promise.all([reload(), refreshStats()]);
      toast(`Version ${version} is in use.`);
    });
  }

  const onStarted = (job) => {
    drawProgress([job]);
    return reload();
  };
  poll(signal, () => (training ? PAUSES.training : PAUSES.idle), reload);
  return [card("Training", retrainForm(onStarted), progress), status, versions, card("Latest jobs", history)];
}

function versionList(models, activate) {
  if (!models.length) return card("Versions", placeholder("No model has been trained yet."));
  const pinned = models.find((model) => model.pinned);
  return [
    pinned && notice("warn", `Version ${pinned.version} is pinned: scheduled training is paused until you retrain.`),
    models.map((model) => versionCard(model, activate)),
  ];
}
