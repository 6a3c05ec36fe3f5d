// Numbers as people type them. What could mean two things is refused, never guessed.
const POINT = new Intl.NumberFormat(navigator.language, { numberingSystem: "latn" }).format(1.5)[1] === "," ? "," : ".";
const PLAIN = /^(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
const TWO_WAYS = /^([1-9]\d{0,2})([.,])(\d{3})$/;
const GROUPED = /^([1-9]\d{0,2}([.,' ])(?:\d{2,3}\2)*\d{3})(?:(?!\2)[.,](\d+))?$/;

const writeNumber = (value) => String(value).replace(".", POINT);

// Gives { value }, with null for a blank; or else { problem }.
function readNumber(typed, isWhole) {
  const [, sign, digits] = typed.trim().replace(/\s/g, " ").replace("−", "-").replaceAll("’", "'").match(/^([+-]?)(.*)$/s);
  if (!sign && !digits) return { value: null };
  const doubt = digits.match(TWO_WAYS), grouped = digits.match(GROUPED);
  if (doubt && (doubt[2] !== POINT || isWhole)) {
    const fraction = Number(`${doubt[1]}.${doubt[3]}`);
    return { problem: `Does this mean ${sign}${doubt[1]}${doubt[3]} or ${sign}${writeNumber(fraction)}? Type it that way.` };
  }
  const plain = PLAIN.test(digits) ? digits.replace(",", ".")
    : grouped ? `${grouped[1].replaceAll(grouped[2], "")}.${grouped[3] ?? 0}` : "?";
  const value = Number(sign + plain);
  if (!Number.isFinite(value)) return { problem: `This is not a number. Type one such as ${writeNumber(isWhole ? 36 : 2500.5)}.` };
  return { value, remark: doubt ? `Read as a fraction, not as ${sign}${doubt[1]}${doubt[3]}.` : "" };
}
