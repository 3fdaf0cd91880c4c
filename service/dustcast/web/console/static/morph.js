// Brings a page up to date in place, so that focus, typed text, open sections, scrolling and charts all stay.
"use strict";

// The reader or a script sets these, and the server knows nothing of them.
const OWN_ATTRIBUTES = new Set(["open", "data-edited", "aria-busy", "tabindex"]);
const OWN_CONTENT = "output, #leftover, [data-load] > div";

// Elements are matched by id anywhere on the page, and the rest by kind among their siblings. A link or a form never
// turns into one with another address, so whatever has the focus keeps its meaning.
function kindOf(node) {
  if (!(node instanceof Element)) return node.nodeName;
  if (node.id) return `#${node.id}`;
  const address = ["href", "action", "name"].map((name) => node.getAttribute(name));
  return [node.nodeName, node.classList[0], ...address].join(" ");
}

// `frozen` says whether a form keeps its hidden fields, which name the version that its user began from.
function morph(root, freshRoot, frozen) {
  const known = new Map([...root.querySelectorAll("[id]")].map((node) => [kindOf(node), node]));

  function update(node, fresh) {
    if (!(node instanceof Element)) {
      if (node.nodeValue !== fresh.nodeValue) node.nodeValue = fresh.nodeValue;
    } else if (node.matches("[data-figure]")) {
      node.dataset.figure = fresh.dataset.figure;
    } else if (!node.matches(OWN_CONTENT) && !(node.type === "hidden" && frozen(node.form))) {
      copyAttributes(node, fresh);
      updateChildren(node, fresh);
    }
    return node;
  }

  function updateChildren(parent, fresh) {
    const spare = new Map();
    for (const node of parent.childNodes) {
      if (!spare.has(kindOf(node))) spare.set(kindOf(node), []);
      spare.get(kindOf(node)).push(node);
    }
    const wanted = [...fresh.childNodes].map((child) => {
      const twin = child.id ? known.get(kindOf(child)) : spare.get(kindOf(child))?.shift();
      known.delete(kindOf(child));
      // A new element may hold old ones.
      return twin?.nodeName === child.nodeName ? update(twin, child) : withKnown(child);
    });
    arrange(parent, wanted);
  }

  function withKnown(fresh) {
    if (!fresh.firstElementChild) return fresh;
    const copy = document.importNode(fresh, false);
    updateChildren(copy, fresh);
    return copy;
  }

  update(root, freshRoot);
}

function copyAttributes(node, fresh) {
  for (const name of node.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !OWN_ATTRIBUTES.has(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (name !== "open" && node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
}

// Moving an element would take its focus and cut an input method short, so the others move round that one.
function arrange(parent, wanted) {
  const staying = new Set(wanted);
  for (const node of [...parent.childNodes]) if (!staying.has(node)) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next || (node.parentNode === parent && node.contains(document.activeElement))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}
