// A field shows one column, or all those of a one-hot block. `read` gives a value for each.
const isSame = (some, others) => some.every((value, i) => value === others[i]);

function newField(columns, { label, levels }, place) {
  const [column] = columns, id = `field-${place}`;
  const input = levels.length
    ? make("select", { id })
    : make("input", { id, autocomplete: "off", ...column.number && !(column.range?.[0] < 0) && { inputmode: "decimal" } });
  const rule = make("select", { "aria-label": `May ${label} change?` },
    ...Object.entries({ free: column.timed ? "With time" : "Yes", costly: "If need be", locked: "No" })
      .map(([value, text]) => make("option", { value }, text)));
  const isFixed = columns.every((its) => its.fixed);
  input.readOnly = Boolean(column.by_formula);
  rule.disabled = isFixed;
  const [bar, turn, note] = ["range", "turn quiet", "note"].map((its) => make("div", { class: its }));
  note.id = `${id}-note`;
  input.setAttribute("aria-describedby", note.id);
  const hasBar = column.range && !levels.length && !column.by_formula;
  byId("fields").append(make("div", { class: "field" },
    make("span", {}, make("label", { for: id }, label), column.unit && !levels.length ? make("span", { class: "quiet" }, ` (${column.unit})`) : ""),
    input, column.by_formula ? make("span", { class: "quiet" }, "Follows") : rule,
    ...hasBar ? [bar, turn] : [], note));
  return { columns, column, label, levels, input, rule, isFixed, bar, turn, note, choices: [] };
}

function fieldsOf({ columns, blocks }) {
  return columns.flatMap((column, place) => {
    const block = blocks.find((its) => its.columns.includes(column.name));
    if (!block) return newField([column], { label: column.label, levels: column.levels.map(([value, text]) => [[value], text]) }, place);
    const members = block.columns.map((name) => columns.find((its) => its.name === name));
    return column === members[0] ? newField(members, block, place) : [];
  });
}

function fill(field, row) {
  const values = field.columns.map((column) => row[column.name] ?? null);
  if (!field.levels.length) {
    field.input.value = values[0] === null ? "" : field.column.number ? writeNumber(values[0]) : values[0];
    field.filled = [field.input.value, values[0]];
    return;
  }
  field.choices = [[values.map(() => null), "(blank)"], ...field.levels];
  if (!field.choices.some(([its]) => isSame(its, values))) field.choices.push([values, values.join(", "), "new"]);
  field.input.replaceChildren(...field.choices.map(([, text], value) => make("option", { value }, text)));
  field.input.value = field.choices.findIndex(([its]) => isSame(its, values));
}

// Gives { values }, with any `remark` on them; or else { problem }.
function read({ column, levels, input, choices, filled }) {
  if (levels.length) {
    const [values, , isNew] = choices[input.value];
    return isNew && values.length === 1 && !column.whole ? { problem: "The training rows never have this. Choose another." } : { values };
  }
  if (!column.number) return { values: [input.value === "" ? null : input.value] };
  const { value, problem, remark } = input.value === filled[0] ? { value: filled[1] } : readNumber(input.value, column.whole);
  if (problem) return { problem };
  const [low, high] = column.range ?? [-Infinity, Infinity];
  const isOutside = value !== null && (value < low || value > high) && !column.codes.includes(value);
  const outside = `Outside the training range, ${writeNumber(low)} to ${writeNumber(high)}.`;
  const remarks = [remark, column.meanings?.[value] && `This means: ${column.meanings[value]}.`, isOutside && outside];
  return { values: [value], isOutside, remark: remarks.filter(Boolean).join(" ") };
}

function drawTurns({ column, bar, turn }, found, value) {
  if (!column.range) return;
  const [low, high] = column.range;
  const at = (its) => 100 * Math.min(Math.max((its - low) / (high - low || 1), 0), 1);
  bar.title = `${writeNumber(low)} to ${writeNumber(high)}`;
  bar.replaceChildren(
    ...(found?.stretches ?? []).map(([from, to]) => make("i", { style: `left:${at(from)}%;width:${at(to) - at(from)}%` })),
    value === null ? "" : make("b", { style: `left:${at(value)}%` }));
  turn.textContent = found?.text ?? "";
}
