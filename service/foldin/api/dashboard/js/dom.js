// Building elements. Strings only ever become text nodes, so no title or id can turn into markup.

/** `h("a.button", { href, onclick }, ...children)`. The attributes are optional; `style` is an object. */
export function h(selector, ...content) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const attributes = content[0]?.constructor === Object ? content.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    // The content security policy forbids the style attribute, but allows this.
    else if (name === "style") Object.entries(value).forEach((entry) => element.style.setProperty(...entry));
    else if (isPresent(value)) element.setAttribute(name, value === true ? "" : value);
  }
  element.append(...present(content));
  return element;
}

/** An element of an SVG drawing. */
export function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  Object.entries(attributes).forEach((entry) => element.setAttribute(...entry));
  element.append(...children);
  return element;
}

/** Replace a container's children, without losing the keyboard's focus. */
export function fill(container, ...content) {
  const restoreFocus = rememberFocus(container);
  container.replaceChildren(...present(content));
  restoreFocus();
}

/**
 * A function to call after a container was redrawn. If one of its controls has the focus now, it focuses the control
 * with the same `data-key` or, if that has gone, the one that took its place.
 */
export function rememberFocus(container) {
  const controls = () => [...container.querySelectorAll("[data-key]")];
  const focused = document.activeElement;
  const place = controls().indexOf(focused);
  return () => {
    if (place < 0) return;
    const now = controls();
    const heir = now.find((control) => control.dataset.key === focused.dataset.key) ?? now[place] ?? now.at(-1);
    heir?.focus({ preventScroll: true });
  };
}

/** A function that draws data into a container, unless it is what is there: polling must not clear a selection. */
export function drawOnChange(container, draw) {
  let drawn;
  return (data) => {
    const text = JSON.stringify(data);
    if (text !== drawn) fill(container, draw(data));
    drawn = text;
  };
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const present = (content) => content.flat(Infinity).filter(isPresent);
