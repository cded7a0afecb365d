// Training jobs: the progress of open ones, and a table of the latest.

import { remove } from "../api.js";
import { fill, h } from "../dom.js";
import { duration, moment, percent } from "../format.js";
import { actionButton } from "../forms.js";
import { badge, notice, placeholder, table } from "../widgets.js";

const TONES = { running: "info", succeeded: "good", failed: "bad" };
const LISTED = 10;

export const isOpen = (job) => job.status === "queued" || job.status === "running";

/** A function that shows a bar for each open job among those given, and then how the last of them ended. */
export function jobProgress(container, onCancelled) {
  const [bars, ending] = [new Map(), h("div", { role: "status" })];
  container.append(ending);
  return (jobs) => {
    for (const job of jobs.toReversed()) {
      if (isOpen(job)) {
        if (!bars.has(job.id)) {
          bars.set(job.id, progressBar(job.id, onCancelled));
          container.append(bars.get(job.id).element);
          fill(ending);
        }
        bars.get(job.id).show(job);
      } else if (bars.has(job.id)) {
        bars.get(job.id).element.remove();
        bars.delete(job.id);
        fill(ending, notice(TONES[job.status] ?? "warn", outcome(job)));
      }
    }
  };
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
  return table(["Job", "Status", "Created", "By", "Took", "Result"], jobs.slice(0, LISTED).map(row));
}

/** Updated in place: a Cancel button that was redrawn between press and release would lose the click. */
function progressBar(id, onCancelled) {
  const [label, bar] = [h("strong"), h("progress", { "aria-label": `Job ${id}` })];
  const cancel = actionButton("button.small", "Cancel", () => remove(`admin/jobs/${id}`).then(onCancelled));
  return {
    element: notice("info", h("div.row.spread", label, cancel), bar),
    show(job) {
      label.textContent =
        job.status === "queued" ? `Job ${id} is waiting` : `Job ${id} is training: ${percent(job.progress)}`;
      bar.value = job.progress;
    },
  };
}

function outcome({ id, status, model_version, error }) {
  if (status === "succeeded") return `Version ${model_version} is trained and in use.`;
  return `Job ${id} ${status === "failed" ? "failed" : "was cancelled"}. ${error ?? ""}`;
}
