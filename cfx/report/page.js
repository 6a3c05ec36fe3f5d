const { columns, features, sizes, outcome, queries } = JSON.parse(document.getElementById("data").textContent);
const PAGE = 10, OPTIONS = 5, TOP_FEATURES = 10;
const STATUS = {
  found: "found", partial: "fewer than asked", not_found: "none found", impossible: "proved to have none",
  already_met: "already met", failed: "the model failed", hidden: "options hidden by the filters",
};
const ALL_HIDDEN = "The filters hide every option in this report. Others may exist: a new run with these " +
  "limits as constraints would look for them.";
const CANNOT_PRINT = "Printing is blocked inside this frame. Download the report, open it, and print from there.";
let page = 0, shown = [], toPrint = null, printings = 0;

for (const query of queries) {
  for (const [place, option] of query.options.entries()) {
    option.rank = place + 1;
    option.changes = option.changes.map(([feature, before, after, shift, onward, follows]) =>
      ({ feature, before, after, shift, onward, follows }));
    option.actions = option.changes.filter((change) => !change.follows);
  }
}

const count = (n, one, many) => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

// Never 0% or 100% for what is not.
const percent = (share) =>
  share > 0 && share < 0.005 ? "under 1%" : share < 1 && share >= 0.995 ? "over 99%" : `${Math.round(100 * share)}%`;

function tally(items) {
  const counts = new Map();
  for (const item of items) counts.set(item, (counts.get(item) || 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

const median = (values) => values.sort((a, b) => a - b)[values.length >> 1];

// A sandboxed frame, such as MLflow's, ignores print() without an error.
function printLetter(query, button) {
  const before = printings;
  toPrint = query;
  window.print();
  if (printings > before || window.top === window) return;
  toPrint = null;
  button.replaceWith(make("p", { class: "notice", role: "alert" }, CANNOT_PRINT));
}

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
  const print = make("button", { class: "print" }, query.letter ? "Print letter" : "Print");
  print.onclick = () => printLetter(query, print);
  const card = make("article", { class: "card" }, print,
    make("h3", {}, `Query ${query.label}`, make("span", { class: `status ${status}` }, STATUS[status])));
  const note = (text) => card.append(make("p", { class: "quiet" }, text));
  if (query.target) card.append(make("p", {}, `Now: ${query.prediction}. Wanted: ${query.target}.`));
  if (query.reasons.length) card.append(make("p", {}, `What counts most against it: ${query.reasons.join("; ")}.`));
  const first = options.slice(0, most);
  if (first.length) card.append(make("ol", {}, ...first.map((option) => make("li", { value: option.rank }, inFull(option)))));
  // A few options to a table, so that none runs off a printed page.
  for (let start = 0; start < first.length; start += OPTIONS) card.append(beforeAndAfter(query, first.slice(start, start + OPTIONS)));
  const hidden = query.options.length - options.length;
  if (hidden) note(options.length ? `The filters hide ${count(hidden, "option", "options")}.` : ALL_HIDDEN);
  if (options.length > most) {
    const more = make("button", { class: "more" }, `Show more (${options.length - most} left)`);
    more.onclick = () => card.replaceWith(queryCard(item, most + 4 * OPTIONS));
    card.append(more);
  }
  if (query.proof === "closest") note("Proved: no answer is closer than option 1.");
  if (status === "impossible") note("Proved: no change within the constraints reaches the target.");
  if (query.reason) note(query.reason);
  if (query.miss) card.append(make("p", {}, `Nearest miss, which does not reach the target: ${query.miss.text}`));
  card.append(make("details", {}, make("summary", {}, "All current values"), make("table", { class: "values" },
    ...columns.map((name, i) => make("tr", {}, make("th", {}, name), make("td", {}, query.cells[i]))))));
  return card;
}

function howItChanges(changes, pattern) {
  const shifts = changes.map((c) => c.shift).filter((shift) => shift !== null);
  if (!shifts.length) {
    return tally(changes.map((c) => c.after)).slice(0, 2)
      .map(([level, n]) => `to ${level} in ${percent(n / changes.length)} of them`).join(", ");
  }
  return [["up", 1], ["down", -1]].flatMap(([word, sign]) => {
    const moves = shifts.filter((shift) => shift * sign > 0).map(Math.abs);
    if (!moves.length) return [];
    const size = `${word} by about ${pattern.replace("#", Number(median(moves).toPrecision(3)))}`;
    return [moves.length === changes.length ? size : `${size} in ${percent(moves.length / changes.length)} of them`];
  }).join(", ");
}

function drawFeatures(options) {
  const changes = options.flatMap((option) => option.actions);
  const rows = tally(changes.map((c) => c.feature)).slice(0, TOP_FEATURES).map(([feature, n]) => {
    const share = n / options.length;
    return make("tr", {}, make("td", {}, features[feature]),
      make("td", { class: "share" }, make("span", { class: "bar", style: `width:${60 * share}px` }), percent(share)),
      make("td", {}, howItChanges(changes.filter((c) => c.feature === feature), sizes[feature])));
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

function drawPage(inPrint = false) {
  const start = inPrint ? 0 : page * PAGE, end = inPrint ? shown.length : Math.min(start + PAGE, shown.length);
  const options = shown.reduce((sum, item) => sum + item.options.length, 0);
  byId("showing").textContent = shown.length
    ? `Showing ${start + 1} to ${end} of ${count(shown.length, "query", "queries")}, with ${count(options, "option", "options")}`
    : `No query ${byId("part") ? `here matches. ${byId("part").textContent}` : "matches."}`;
  byId("previous").disabled = page === 0;
  byId("next").disabled = end >= shown.length;
  byId("queries").replaceChildren(...shown.slice(start, end).map((item) => queryCard(item, inPrint ? Infinity : OPTIONS)));
}

function statusUnderFilters(query, options) {
  if (query.failed) return "failed";
  if (query.proof === "impossible") return "impossible";
  if (options.length === query.options.length) return query.status;
  return options.length ? "partial" : "hidden";
}

function drawTotals(options) {
  const statuses = tally(shown.map((item) => item.status)).map(([status, n]) => [n, STATUS[status]]);
  byId("totals").replaceChildren(...[
    [shown.length, shown.length === 1 ? "query" : "queries"], ...statuses,
    [options.length, options.length === 1 ? "option" : "options"],
  ]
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
  const hidden = shown.reduce((sum, item) => sum + item.query.options.length, 0) - options.length;
  byId("filtered").textContent = hidden ? `The filters hide ${count(hidden, "option", "options")}. A letter has all of its own.` : "";
  page = 0;
  drawTotals(options);
  drawFeatures(options);
  drawScatter(options);
  drawPage();
}

function beforePrinting() {
  const query = toPrint || (shown.length === 1 && shown[0].query);
  printings += 1;
  document.body.classList.toggle("one-applicant", Boolean(query));
  if (query?.letter) byId("letter").innerHTML = query.letter;  // in which Jinja has escaped the user's text
  else if (query) byId("letter").replaceChildren(queryCard({ query, options: query.options, status: statusUnderFilters(query, query.options) }, Infinity));
  else drawPage(true);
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
