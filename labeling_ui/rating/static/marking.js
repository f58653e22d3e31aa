// Choosing words with the keyboard, and the list of a rater's marks.

import { all, element } from "../../static/elements.js";

const MOVES = {
  ArrowRight: ["forward", "word"],
  ArrowLeft: ["backward", "word"],
  ArrowDown: ["forward", "line"],
  ArrowUp: ["backward", "line"],
};

/** Select a step's first word. Returns whether it has any. */
export function selectFirstWord(step) {
  const passage = step?.querySelector("[data-at]");
  if (!passage) return false;
  for (const fold of all(step, ".fold")) fold.open = true;
  getSelection().collapse(passage, 0);
  getSelection().modify("extend", "forward", "word");
  return true;
}

/** An arrow moves the selection by a word or a line, and with Shift extends it. Returns whether
 * the key was one. */
export function moveSelection({ key, shiftKey }) {
  const selection = getSelection();
  if (!MOVES[key] || !selection.rangeCount) return false;
  if (shiftKey) selection.modify("extend", ...MOVES[key]);
  else {
    if (key === "ArrowRight") selection.collapseToEnd();
    else {
      selection.collapseToStart();
      selection.modify("move", ...MOVES[key]);
    }
    selection.modify("extend", "forward", "word");
  }
  const { top, bottom } = selection.getRangeAt(0).getBoundingClientRect();
  const edge = key === "ArrowUp" || key === "ArrowLeft" ? top : bottom;
  if (edge < 110 || edge > innerHeight * 0.6) scrollBy(0, edge - innerHeight / 3);
  return true;
}

export function markList(marks, reading) {
  return marks.map((mark, index) => {
    const text = reading.describe(mark);
    const remove = { type: "button", "data-unmark": index, "aria-label": `Remove the mark ${text}` };
    return element(
      "li",
      {},
      element("button", { type: "button", "data-mark": index }, text),
      element("button", remove, "✕"),
    );
  });
}
