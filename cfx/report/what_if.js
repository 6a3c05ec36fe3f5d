const PAUSE_MS = 200, OPTIONS = 3, COSTLY = 5;
let model, fields = [], timer, latest = 0;

async function ask(path, body) {
  const headers = { "Content-Type": "application/json" };
  if (byId("token").value) headers.Authorization = `Bearer ${byId("token").value}`;
  const response = await fetch(path, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (response.status === 401) byId("sign-in").hidden = false;
  if (!response.ok) throw new Error(response.status === 401 ? "Enter the server's token." : answer.detail);
  return answer;
}

const choices = (texts) => texts.map((text, i) => make("option", { value: i }, text));

function field(column, place) {
  const id = `field-${place}`;
  const input = column.levels.length
    ? make("select", { id }, make("option", { value: "" }, "(blank)"), ...choices(column.levels.map((level) => level[1])))
    : make("input", column.number ? { id, type: "number", step: "any" } : { id });
  const rule = make("select", { "aria-label": `May ${column.label} change?` },
    ...["free", "costly", "locked"].map((word) => make("option", { value: word }, word === "free" && column.timed ? "with time" : word)));
  if (column.fixed) Object.assign(rule, { value: "locked", disabled: true });
  byId("fields").append(make("div", { class: "field" }, make("label", { for: id }, column.label), input, rule));
  return { column, input, rule };
}

function valueOf({ column, input }) {
  if (input.value === "") return null;
  if (column.levels.length) return column.levels[input.value][0];
  return column.number ? Number(input.value) : input.value;
}

function fill(row) {
  for (const { column, input } of fields) {
    const value = row[column.name] ?? "";
    const level = column.levels.findIndex(([its]) => its === value);
    input.value = column.levels.length ? (level < 0 ? "" : level) : value;
  }
}

function wanted() {
  if (model.classes.length) return model.classes[byId("target").value]?.[0] ?? null;
  const bounds = ["low", "high"].map((id) => byId(id).value === "" ? null : Number(byId(id).value));
  return bounds.some((bound) => bound !== null) ? bounds : null;
}

async function refresh() {
  const turn = ++latest;  // an answer to an earlier edit is dropped
  const named = (word) => fields.filter((f) => !f.column.fixed && f.rule.value === word).map((f) => f.column.name);
  const rows = [Object.fromEntries(fields.map((f) => [f.column.name, valueOf(f)]))], target = wanted();
  const constraints = { fixed: named("locked"), costs: Object.fromEntries(named("costly").map((name) => [name, COSTLY])) };
  const show = (id, ...children) => { if (turn === latest) byId(id).replaceChildren(...children); };
  for (const id of ["problem", "advice", "prediction"]) show(id);
  if (Object.values(rows[0]).every((value) => value === null)) return show("reason", "Type a row to begin.");
  show("reason", "Looking for advice…");
  try {
    const untargeted = target === null && !model.has_target && !model.classes.length;
    const { predictions, notes } = await ask("predict", { rows, target: untargeted ? { higher_by: 0 } : target });
    show("prediction", predictions[0].text);
    show("problem", notes.join(" "));
    if (untargeted) return show("reason", "Give the wanted range to get advice.");
    const [query] = (await ask("advice", { rows, target, constraints, k: OPTIONS })).queries;
    show("advice", ...query.options.map((option) => make("li", {}, sentence(option, (c) => c.feature, "the model says"))));
    show("reason", query.reason);
  } catch (error) {
    show("reason");
    show("problem", error.message);
  }
}

async function start() {
  try {
    model = await ask("columns");
  } catch (error) {
    return byId("problem").replaceChildren(error.message);
  }
  byId("fields").replaceChildren();
  fields = model.columns.map(field);
  byId("assumptions").replaceChildren(...model.assumptions.map((text) => make("li", {}, text)));
  byId("example").replaceChildren(...choices([...model.examples.map((_, i) => `Example ${i + 1}`), "An empty row"]));
  const usual = model.has_target || model.classes.length === 2 ? [make("option", { value: "" }, model.target || "the other class")] : [];
  byId("target").replaceChildren(...usual, ...choices(model.classes.map((its) => its[1])));
  byId(model.classes.length ? "class-target" : "number-target").hidden = false;
  fill(model.examples[0] ?? {});
  refresh();
}

document.body.oninput = ({ target }) => {
  clearTimeout(timer);
  if (target.id === "example") fill(model.examples[target.value] ?? {});
  timer = setTimeout(target.id === "token" ? start : refresh, PAUSE_MS);
};
start();
