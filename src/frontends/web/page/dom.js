// Making and updating nodes. Whatever comes from the daemon enters the page as a text node or as
// an attribute's value, never as markup.

export const byId = (id) => document.getElementById(id);

// `attributes` is a class name, or an object of attributes.
function build(node, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (value !== "") node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== ""));
  return node;
}

export const element = (tag, attributes, ...children) => build(document.createElement(tag), attributes, children);
export const shape = (tag, attributes, ...children) =>
  build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function styled(node, style) {
  Object.assign(node.style, style);
  return node;
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function updateNode(node, wanted) {
  if (node.nodeType === Node.TEXT_NODE) {
    if (node.data !== wanted.data) node.data = wanted.data;
    return;
  }
  for (const name of node.getAttributeNames()) {
    if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of wanted.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  updateChildren(node, [...wanted.childNodes]);
}

// Nodes that are still wanted stay where they are, and so keep their selection, focus and scroll
// position. They are matched by tag and `data-key`, in order.
function updateChildren(parent, wanted) {
  const unused = Map.groupBy(parent.childNodes, identity);
  const nodes = wanted.map((fresh) => {
    const old = unused.get(identity(fresh))?.shift();
    if (old) updateNode(old, fresh);
    return old ?? fresh;
  });
  for (const node of [...unused.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

// Makes the element with this id hold these nodes and strings.
export const fill = (id, ...children) => updateChildren(byId(id), [...element("div", "", ...children).childNodes]);
