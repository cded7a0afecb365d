// Training jobs: following them, the progress of an open one, and a table of the latest.

import { get } from "../api.js";
import { h } from "../dom.js";
import { duration, moment, percent } from "../format.js";
import { poll } from "../monitor.js";
import { badge, notice, placeholder, table } from "../widgets.js";

const TONES = { running: "info", succeeded: "good", failed: "bad" };
const PAUSES = { training: 500, idle: 2000 };
const LISTED = 10;

let isTraining = false;

/** The one that runs, or else the one that waits. */
export const openJob = (jobs) => jobs.findLast(({ status }) => status === "queued" || status === "running");

export async function loadTraining() {
  // In this order, so that the version of a job that shows as finished is listed.
  const jobs = (await get("admin/jobs")).items;
  isTraining = Boolean(openJob(jobs));
  return { jobs, models: (await get("admin/models")).items };
}

/** Keep a loader of `loadTraining` up to date, until `signal` aborts. */
export function followTraining(signal, loader) {
  poll(
    signal,
    () => (isTraining ? PAUSES.training : PAUSES.idle),
    () => loader.reload({ quietly: true }),
  );
  return loader;
}

export function jobProgress({ id, status, progress }) {
  const label = status === "queued" ? "Waiting to train" : `Training: ${percent(Number(progress.toFixed(2)))}`;
  return notice("info", h("strong", label), h("progress", { "aria-label": `Job ${id}`, value: progress }));
}

/** How the latest job ended, if that is still worth saying. */
export function jobOutcome({ jobs: [job], models }) {
  if (job?.status === "failed") return notice("bad", `The latest training failed. ${job.error}`);
  if (job?.status === "cancelled") return notice("warn", `The latest training was cancelled. ${job.error ?? ""}`);
  const isInUse = job && models.some(({ version, active }) => active && version === job.model_version);
  return isInUse && notice("good", `Version ${job.model_version} is trained and in use.`);
}

export function jobTable(jobs) {
  if (!jobs.length) return placeholder("Nothing has been trained yet.");
  const row = (job) => [
    job.id,
    badge(job.status, TONES[job.status]),
    moment(job.created_at),
    job.scheduled ? "Schedule" : "Request",
    job.started_at && job.finished_at && duration((new Date(job.finished_at) - new Date(job.started_at)) / 1000),
    job.error ?? (job.model_version && `Version ${job.model_version}`),
  ];
  return h("div.jobs", table(["Job", "Status", "Created", "By", "Took", "Result"], jobs.slice(0, LISTED).map(row)));
}
