// Signing in and out, and showing the view that the address names.

import { dataView } from "./data/view.js";
import { closeDialogs } from "./dialogs.js";
import { drawOnChange, fill, h } from "./dom.js";
import { explorerView } from "./explorer/view.js";
import { keysView } from "./keys.js";
import { modelsView } from "./models/view.js";
import { poll, refreshStats, stats } from "./monitor.js";
import { overviewView } from "./overview.js";
import { forgetKey, keepKey, storedKey, takeKeyFromAddress } from "./session.js";
import { notice } from "./widgets.js";

const VIEWS = [
  { name: "Overview", lead: "What the service holds, and how it is doing.", draw: overviewView },
  { name: "Explorer", lead: "Rate a few items and watch the list change.", draw: explorerView },
  { name: "Models", lead: "Train, compare versions and roll back.", draw: modelsView },
  { name: "Data", lead: "Bring files in, and take everything out again.", draw: dataView },
  { name: "Keys", lead: "Give each application the least access that it needs.", draw: keysView },
].map((view) => ({ ...view, link: h("a", { href: `#/${view.name.toLowerCase()}` }, view.name) }));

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
  const view = VIEWS.find(({ link }) => link.hash === location.hash) ?? VIEWS[0];
  for (const { link } of VIEWS) link.ariaCurrent = link === view.link ? "page" : null;
  document.title = `${view.name} · foldin`;
  const heading = h("h1", { tabindex: -1 }, view.name);
  fill(byId("view"), h("header", heading, h("p.lead", view.lead)), view.draw(viewing.signal));
  heading.focus();
}

function followAddress() {
  closeDialogs();
  const linkedKey = takeKeyFromAddress();
  if (linkedKey) signIn(linkedKey);
  else if (signedIn) showView();
  else if (storedKey()) signIn(storedKey());
  else showSignIn();
}

document.querySelector("nav").append(...VIEWS.map(({ link }) => link));
form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(form.elements.key.value.trim());
});
byId("sign-out").addEventListener("click", () => {
  forgetKey();
  location.reload();
});
addEventListener("hashchange", followAddress);
followAddress();
