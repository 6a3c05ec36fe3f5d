"use strict";
const byId = (id) => document.getElementById(id);

// Children are appended as nodes or text, never parsed as markup.
function make(tag, attributes, ...children) {
  const drawn = ["line", "circle", "text"].includes(tag);
  const node = drawn ? document.createElementNS(byId("scatter").namespaceURI, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const inFull = (option) => [option.text, option.holds, ...option.caveats].filter(Boolean).join(" ");
