// Builds elements, and brings the page up to date with them. Text is only ever set as text.

/** @typedef {Node | string | number | false | null | undefined} Child */
/** @typedef {Record<string, string | number | boolean | undefined>} Attributes */

const SVG_TAGS = new Set(["svg", "path"]);

/**
 * @param {string} selector a tag and its classes: "a.bar.late"
 * @param {Attributes} [attributes] those that are false or undefined are left out
 * @param {...(Child | Child[])} children
 */
export function h(selector, attributes = {}, ...children) {
  const [tag, ...classes] = selector.split(".").filter(Boolean);
  const element = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (value !== false && value !== undefined)
      set(element, name, value === true ? "" : `${value}`);
  }
  for (const child of children.flat()) {
    if (child || child === 0) element.append(child instanceof Node ? child : `${child}`);
  }
  return element;
}

/**
 * The page's security policy lets a script set styles, but not through the attribute.
 * @param {HTMLElement | SVGElement} element
 * @param {string} name
 * @param {string} value
 */
function set(element, name, value) {
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

/**
 * @param {HTMLElement} old
 * @param {HTMLElement} fresh
 */
function patchAttributes(old, fresh) {
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) set(old, name, value);
  }
}

/**
 * Touches only what differs, so that selected text, an open list and the scroll position stay.
 * @param {Node} parent
 * @param {Node[]} children
 */
function patchChildren(parent, children) {
  children.forEach((fresh, index) => {
    const old = parent.childNodes[index];
    if (!old) {
      parent.appendChild(fresh);
    } else if (old.nodeName !== fresh.nodeName) {
      old.replaceWith(fresh);
    } else if (old instanceof Text) {
      if (old.data !== fresh.nodeValue) old.data = fresh.nodeValue ?? "";
    } else if (!old.isEqualNode(fresh)) {
      patchAttributes(/** @type {HTMLElement} */ (old), /** @type {HTMLElement} */ (fresh));
      patchChildren(old, [...fresh.childNodes]);
    }
  });
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
}

/** @param {string} key a data-key, which names a control wherever it has moved */
export function control(key) {
  const found = document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  return found instanceof HTMLElement ? found : null;
}

/** The data-key of what has the focus, or "". */
export function focusedKey() {
  return document.activeElement?.getAttribute("data-key") ?? "";
}

/**
 * @param {Element} root
 * @param {Node[]} children
 */
export function patch(root, children) {
  const key = focusedKey();
  patchChildren(root, children);
  if (key && focusedKey() !== key) control(key)?.focus({ preventScroll: true });
}
