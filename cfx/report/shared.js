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

const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const listed = (parts) => new Intl.ListFormat("en").format(parts);

function sentence(option, nameOf, says) {
  const move = (c) => `${nameOf(c)} from ${c.before} to ${c.after}${c.onward}`;
  const wait = option.changes.find((c) => c.timed && !c.follows);
  const own = option.changes.filter((c) => !c.follows && !c.timed);
  const actions = own.map((c) => `${c.shift === null ? "change" : c.shift > 0 ? "raise" : "lower"} ${move(c)}`);
  const states = own.map((c) => `${nameOf(c)} ${c.shift === null ? "changed to" : "at"} ${c.after}${c.onward}`);
  const opening = wait
    ? `In ${wait.after}${wait.onward}, with ${listed(states) || "nothing else changed"},`
    : `${capitalised(listed(actions))}, and`;
  const effects = option.changes.filter((c) => c.follows).map(move);
  return [
    `${opening} ${says} ${option.prediction}.`,
    ...effects.length ? [`That also takes ${listed(effects)}.`] : [],
    ...option.holds ? [option.holds] : [],
    ...option.caveats,
  ].join(" ");
}
