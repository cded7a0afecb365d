// The Explorer. Its panels share an `explorer`: the person shown, what a click gives, and a way to follow changes.

import { h } from "../dom.js";
import { firstSteps } from "../first-steps.js";
import { stats } from "../monitor.js";
import { historyPanel } from "./history.js";
import { listPanel } from "./list.js";
import { personBar } from "./person-bar.js";
import { Person } from "./person.js";
import { searchPanel } from "./search.js";

class Explorer extends EventTarget {
  person = new Person();
  /** "rating", or an event type. */
  gives = stats.ratings || !stats.events ? "rating" : strongestEventType();

  /** Call `listener` now and after each change, until `signal` aborts. */
  watch(signal, listener) {
    listener();
    this.addEventListener("change", listener, { signal });
  }

  changed() {
    this.dispatchEvent(new Event("change"));
  }

  show(userId) {
    this.person = new Person(userId);
    this.changed();
  }
}

// It outlives the view, so that the same draft can be tried on another model version.
let explorer;

export function explorerView(signal) {
  if (!stats.items) return firstSteps();
  explorer ??= new Explorer();
  const panels = [searchPanel, listPanel, historyPanel].map((panel) => panel(explorer, signal));
  return [personBar(explorer, signal), h("div.explorer", panels)];
}

function strongestEventType() {
  return Object.entries(stats.event_weights).reduce((best, entry) => (entry[1] > best[1] ? entry : best))[0];
}
