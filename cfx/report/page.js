const { columns, features, units, outcome, queries } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 10, OPTIONS = 5, TOP_FEATURES = 10;
const STATUS = {
  found: "found", partial: "fewer than asked", not_found: "none found", already_met: "already met",
  failed: "the model failed", hidden: "none left by the filters",
};
const says = outcome ? `the predicted ${outcome} is` : "the model says";
let page = 0, shown = [], toPrint = null;

for (const query of queries) {
  for (const [place, option] of [...query.options, ...query.miss ? [query.miss] : []].entries()) {
    option.rank = place + 1;
    option.changes = option.changes.map(([feature, before, after, shift, onward, follows, timed]) =>
      ({ feature, before, after, shift, onward, follows, timed }));
    option.actions = option.changes.filter((change) => !change.follows);
  }
}

const count = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

function tally(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) || 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

const inWords = (option) => sentence(option, (change) => features[change.feature], says);

function beforeAndAfter(query, options) {
  const changed = new Map(options.flatMap((o) => o.changes.map((c) => [c.feature, c.before])));
  const row = (name, now, cells) => make("tr", {}, make("th", {}, name), make("td", {}, now), ...cells);
  return make("div", { class: "scroll" }, make("table", {},
    make("tr", {}, ...["", "Now", ...options.map((o) => `Option ${o.rank}`)].map((t) => make("th", {}, t))),
    ...[...changed].map(([feature, now]) => row(features[feature], now, options.map((option) => {
      const change = option.changes.find((c) => c.feature === feature);
      return make("td", change && !change.follows ? { class: "changed" } : {}, change ? change.after + change.onward : "");
    }))),
    row(outcome ? `Predicted ${outcome}` : "The model says", query.prediction, options.map((o) => make("td", {}, o.prediction)))));
}

function queryCard(item, most = OPTIONS) {
  const { query, options, status } = item;
  const print = make("button", { class: "print" }, "Print");
  print.onclick = () => { toPrint = item; window.print(); };
  const card = make("article", { class: "card" }, print,
    make("h3", {}, `Query ${query.label}`, make("span", { class: `status ${status}` }, STATUS[status])));
  const note = (text) => card.append(make("p", { class: "quiet" }, text));
  if (query.target) card.append(make("p", {}, `Now${outcome && ` ${says}`}${outcome ? "" : ":"} ${query.prediction}. Wanted: ${query.target}.`));
  const first = options.slice(0, most);
  if (first.length) card.append(make("ol", {}, ...first.map((option) => make("li", { value: option.rank }, inWords(option)))));
  // A few options to a table, so that none runs off a printed page.
  for (let start = 0; start < first.length; start += OPTIONS) card.append(beforeAndAfter(query, first.slice(start, start + OPTIONS)));
  const hidden = query.options.length - options.length;
  if (hidden) note(`The filters hide ${count(hidden, "option", "options")}.`);
  if (options.length > most) {
    const more = make("button", { class: "more" }, `Show more (${options.length - most} left)`);
    more.onclick = () => card.replaceWith(queryCard(item, most + 4 * OPTIONS));
    card.append(more);
  }
  if (query.proof === "closest") note("Proved: no answer is closer than option 1.");
  if (query.reason) note(query.reason);
  if (query.miss) card.append(make("p", {}, `Nearest miss, which does not reach the target: ${inWords(query.miss)}`));
  card.append(make("details", {}, make("summary", {}, "All current values"), make("table", {},
    ...columns.map((name, i) => make("tr", {}, make("th", {}, name), make("td", {}, query.cells[i]))))));
  return card;
}

function howItChanges(changes, unit) {
  const shifts = changes.map((c) => c.shift).filter((shift) => shift !== null);
  if (!shifts.length) {
    return tally(changes.map((c) => c.after)).slice(0, 2)
      .map(([level, n]) => `to ${level} in ${Math.round(100 * n / changes.length)}% of them`).join(", ");
  }
  return [["up", 1], ["down", -1]].flatMap(([word, sign]) => {
    const sizes = shifts.filter((shift) => shift * sign > 0).map(Math.abs);
    const share = Math.round(100 * sizes.length / changes.length);
    if (!sizes.length) return [];
    const size = `${word} by about ${Number(median(sizes).toPrecision(3))} ${unit}`.trim();
    return [sizes.length === changes.length ? size : `${size} in ${share}% of them`];
  }).join(", ");
}

