// Which key gives which answer. Where choices are numbers, a digit only ever gives that number.

export const CANNOT_TELL = "X";
/** For choices that have no digit. The screen's other keys are left out. */
const LETTERS = "ABCDEHILPQSTVWY";

/** Each choice's number, such as 3 for "3 stars" or "P3", or null for a scale of words. */
function numbersOf(choices) {
  const leading = /^\s*([+-]?\d*[.,]?\d+)/;
  const anywhere = /(\d*[.,]?\d+)/;
  const texts = choices.map((choice) => choice.replace("−", "-"));
  const read = (pattern) => texts.map((text) => parseFloat(text.match(pattern)?.[1].replace(",", ".")));
  if (texts.some((text) => leading.test(text))) return read(leading);
  return texts.every((text) => anywhere.test(text)) ? read(anywhere) : null;
}

/** The key shown on each choice. Words are numbered from 1, and what is left over gets letters. */
export function keysOf({ choices }) {
  const numbers = numbersOf(choices) ?? choices.map((_, choice) => choice + 1);
  const letters = [...LETTERS];
  return numbers.map((number) => {
    const isOwnDigit = /^\d$/.test(number) && numbers.indexOf(number) === numbers.lastIndexOf(number);
    return isOwnDigit ? String(number) : letters.shift();
  });
}

/** The choice that a number such as "-2" or "10" names, or undefined. */
export function choiceNumbered({ choices }, typed) {
  const choice = numbersOf(choices)?.indexOf(Number(typed)) ?? -1;
  return choice < 0 ? undefined : choice;
}

export const hasNegatives = ({ choices }) => !!numbersOf(choices)?.some((number) => number < 0);

/** The choice that a key gives: null for "cannot tell", and undefined if it gives none. */
export function choiceOf(question, key) {
  const keys = keysOf(question);
  if (keys.includes(key)) return keys.indexOf(key);
  const countsFromOne = keys.every((shown, choice) => shown === String(choice + 1));
  return key === CANNOT_TELL || (key === "0" && countsFromOne) ? null : undefined;
}
