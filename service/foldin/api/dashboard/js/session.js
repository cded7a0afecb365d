// What a tab keeps until it signs out: the admin key, and unsaved work. None of it is ever in a cookie.

const KEY = "foldin.key";

export const storedKey = () => sessionStorage.getItem(KEY);
export const keepKey = (key) => sessionStorage.setItem(KEY, key);
export const forgetKey = () => sessionStorage.removeItem(KEY);

export const kept = (name) => JSON.parse(sessionStorage.getItem(`foldin.${name}`));

/** What follows `prefix` in the names of what is kept. */
export function keptUnder(prefix) {
  const start = `foldin.${prefix}`;
  return Object.keys(sessionStorage).flatMap((name) => (name.startsWith(start) ? name.slice(start.length) : []));
}

/** Without a value, forget it. */
export function keep(name, value) {
  if (value) sessionStorage.setItem(`foldin.${name}`, JSON.stringify(value));
  else sessionStorage.removeItem(`foldin.${name}`);
}

export function signOut() {
  for (const name of Object.keys(sessionStorage)) if (name.startsWith("foldin.")) sessionStorage.removeItem(name);
  location.replace(location.pathname);
}

/** The key of a link like `/#key=KEY`, which leaves the address bar and the tab's history. */
export function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key !== null) history.replaceState(null, "", location.pathname);
  return key;
}

// The Back button may bring a page back just as it was left, though the tab has signed out since.
addEventListener("pagehide", () => document.body.replaceChildren());
addEventListener("pageshow", ({ persisted }) => persisted && location.reload());
