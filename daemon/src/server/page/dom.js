// Nodes, and the page's address.

const byId = id => document.getElementById(id);

// Strings are appended as text nodes, so that no name or message is ever taken for markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(typeof attributes === "string" ? {class: attributes} : attributes)) {
    if (value || value === 0) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter(Boolean));
  return node;
}

// `attributes` may be just the class.
const element = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
const drawn = (tag, attributes, ...children) => filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const notice = (kind, ...children) => element("p", `notice ${kind}`, ...children);

// Replacing a node takes away the focus, or a selection that someone is about to copy.
function show(id, ...children) {
  const [place, fresh, selection] = [byId(id), children.flat().filter(Boolean), getSelection()];
  const isSame = fresh.length === place.childNodes.length && fresh.every((node, at) => node.isEqualNode(place.childNodes[at]));
  if (!isSame && (selection.isCollapsed || !selection.containsNode(place, true))) place.replaceChildren(...fresh);
}

// All that the reader has chosen is in the address, so that it can be sent to someone else.
const chosen = key => new URLSearchParams(location.hash.slice(1)).get(key);

function address(changes) {
  const choices = {...Object.fromEntries(new URLSearchParams(location.hash.slice(1))), ...changes};
  return `#${new URLSearchParams(Object.entries(choices).filter(([, value]) => value))}`;
}

const choice = (changes, isCurrent, ...children) => element("a", {href: address(changes), "aria-current": isCurrent}, ...children);
