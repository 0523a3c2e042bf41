// The page is a function of its state. `h` describes an element, and `patch` changes what differs, so that focus stays.
// Strings only ever become text nodes and attributes, so a name from a file is never read as markup.

const SVG = "http://www.w3.org/2000/svg";
const PROPERTIES = ["value", "checked", "open"];

/** Such as h("p.note", { id: "one" }, "Text"). An element with another `key` is made anew, and `made` then gets it. */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const hasProps = rest[0]?.constructor === Object && !rest[0].tag;
  const props = hasProps ? { ...rest.shift() } : {};
  props.class = [...classes, props.class].filter(Boolean).join(" ") || null;
  // An absent child keeps its place as empty text, so that its siblings keep theirs.
  const children = rest.flat(Infinity).map((child) => (child?.tag ? child : child || child === 0 ? String(child) : ""));
  return { tag, props, children };
}

export function patch(parent, children) {
  children.forEach((child, at) => {
    let node = parent.childNodes[at];
    if (!node || !fits(node, child)) {
      const made = create(parent, child);
      if (node) node.replaceWith(made);
      else parent.append(made);
      node = made;
    }
    if (child.tag) update(node, child);
    else if (node.data !== child) node.data = child;
  });
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
}

function fits(node, child) {
  if (!child.tag) return node.nodeType === Node.TEXT_NODE;
  return node.localName === child.tag && node.props?.key === child.props.key;
}

function create(parent, child) {
  if (!child.tag) return document.createTextNode(child);
  const isSvg = child.tag === "svg" || parent.namespaceURI === SVG;
  return isSvg ? document.createElementNS(SVG, child.tag) : document.createElement(child.tag);
}

function update(node, { props, children }) {
  const before = node.props;
  node.props = props;
  for (const name of Object.keys({ ...before, ...props })) {
    const value = props[name];
    if (value === before?.[name] || name === "key" || name === "made" || PROPERTIES.includes(name)) continue;
    if (name.startsWith("on")) node[name] = value;
    else if (value == null || (value === false && !name.startsWith("aria-"))) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  if (!props.made) patch(node, children);
  else if (!before) props.made(node);
  for (const name of PROPERTIES) {
    if (name in props && node[name] !== props[name]) node[name] = props[name];
  }
}