function drawFeatures(options) {
  const changes = options.flatMap((option) => option.actions);
  const rows = tally(changes.map((c) => c.feature)).slice(0, TOP_FEATURES).map(([feature, n]) => {
    const share = 100 * n / options.length;
    return make("tr", {}, make("td", {}, features[feature]),
      make("td", { class: "share" }, make("span", { class: "bar", style: `width:${0.8 * share}px` }), `${Math.round(share)}%`),
      make("td", {}, howItChanges(changes.filter((c) => c.feature === feature), units[feature])));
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

function drawPage(most = OPTIONS) {
  const start = page * PAGE, end = Math.min(start + PAGE, shown.length);
  const options = shown.reduce((sum, item) => sum + item.options.length, 0);
  byId("showing").textContent = shown.length
    ? `Showing ${start + 1} to ${end} of ${count(shown.length, "query", "queries")}, with ${count(options, "option", "options")}`
    : `No query ${byId("part") ? `here matches. ${byId("part").textContent}` : "matches."}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = end >= shown.length;
  byId("queries").replaceChildren(...shown.slice(start, end).map((item) => queryCard(item, most)));
}

function statusUnderFilters(query, options) {
  if (options.length === query.options.length) return query.failed ? "failed" : query.status;
  return options.length ? "partial" : "hidden";
}

function drawTotals(options) {
  const statuses = tally(shown.map((item) => item.status)).map(([status, n]) => [n, STATUS[status]]);
  byId("totals").replaceChildren(...[[shown.length, "queries"], ...statuses, [options.length, "options"]]
    .map(([n, label]) => make("div", {}, make("b", {}, n.toLocaleString("en")), label)));
}

// The controls are the only state, so the list matches whatever the browser restores in them.
function applyFilters() {
  const text = byId("find").value.trim().toLowerCase(), status = byId("status").value;
  const cap = Number(byId("cap").value) || Infinity;
  const excluded = new Set([...byId("exclude").querySelectorAll(":checked")].map((box) => Number(box.value)));
  const exact = queries.filter((query) => query.label.toLowerCase() === text);
  const holdsText = (query) => [query.label, ...query.cells].some((cell) => cell.toLowerCase().includes(text));
  shown = (exact.length ? exact : queries.filter(holdsText))
    .map((query) => {
      const options = query.options.filter((o) => o.changed <= cap && !o.actions.some((c) => excluded.has(c.feature)));
      return { query, options, status: statusUnderFilters(query, options) };
    })
    .filter((item) => !status || item.status === status);
  const options = shown.flatMap((item) => item.options);
  byId("excluded-count").textContent = excluded.size ? `(${excluded.size})` : "";
  page = 0;
  drawTotals(options);
  drawFeatures(options);
  drawScatter(options);
  drawPage();
}

function beforePrinting() {
  const item = toPrint || (shown.length === 1 && shown[0]);
  document.body.classList.toggle("one-applicant", Boolean(item));
  if (item) {
    byId("letter").replaceChildren(queryCard(item, Infinity));
    byId("letter").querySelector("details").open = true;
  } else drawPage(Infinity);
}

function afterPrinting() {
  toPrint = null;
  byId("letter").replaceChildren();
  drawPage();
}

byId("status").append(...Object.entries(STATUS).map(([status, words]) => make("option", { value: status }, words)));
for (const [feature] of tally(queries.flatMap((q) => q.options.flatMap((o) => o.actions.map((c) => c.feature))))) {
  byId("exclude").append(make("label", {}, make("input", { type: "checkbox", value: feature }), features[feature]));
}
for (const id of ["find", "cap", "status", "exclude"]) byId(id).oninput = applyFilters;
byId("previous").onclick = () => { page -= 1; drawPage(); };
byId("next").onclick = () => { page += 1; drawPage(); };
addEventListener("pageshow", () => setTimeout(applyFilters));
addEventListener("beforeprint", beforePrinting);
addEventListener("afterprint", afterPrinting);
applyFilters();
