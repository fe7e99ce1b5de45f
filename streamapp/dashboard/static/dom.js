// Builds elements and keeps them up to date. Text only ever enters the page as text nodes.

export const byId = (id) => document.getElementById(id);

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** h("a.tag.new", { href }, "text"). The attributes may be left out, and so may any child that is falsy. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    // The content security policy forbids style attributes, but allows the same through the CSSOM.
    if (name === "style") element.style.cssText = value;
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

/** Changes only what differs, so that an update disturbs no selection, scrolling or open disclosure. */
export function fill(container, ...children) {
  const focusKey = container.contains(document.activeElement) && document.activeElement.dataset.key;
  patchChildren(container, [...h("div", present(children)).childNodes]);
  if (focusKey && document.activeElement.dataset.key !== focusKey) focusOn(focusKey, container);
}

/** Rows move as they are ranked again, and the focus follows them by their data-key. */
export function focusOn(key, container = document) {
  container.querySelector(`[data-key="${CSS.escape(key)}"]`)?.focus({ preventScroll: true });
}

function patchChildren(parent, wanted) {
  const existing = [...parent.childNodes];
  existing.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => (existing[index] ? patch(existing[index], node) : parent.append(node)));
}

function patch(node, wanted) {
  if (node.isEqualNode(wanted)) return;
  if (node.nodeName !== wanted.nodeName || node.nodeType !== Node.ELEMENT_NODE) return node.replaceWith(wanted);
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name) && name !== "open") node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (name === "style") node.style.cssText = value;
    else if (name !== "open") node.setAttribute(name, value);
  }
  patchChildren(node, [...wanted.childNodes]);
}
