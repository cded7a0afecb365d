// The one way in which a part of a view loads, fails and recovers.

import { fill, h } from "./dom.js";
import { count } from "./format.js";
import { loading, notice } from "./widgets.js";

const failed = new Set();

/**
 * An element that shows `draw(await load())`, or why that failed. Its `reload` loads again, and only the latest call
 * is drawn. With `quietly`, what is shown is not dimmed meanwhile, and stays if the data is the same. Its
 * `redraw` draws the same data again.
 */
export function loader(load, draw) {
  const element = Object.assign(h("div.stack.loaded", loading()), { reload, redraw });
  let latest = 0;
  let shown = {};

  function redraw() {
    if ("value" in shown) fill(element, draw(shown.value));
  }

  async function reload({ quietly } = {}) {
    const turn = ++latest;
    if (!quietly) element.ariaBusy = "true";
    const [outcome] = await Promise.allSettled([load()]);
    if (turn !== latest) return;
    const { value, reason } = outcome;
    element.ariaBusy = null;
    if (reason?.isPassing) failed.add(element);
    else failed.delete(element);
    const text = JSON.stringify([value, reason?.message]);
    if (quietly && text === shown.text) return;
    shown = { ...outcome, text };
    if (reason) fill(element, failure(reason, reload));
    redraw();
  }

  // Once its maker has returned, so that `load` and `draw` may use the element, and unless it has asked already.
  queueMicrotask(() => latest || reload());
  return element;
}

/** Load again whatever an outage has left broken. */
export function recover() {
  for (const element of failed) if (element.isConnected) element.reload({ quietly: true });
  failed.clear();
}

/** A loader of `size` rows at a time. `load` gets `{ n, offset }`. Its `restart` goes back to the first page. */
export function pages(size, load, draw, { start = 0, onTurn } = {}) {
  let offset = start;
  const turnTo = (first) => {
    offset = first;
    onTurn?.(offset);
    return element.reload();
  };

  async function loadPage() {
    const page = { ...(await load({ n: size, offset })), offset };
    if (page.items.length || !offset) return page;
    offset = Math.max(0, Math.min(offset - size, Math.floor(((page.total ?? 0) - 1) / size) * size));
    return loadPage();
  }

  const element = loader(loadPage, (page) => [draw(page), pager(page, size, turnTo)]);
  return Object.assign(element, { restart: () => turnTo(0) });
}

/** A function that loads once, and again only after a failure. */
export function once(load) {
  let answer;
  return () =>
    (answer ??= load().catch((error) => {
      answer = undefined;
      throw error;
    }));
}

function pager({ items, total, offset }, size, turnTo) {
  const end = offset + items.length;
  const hasMore = total === undefined ? items.length === size : end < total;
  const button = (label, first, isPossible) =>
    h(
      "button.small",
      { type: "button", "data-key": label, disabled: !isPossible, onclick: () => turnTo(first) },
      label,
    );
  if (!offset && !hasMore) return null;
  return h(
    "div.row.spread.pager",
    h("span.hint", `${count(offset + 1)} to ${count(end)}`, total && ` of ${count(total)}`),
    button("Previous", Math.max(0, offset - size), offset),
    button("Next", end, hasMore),
  );
}

function failure({ message, isPassing }, reload) {
  const retry = isPassing && h("button.small", { type: "button", onclick: reload }, "Try again");
  return notice("bad", h("div.row.spread", h("span", message), retry));
}
