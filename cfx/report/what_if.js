const PAUSE_MS = 250, OPTIONS = 3, OPTIONS_FOR_LOCKS = 10, COSTLY = 5, NAMED = 4;
const MARGIN = "These options leave a safety margin, so they go further than the bars show to be needed.";
let model, fields = [], timer, latest = 0;
let start;  // the row from which edits are measured, so that consequences can follow them

class Trouble extends Error {
  constructor(message, canRetry = true) {
    super(message);
    this.canRetry = canRetry;
  }
}

async function ask(path, body) {
  const token = byId("token").value.trim(), headers = { "Content-Type": "application/json" };
  const wrongToken = new Trouble("That token is not the server's. Check it, and type it again.", false);
  if (/[^!-~]/.test(token)) throw wrongToken;
  if (token) headers.Authorization = `Bearer ${token}`;
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) })
    .catch(() => { throw new Trouble("The server cannot be reached. Check your connection."); });
  const answer = await response.json().catch(() => null);
  if (response.ok && answer) return answer;
  if (response.status === 401) {
    byId("sign-in").hidden = false;
    throw token ? wrongToken : new Trouble("This server needs a token. Type it in.", false);
  }
  if (response.status < 500 && answer?.detail) throw new Trouble(inLabels(answer.detail), false);
  throw new Trouble(`The server is not answering just now (status ${response.status}).`);
}

function inLabels(message) {
  const column = model?.columns.find(({ name }) => message.startsWith(`rows[0].${name} `));
  return column ? column.label + message.slice(`rows[0].${column.name}`.length) : message.replace(/^In query 0: /, "");
}

function button(text, onclick) {
  return Object.assign(make("button", { type: "button" }, text), { onclick });
}

function listed(some) {
  const labels = some.map((field) => field.label);
  const shown = labels.length > NAMED ? [...labels.slice(0, NAMED - 1), `${labels.length - NAMED + 1} more`] : labels;
  return new Intl.ListFormat("en").format(shown);
}

function show(parts) {
  for (const [id, children] of Object.entries(parts)) byId(id).replaceChildren(...[children].flat());
}

function showNoVerdict(text, problem = []) {
  byId("verdict").className = "card";
  for (const field of fields) {
    drawTurns(field, null, null);
    if (field.column.by_formula) fill(field, {});
  }
  show({ prediction: text, problem, cautions: [], advice: [], reason: [], why: [] });
}

function showTrouble(error, retry) {
  showNoVerdict("No verdict", [`${error.message} `, error.canRetry ? button("Try again", retry) : ""]);
}

function wanted() {
  if (model.classes.length) return byId("class-target").hidden ? null : model.classes[byId("target").value][0];
  const bounds = ["low", "high"].map((id) => readNumber(byId(id).value, false));
  const problem = bounds.find((its) => its.problem)?.problem;
  if (problem) throw new Trouble(`In the goal: ${problem}`, false);
  return bounds.some((its) => its.value !== null) ? bounds.map((its) => its.value) : null;
}

// The row in the form, with each field's remark put beside it.
function readForm() {
  const row = {}, form = { row, unread: [], blank: [], outside: [] };
  for (const field of fields) {
    const { values = [], problem, remark, isOutside } = read(field);
    field.note.textContent = problem || remark || "";
    field.input.setAttribute("aria-invalid", Boolean(problem));
    values.forEach((value, i) => { row[field.columns[i].name] = value; });
    if (problem) form.unread.push(field);
    else if (values.every((value) => value === null)) form.blank.push(field);
    if (isOutside) form.outside.push(field);
  }
  return form;
}

function showVerdict(look) {
  for (const field of fields) if (field.column.follows && !field.isEdited) fill(field, look.row);
  const { row, blank, outside } = readForm();
  for (const field of fields) drawTurns(field, look.turns[field.column.name], row[field.column.name]);
  byId("verdict").className = look.met === null ? "card" : look.met ? "card met" : "card unmet";
  const chosen = !byId("class-target").hidden && byId("target").selectedOptions[0].text;
  const cautions = [
    outside.length && `Outside the training range, so the verdict means little: ${listed(outside)}.`,
    blank.length && `Left blank, and scored as unknown: ${listed(blank)}.`,
  ];
  show({
    prediction: look.text, problem: [], cautions: cautions.filter(Boolean).join(" "),
    goal: look.goal && look.goal !== chosen ? `Goal: ${look.goal}` : [],
  });
}

const under = (word) => fields.filter((field) => !field.isFixed && field.rule.value === word);
const namesOf = (some) => some.flatMap((field) => field.columns.map((column) => column.name));

async function adviceFor(row, target, locked, costly, k) {
  const constraints = { fixed: namesOf(locked), costs: Object.fromEntries(namesOf(costly).map((name) => [name, COSTLY])) };
  return (await ask("advice", { rows: [row], target, constraints, k })).queries[0];
}

