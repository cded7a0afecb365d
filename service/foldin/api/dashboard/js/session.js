// The admin key lives in sessionStorage: in this tab only, and never in a cookie.

const NAME = "foldin.key";

export const storedKey = () => sessionStorage.getItem(NAME);
export const keepKey = (key) => sessionStorage.setItem(NAME, key);
export const forgetKey = () => sessionStorage.removeItem(NAME);

/** The key of a link like `/#key=KEY`, which leaves the address bar and the tab's history. */
export function takeKeyFromAddress() {
  const key = new URLSearchParams(location.hash.slice(1)).get("key");
  if (key !== null) history.replaceState(null, "", location.pathname);
  return key;
}
