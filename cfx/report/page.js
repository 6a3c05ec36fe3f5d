"use strict";
const { columns, queries } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 10, OPTIONS = 5, TOP_FEATURES = 10;
const STATUS = {
  found: "found", partial: "fewer than asked", not_found: "none found", already_met: "already met",
};
const excluded = new Set();
let page = 0, shown = [];

const byId = (id) => document.getElementById(id);
const count = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

// Children are appended as nodes or text, never parsed as markup.
function make(tag, attributes, ...children) {
  const drawn = ["line", "circle", "text"].includes(tag);
  const node = drawn ? document.createElementNS(byId("scatter").namespaceURI, tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

function tally(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) || 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

function sentence(option) {
  const parts = option.changes.map(([column, before, after, shift]) => {
    const verb = shift === null ? "change" : shift > 0 ? "raise" : "lower";
    return `${verb} ${columns[column]} from ${before} to ${after}`;
  });
  const text = new Intl.ListFormat("en").format(parts);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}, and the model says ${option.prediction}.`
    + (option.copied ? " This is the whole record of a training row." : "");
}

function beforeAndAfter(query, options) {
  const changed = [...new Set(options.flatMap((o) => o.changes.map((c) => c[0])))].sort((a, b) => a - b);
  const row = (name, now, cells) => make("tr", {}, make("th", {}, name), make("td", {}, now), ...cells);
  return make("table", {},
    make("tr", {}, ...["", "Now", ...options.map((_, i) => `Option ${i + 1}`)].map((t) => make("th", {}, t))),
    ...changed.map((column) => row(columns[column], query.cells[column], options.map((option) => {
      const change = option.changes.find((c) => c[0] === column);
      return make("td", change ? { class: "changed" } : {}, change ? change[2] : "");
    }))),
    row("The model says", query.prediction, options.map((o) => make("td", {}, o.prediction))));
}

function queryCard({ query, options }, most = OPTIONS) {
  const card = make("article", { class: "card" },
    make("h3", {}, `Query ${query.label}`, make("span", { class: `status ${query.status}` }, STATUS[query.status])));
  if (query.target) card.append(make("p", {}, `Now: ${query.prediction}. Wanted: ${query.target}.`));
  const first = options.slice(0, most);
  if (first.length) {
    card.append(make("ol", {}, ...first.map((option) => make("li", {}, sentence(option)))),
      make("div", { class: "scroll" }, beforeAndAfter(query, first)));
  }
  const hidden = query.options.length - options.length;
  if (hidden) card.append(make("p", { class: "quiet" }, `The filters hide ${count(hidden, "option", "options")}.`));
  if (options.length > most) {
    const more = make("button", { class: "more" }, `Show more (${options.length - most} left)`);
    more.onclick = () => card.replaceWith(queryCard({ query, options }, most + 4 * OPTIONS));
    card.append(more);
  }
  if (query.reason) card.append(make("p", { class: "quiet" }, query.reason));
  if (query.miss) card.append(make("p", {}, `Nearest miss, which does not reach the target: ${sentence(query.miss)}`));
  card.append(make("details", {}, make("summary", {}, "All current values"), make("table", {},
    ...columns.map((name, i) => make("tr", {}, make("th", {}, name), make("td", {}, query.cells[i]))))));
  return card;
}

function howItChanges(changes) {
  const shifts = changes.map((c) => c[3]).filter((shift) => shift !== null);
  if (!shifts.length) {
    return tally(changes.map((c) => c[2])).slice(0, 2)
      .map(([level, n]) => `to ${level} (${Math.round(100 * n / changes.length)}%)`).join(", ");
  }
  return [["up", 1], ["down", -1]].flatMap(([word, sign]) => {
    const sizes = shifts.filter((shift) => shift * sign > 0).map(Math.abs);
    const share = Math.round(100 * sizes.length / changes.length);
    return sizes.length ? [`${word} by about ${Number(median(sizes).toPrecision(3))} (${share}%)`] : [];
  }).join(", ");
}

function drawFeatures(options) {
  const changes = options.flatMap((option) => option.changes);
  const rows = tally(changes.map((c) => c[0])).slice(0, TOP_FEATURES).map(([column, n]) => {
    const share = 100 * n / options.length;
    return make("tr", {}, make("td", {}, columns[column]),
      make("td", { class: "share" }, make("span", { class: "bar", style: `width:${0.8 * share}px` }), `${Math.round(share)}%`),
      make("td", {}, howItChanges(changes.filter((c) => c[0] === column))));
  });
  byId("features").replaceChildren(make("tr", {}, ...["Feature", "Share of options", "How"].map((t) => make("th", {}, t))), ...rows);
}

function drawScatter(options) {
  const most = options.reduce((m, o) => Math.max(m, o.changed), 1);
  const reach = options.reduce((m, o) => Math.max(m, 1 - o.closeness), 0.004);
  const step = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25].find((s) => 4 * s >= reach);
  const x = (changed) => 60 + 350 * (changed - 0.5) / most;
  const y = (closeness) => 14 + 200 * (1 - closeness) / (4 * step);
  const marks = [
    make("text", { x: 235, y: 254, "text-anchor": "middle" }, "Features changed"),
    make("text", { transform: "translate(12 114) rotate(-90)", "text-anchor": "middle" }, "Closeness (1 is the same)"),
  ];
  for (let i = 0; i <= 4; i++) {
    const level = 1 - i * step;
    marks.push(make("line", { x1: 60, x2: 410, y1: y(level), y2: y(level) }),
      make("text", { x: 54, y: y(level) + 4, "text-anchor": "end" }, level.toFixed(step < 0.01 ? 3 : 2)));
  }
  for (let n = 1; n <= most; n += Math.ceil(most / 10)) {
    marks.push(make("text", { x: x(n), y: 234, "text-anchor": "middle" }, String(n)));
  }
  const spots = tally(options.map((o) => `${x(o.changed)} ${4 * Math.round(y(o.closeness) / 4)}`));
  for (const [spot, n] of spots) {
    const [cx, cy] = spot.split(" ");
    marks.push(make("circle", { cx, cy, r: 3 + 7 * Math.sqrt((n - 1) / spots[0][1]) }));
  }
  byId("scatter").replaceChildren(...marks);
}

function drawPage() {
  const start = page * PAGE, end = Math.min(start + PAGE, shown.length);
  const options = shown.reduce((sum, item) => sum + item.options.length, 0);
  byId("showing").textContent = shown.length
    ? `Showing ${start + 1} to ${end} of ${count(shown.length, "query", "queries")}, with ${count(options, "option", "options")}`
    : "No query matches.";
  byId("previous").disabled = page === 0;
  byId("next").disabled = end >= shown.length;
  byId("queries").replaceChildren(...shown.slice(start, end).map((item) => queryCard(item)));
}

function applyFilters() {
  const text = byId("find").value.trim().toLowerCase(), status = byId("status").value;
  const cap = Number(byId("cap").value) || Infinity;
  const exact = queries.filter((query) => query.label.toLowerCase() === text);
  const holdsText = (query) => [query.label, ...query.cells].some((cell) => cell.toLowerCase().includes(text));
  shown = (exact.length ? exact : queries.filter(holdsText))
    .filter((query) => !status || query.status === status)
    .map((query) => ({
      query,
      options: query.options.filter((o) => o.changed <= cap && !o.changes.some((c) => excluded.has(c[0]))),
    }));
  const options = shown.flatMap((item) => item.options);
  byId("excluded-count").textContent = excluded.size ? `(${excluded.size})` : "";
  page = 0;
  drawFeatures(options);
  drawScatter(options);
  drawPage();
}

const everyOption = queries.flatMap((query) => query.options);
const statuses = tally(queries.map((query) => query.status));
byId("totals").append(...[
  [queries.length, "queries"], ...statuses.map(([status, n]) => [n, STATUS[status]]), [everyOption.length, "options"],
].map(([n, label]) => make("div", {}, make("b", {}, n.toLocaleString("en")), label)));
byId("status").append(...statuses.map(([status]) => make("option", { value: status }, STATUS[status])));
for (const [column] of tally(everyOption.flatMap((option) => option.changes.map((c) => c[0])))) {
  const box = make("input", { type: "checkbox" });
  box.onchange = () => { box.checked ? excluded.add(column) : excluded.delete(column); applyFilters(); };
  byId("exclude").append(make("label", {}, box, columns[column]));
}
for (const id of ["find", "cap", "status"]) byId(id).oninput = applyFilters;
byId("previous").onclick = () => { page -= 1; drawPage(); };
byId("next").onclick = () => { page += 1; drawPage(); };
applyFilters();
