// Signing in and out, and showing the view that the address names.

import { href, viewName } from "./address.js";
import { catalogueView } from "./catalogue/view.js";
import { dataView } from "./data/view.js";
import { closeDialogs } from "./dialogs.js";
import { drawOnChange, fill, h, shape } from "./dom.js";
import { explorerView } from "./explorer/view.js";
import { keysView } from "./keys.js";
import { modelsView } from "./models/view.js";
import { poll, refreshStats, stats } from "./monitor.js";
import { overviewView } from "./overview/view.js";
import { placementsView } from "./placements/view.js";
import { resultsView } from "./results/view.js";
import { forgetKey, keepKey, signOut, storedKey, takeKeyFromAddress } from "./session.js";
import { usersView } from "./users/view.js";
import { notice } from "./widgets.js";

/** Each view's name, what draws it, and the outline of its icon. */
const VIEWS = [
  ["Overview", overviewView, "M4 4h6v7H4zM14 4h6v4h-6zM14 12h6v8h-6zM4 15h6v5H4z"],
  ["Results", resultsView, "M6 16v-5M12 16V4M18 16V8M3 20h18"],
  ["Placements", placementsView, "M4 4h16v16H4zM4 10h16M10 10v10"],
  ["Catalogue", catalogueView, "M4 4h8l9 9-8 8-9-9zM8.5 8.5h.1"],
  ["Users", usersView, "M12 4a4 4 0 1 0 0 8a4 4 0 0 0 0-8M4 20c1-6 15-6 16 0"],
  ["Explorer", explorerView, "M12 3a9 9 0 1 0 0 18a9 9 0 0 0 0-18M15.5 8.5l-2 5-5 2 2-5z"],
  ["Data", dataView, "M12 15V4M8 8l4-4 4 4M4 14v6h16v-6"],
  ["Models", modelsView, "M12 3l9 5-9 5-9-5zM3 12l9 5 9-5M3 16l9 5 9-5"],
  ["Keys", keysView, "M8 11a4.5 4.5 0 1 0 0 9a4.5 4.5 0 0 0 0-9M11 12l8-8M16 7l3 3"],
].map(([name, draw, outline]) => {
  const icon = shape("svg", { viewBox: "0 0 24 24", "aria-hidden": true }, shape("path", { d: outline }));
  return { name, draw, link: h("a", { href: href(name.toLowerCase()) }, icon, name) };
});

const REFUSALS = { 401: "That key is not valid.", 403: "That key is valid, but the dashboard needs an admin key." };
const STATS_PAUSE = 2000;

const byId = (id) => document.getElementById(id);
const form = document.querySelector("#sign-in form");
const showOutage = drawOnChange(byId("outage"), (message) => message && notice("bad", message));
let signedIn;
let viewing;

async function signIn(key) {
  // Nothing else fits in a header.
  if (!/^[!-~]+$/.test(key)) return showSignIn(REFUSALS[401]);
  keepKey(key);
  try {
    await refreshStats();
  } catch (error) {
    // An outage says nothing against the key, which may have come from a link or from before a reload.
    if (!REFUSALS[error.status]) form.elements.key.value = key;
    return showSignIn(REFUSALS[error.status] ?? error.message);
  }
  signedIn?.abort();
  signedIn = new AbortController();
  form.reset();
  byId("sign-in").hidden = true;
  byId("dashboard").hidden = false;
  showView();
  poll(signedIn.signal, () => STATS_PAUSE, checkService);
}

function showSignIn(reason) {
  signedIn?.abort();
  viewing?.abort();
  signedIn = undefined;
  forgetKey();
  closeDialogs();
  fill(byId("view"));
  fill(byId("refusal"), reason && notice("bad", reason));
  byId("dashboard").hidden = true;
  byId("sign-in").hidden = false;
  document.title = "Sign in · foldin";
  form.elements.key.focus();
}

async function checkService() {
  try {
    await refreshStats();
    showOutage(stats.database_available ? null : "The database is down. Lists are still served, but writes fail.");
  } catch (error) {
    if (error.status === 401 && signedIn) showSignIn("Your key is no longer valid.");
    else showOutage(`${error.message} Trying again…`);
  }
}

function showView() {
  viewing?.abort();
  viewing = new AbortController();
  const view = VIEWS.find(({ name }) => name.toLowerCase() === viewName()) ?? VIEWS[0];
  for (const { link } of VIEWS) link.ariaCurrent = link === view.link ? "page" : null;
  document.title = `${view.name} · foldin`;
  byId("view").replaceChildren(h("div.stack.wide", view.draw(viewing.signal)));
  view.link.scrollIntoView({ block: "nearest", inline: "center" });
  scrollTo(0, 0);
  document.querySelector("#view h1").focus();
}

function followAddress() {
  closeDialogs();
  const linkedKey = takeKeyFromAddress();
  if (linkedKey) signIn(linkedKey);
  else if (signedIn) showView();
  else if (storedKey()) signIn(storedKey());
  else showSignIn();
}

/** The first click of two may have put another button under the pointer, such as the next item's star. Paging may be quick. */
function dropSecondClick(event) {
  if (event.detail < 2 || !event.target.closest("button:not(.pager > *)")) return;
  event.preventDefault();
  event.stopPropagation();
}

document.querySelector("nav").append(...VIEWS.map(({ link }) => link));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.key.value.trim());
});
byId("sign-out").addEventListener("click", signOut);
addEventListener("click", dropSecondClick, { capture: true });
addEventListener("hashchange", followAddress);
followAddress();
