// The Explorer. Its panels share an `explorer`: the person shown, the options, and a way to follow changes.

import { parameters, remember } from "../address.js";
import { fill, h } from "../dom.js";
import { loader } from "../loading.js";
import { stats } from "../monitor.js";
import { keep, kept } from "../session.js";
import { header } from "../widgets.js";
import { historyPanel } from "./history.js";
import { listPanel } from "./list.js";
import { personBar } from "./person-bar.js";
import { Person } from "./person.js";
import { searchPanel } from "./search.js";

class Explorer extends EventTarget {
  constructor(user) {
    super();
    this.person = new Person(user);
    this.set({ user });
  }

  /** What a click on an item gives: "rating", or an event type. */
  get gives() {
    const { gives } = parameters();
    if (gives === "rating" || gives in stats.event_weights) return gives;
    const strongest = Object.entries(stats.event_weights).reduce((best, entry) => (entry[1] > best[1] ? entry : best));
    return stats.ratings || !stats.events ? "rating" : strongest[0];
  }

  /** Change parameters of the address. The tab keeps them for when it comes back to this view. */
  set(values) {
    remember(values);
    keep("explorer", parameters());
  }

  /** After a change of "draft" or of what is "stored", or of what a click "gives". */
  changed(what) {
    this.dispatchEvent(new Event(what));
  }

  on(changes, listener, signal) {
    for (const what of changes) this.addEventListener(what, listener, { signal });
  }

  /** A loader of items. Their stars follow a click at once, without waiting for the service. */
  items(load, draw, { reloadsOn = ["stored"], signal } = {}) {
    const element = loader(load, draw);
    this.on(["draft", "gives"], element.redraw, signal);
    this.on(reloadsOn, element.reload, signal);
    return element;
  }
}

export function explorerView(signal) {
  if (!Object.keys(parameters()).length) remember(kept("explorer"));
  const content = h("div.stack.wide");
  let showing;

  function showUser(user) {
    showing?.abort();
    showing = new AbortController();
    const explorer = new Explorer(user);
    const list = listPanel(explorer, AbortSignal.any([signal, showing.signal]));
    const panels = h("div.explorer", searchPanel(explorer), list.panel, historyPanel(explorer));
    fill(content, personBar(explorer, showUser, list.options), panels, list.peek);
  }

  showUser(parameters().user);
  return [header("Explorer", { lead: "Rate a few items and watch the list change." }), content];
}
