// The answer to a question with a `range`: a number that is typed, or tapped on a keypad.
// The keypad is the page's own, since a phone's would cover the item and may lack Enter and minus.

const DIGITS = [..."1234567890"];
/** In a range that reaches 1,000, nothing says whether 1,250 is 1250 or 1.25. */
const THOUSANDS = /[1-9]\d{0,2},\d{3}(?!\d)/;

/** The number that the rater has typed, or undefined if it is none or out of range. */
export function numberTyped({ range: [low, high] }, typed) {
  const text = typed.trim().replace(",", ".").replace("−", "-");
  if (Math.max(high, -low) >= 1000 && THOUSANDS.test(typed)) return undefined;
  const number = /^-?(\d+\.?\d*|\.\d+)$/.test(text) ? Number(text) : NaN;
  return low <= number && number <= high ? number : undefined;
}

/** The text after a key, or undefined if the key does not edit a number. */
export function edited(typed, key) {
  if (key === "Backspace") return typed.slice(0, -1);
  return /^[\d.,-]$/.test(key) ? typed + key : undefined;
}

export const expected = ({ range: [low, high] }) =>
  `a number from ${low} to ${high}${Math.max(high, -low) >= 1000 ? ", without a comma" : ""}`;

/** The field and its buttons. `element` makes a node, and `given` is an earlier answer. */
export function numberEntry(element, question, given) {
  const [low, high] = question.range;
  const ends = question.lower_is_better ? ["best", "worst"] : ["worst", "best"];
  const button = (key, text, label) =>
    element("button", { type: "button", "data-key": key, "aria-label": label ?? text }, text);
  const field = element("input", {
    id: "number",
    inputmode: "none",
    autocomplete: "off",
    "aria-labelledby": "asked",
    "aria-describedby": "ends",
    placeholder: given ?? `${low} to ${high}`,
  });
  const save = element(
    "button",
    { type: "button", class: "primary", "data-key": "Enter", "aria-keyshortcuts": "Enter" },
    "Save ",
    element("kbd", { "aria-hidden": true }, "Enter"),
  );
  return element(
    "div",
    { class: "number" },
    element("small", { id: "ends", class: "muted" }, `${low} is ${ends[0]}, ${high} is ${ends[1]}`),
    field,
    save,
    element(
      "div",
      { class: "keypad" },
      ...DIGITS.slice(0, 5).map((digit) => button(digit, digit)),
      button("Backspace", "⌫", "Delete"),
      low < 0 && button("-", "−", "Minus"),
      ...DIGITS.slice(5).map((digit) => button(digit, digit)),
      button(".", ".", "Decimal point"),
    ),
  );
}
