// The service's stats, read every few seconds for whichever view is open.

import { heartbeat } from "./api.js";
import { recover } from "./loading.js";

const KEPT_SECONDS = 300;
const changes = new EventTarget();
let previous;

export let stats;

/** Why the latest reading failed, if it did. */
export let outage;

/** `[seconds, requests a second]` for the last few minutes. */
export let rates = [];

export async function refreshStats() {
  try {
    [stats, outage] = [await heartbeat(), undefined];
    noteTraffic({ at: performance.now() / 1000, requests: stats.traffic.requests });
    recover();
  } catch (error) {
    outage = error;
    throw error;
  } finally {
    changes.dispatchEvent(new Event("change"));
  }
}

/** Call `listener` with the stats, now and after each reading, until `signal` aborts. */
export function watchStats(signal, listener) {
  listener(stats);
  changes.addEventListener("change", () => listener(stats), { signal });
}

/** Call `listener` when another model comes into use or is pinned, until `signal` aborts. */
export function onModelChange(signal, listener) {
  let known = stats;
  watchStats(signal, ({ model_version, pinned }) => {
    if (model_version !== known.model_version || pinned !== known.pinned) listener();
    known = stats;
  });
}

/** Run `task` now and again `pause()` milliseconds after each run, while the tab is visible, until `signal` aborts. */
export async function poll(signal, pause, task) {
  while (!signal.aborted) {
    if (!document.hidden) await task();
    await new Promise((resolve) => setTimeout(resolve, pause()));
  }
}

function noteTraffic(reading) {
  if (previous) {
    const seconds = reading.at - previous.at;
    if (seconds < 1) return;
    // The count starts again from zero when the server restarts.
    const rate = Math.max(0, reading.requests - previous.requests) / seconds;
    rates = [...rates.filter(([at]) => at > reading.at - KEPT_SECONDS), [reading.at, rate]];
  }
  previous = reading;
}
