// The address holds what is on screen, like `#/catalogue?q=mug`, so that a reload or a link shows the same.

export const viewName = () => location.hash.slice(2).split("?")[0];
export const parameters = () => Object.fromEntries(new URLSearchParams(location.hash.replace(/^[^?]*/, "")));

export function href(view, values = {}) {
  const given = new URLSearchParams(Object.entries(values).filter(([, value]) => value));
  return `#/${view}${given.size ? "?" : ""}${given}`;
}

export const go = (view, values) => location.assign(href(view, values));

/** Change parameters without drawing the view again. An empty value removes one. */
export function remember(values) {
  history.replaceState(null, "", href(viewName(), { ...parameters(), ...values }));
}

/** A control that starts from a parameter, and keeps it up to date. */
export function bound(name, control) {
  const value = parameters()[name];
  if (value) control.value = value;
  if (control.selectedIndex < 0) control.selectedIndex = 0;
  // On the way down, so that the control's own listeners find the address changed.
  control.addEventListener("input", () => remember({ [name]: control.value }), { capture: true });
  return control;
}