// The fewest of the user's own locks that stand between the row and an option.
async function locksInTheWay(row, target) {
  const locked = under("locked");
  if (!locked.length) return [];
  const { options } = await adviceFor(row, target, [], locked, OPTIONS_FOR_LOCKS);
  const moved = options.map((option) => locked.filter((field) => namesOf([field]).some((name) => option.row[name] !== row[name])));
  return moved.sort((a, b) => a.length - b.length)[0] ?? [];
}

function whyNone(query, locks) {
  const open = () => { for (const field of locks) field.rule.value = "free"; refresh(); };
  const verdict = query.failed ? query.reason
    : query.proof === "impossible" ? "No change that is allowed meets the goal." : "No way to meet the goal was found.";
  return [
    make("p", {}, verdict),
    locks.length ? make("p", {}, `There is one if ${listed(locks)} may change. `, button("Allow it", open)) : "",
    query.miss ? make("p", {}, `The nearest miss, which does not meet the goal: ${query.miss.text}`) : "",
    make("details", { class: "quiet" }, make("summary", {}, "What the search reported"), query.reason),
  ];
}

async function refresh() {
  clearTimeout(timer);
  const turn = ++latest, isStale = () => turn !== latest;  // an answer to an earlier edit is dropped
  const { row, unread, blank } = readForm();
  document.body.classList.add("busy");
  try {
    if (unread.length) return showNoVerdict("No verdict", `Correct this first: ${listed(unread)}.`);
    if (blank.length === fields.length) return showNoVerdict("Fill in the form to begin");
    const target = wanted();
    const unedited = fields.filter((field) => field.column.follows && !field.isEdited);
    for (const name of namesOf(unedited)) row[name] = start[name];
    const look = await ask("what_if", { rows: [row], start, target });
    if (isStale()) return;
    showVerdict(look);
    const idle = look.met === null ? "Type a goal to get options." : "The goal is met, so nothing needs to change.";
    show({ advice: [], why: [], reason: look.met === false ? "Looking for options…" : idle });
    if (look.met !== false) return;
    const query = await adviceFor(look.row, target, under("locked"), under("costly"), OPTIONS);
    const locks = query.options.length || isStale() ? [] : await locksInTheWay(look.row, target);
    if (isStale()) return;
    show({
      advice: query.options.map((option) => make("li", {}, `${inFull(option)} `, button("Apply", () => load({ ...look.row, ...option.row })))),
      reason: query.options.length ? make("p", { class: "quiet" }, model.has_margin ? MARGIN : "") : whyNone(query, locks),
    });
    const { reasons } = await ask("reasons", { rows: [look.row], target });
    if (!isStale() && reasons.length) show({ why: `What counts most against it: ${reasons.map((its) => its.text).join("; ")}.` });
  } catch (error) {
    if (!isStale()) showTrouble(error, refresh);
  } finally {
    if (!isStale()) document.body.classList.remove("busy");
  }
}

function load(row) {
  start = Object.fromEntries(model.columns.map(({ name }) => [name, row[name] ?? null]));
  for (const field of fields) {
    fill(field, row);
    field.isEdited = false;
  }
  refresh();
}

const loadExample = () => load(model.examples[byId("example").value] ?? {});

function reset() {
  for (const field of fields) field.rule.value = field.isFixed ? "locked" : "free";
  loadExample();
}

async function begin() {
  if (model) return refresh();
  try {
    model = await ask("columns");
  } catch (error) {
    return showTrouble(error, begin);
  }
  byId("fields").replaceChildren();
  fields = fieldsOf(model);
  const choices = (texts) => texts.map((text, value) => make("option", { value }, text));
  show({
    assumptions: model.assumptions.map((text) => make("li", {}, text)),
    example: choices([...model.verdicts.map(({ text }, i) => `Example ${i + 1}: ${text}`), "An empty form"]),
    target: choices(model.classes.map(([, text]) => text)),
  });
  byId("example").value = Math.max(model.verdicts.findIndex((its) => its.declined), 0);
  byId("target").value = model.usual_class;
  byId("class-target").hidden = model.usual_class === null;
  byId("number-target").hidden = model.classes.length > 0;
  byId("limits").hidden = !model.assumptions.length;
  byId("controls").hidden = byId("form").hidden = byId("result").hidden = false;
  reset();
}

document.body.oninput = ({ target }) => {
  if (target.id === "example") return loadExample();
  const field = fields.find((its) => its.input === target);
  if (field) field.isEdited = true;
  latest += 1;
  document.body.classList.add("busy");
  clearTimeout(timer);
  timer = setTimeout(target.id === "token" ? begin : refresh, PAUSE_MS);
};
byId("reset").onclick = reset;
begin();
