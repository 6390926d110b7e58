// The page is changed in place, so that focus, selection and scrolling survive.

export const byId = (id) => document.getElementById(id);
export const part = (root, name) => root.querySelector(`[data-part="${name}"]`);

export function setText(node, value) {
  const text = String(value);
  if (node.textContent !== text) node.textContent = text;
}

// inUse reports whether the reader has the focus or a selection in node.
export function inUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (!selection.isCollapsed && node.contains(selection.anchorNode));
}

// A List keeps one copy of a template for each item, by key.
export class List {
  nodes = new Map();

  constructor(parent, template) {
    this.parent = parent;
    this.template = byId(template).content.firstElementChild;
  }

  show(items, keyOf, fill) {
    const nodes = new Map(items.map((item) => [keyOf(item), this.nodes.get(keyOf(item)) ?? this.template.cloneNode(true)]));
    for (const [key, node] of this.nodes) if (!nodes.has(key)) node.remove();
    this.nodes = nodes;

    // To move a node is to lose its focus, so the others move around that one.
    const fixed = [...nodes.values()].find(inUse);
    let next = null;
    for (const node of [...nodes.values()].reverse()) {
      if (node !== fixed && (node.parentNode !== this.parent || node.nextSibling !== next)) this.parent.insertBefore(node, next);
      next = node;
    }
    for (const item of items) fill(nodes.get(keyOf(item)), item);
  }
}
