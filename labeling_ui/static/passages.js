// A passage is an element whose text begins `data-at` code points into its step's text.
// JSON is shown indented, so there the page's text and the written text differ in white space.

import { all, element } from "./elements.js";

const TOKEN = /("[^"\\]*(?:\\.[^"\\]*)*")|[[{]\s*[\]}]|[[\]{},:]|[ \t\r\n]+/g;
const DEEPEST = 16;
const BREAKS = Array.from({ length: DEEPEST + 1 }, (_, depth) => `\n${"  ".repeat(depth)}`);
const SPACE = " \t\r\n";
const asWritten = new WeakMap();

/** Only white space between tokens changes, so numbers, order and repeated keys all stay. */
function indented(json) {
  let depth = 0;
  const line = () => BREAKS[Math.min(depth, DEEPEST)];
  const nodes = [""];
  let end = 0;
  for (const { 0: token, 1: string, index } of json.matchAll(TOKEN)) {
    let text = json.slice(end, index);
    end = index + token.length;
    if (token === "{" || token === "[") text += token + line(depth++);
    else if (token === "}" || token === "]") text += line(depth--) + token;
    else if (token === ",") text += token + line();
    else if (token === ":") text += ": ";
    else if (!string?.includes("\\n")) text += token.trim();
    else {
      nodes[nodes.length - 1] += text;
      nodes.push(linesOf(string), "");
      continue;
    }
    nodes[nodes.length - 1] += text;
  }
  return nodes;
}

/** Code in a string wraps after each \n, which stays in view. */
function linesOf(string) {
  const isDiff = /\\n@@/.test(string);
  const lines = element("span", { class: "lines" });
  for (const line of string.match(/(?:[^\\]+|\\[^n])*\\n|.+/gs)) {
    const look = isDiff && { "+": "added", "-": "removed" }[line[0]];
    lines.append(look ? element("span", { class: look }, line) : line);
    if (line.endsWith("\\n")) lines.append(element("br"));
  }
  return lines;
}

export function layOutJson(root, raw) {
  for (const passage of all(root, "[data-json]")) {
    if (raw !== asWritten.has(passage)) continue;
    const text = asWritten.get(passage) ?? passage.textContent;
    if (raw) asWritten.delete(passage);
    else asWritten.set(passage, text);
    passage.replaceChildren();
    for (const node of raw ? [text] : indented(text)) passage.append(node);
  }
}

/** Where each written code point starts and ends in the passage's text on the page. */
function alignment(passage) {
  const shown = passage.textContent;
  const [starts, ends] = [[], []];
  let at = 0;
  for (const character of asWritten.get(passage) ?? shown) {
    if (!SPACE.includes(character)) while (SPACE.includes(shown[at])) at++;
    starts.push(at);
    if (shown.startsWith(character, at)) at += character.length;
    ends.push(at);
  }
  return { starts, ends };
}

/** The ranges that show these slices of a step's text, which are in order of their starts. */
export function rangesOf(step, slices) {
  return all(step, "[data-at]").flatMap((passage) => {
    const { starts, ends } = alignment(passage);
    const walker = document.createTreeWalker(passage, NodeFilter.SHOW_TEXT);
    const nodes = [];
    for (let at = 0; walker.nextNode(); at += walker.currentNode.length) {
      nodes.push({ node: walker.currentNode, at });
    }
    return slices.flatMap(({ start, end }) => {
      const from = starts[Math.max(start - passage.dataset.at, 0)];
      const to = ends[Math.min(end - passage.dataset.at, ends.length) - 1];
      if (!(from < to)) return [];
      const first = nodes.findLast(({ at }) => at <= from);
      const last = nodes.findLast(({ at }) => at < to);
      return new StaticRange({
        startContainer: first.node,
        startOffset: from - first.at,
        endContainer: last.node,
        endOffset: to - last.at,
      });
    });
  });
}

/** The slice of a step's text that a range covers, less white space at its ends, or null. */
export function sliceOf(step, range) {
  const slices = all(step, "[data-at]").flatMap((passage) => {
    if (!range.intersectsNode(passage)) return [];
    const upTo = (node, offset) => {
      const before = new Range();
      before.selectNodeContents(passage);
      if (before.comparePoint(node, offset) <= 0) before.setEnd(node, offset);
      return before.toString();
    };
    const from = upTo(range.startContainer, range.startOffset).length;
    const words = upTo(range.endContainer, range.endOffset).slice(from);
    if (!words.trim()) return [];
    const { starts, ends } = alignment(passage);
    const start = starts.findLastIndex((at) => at <= from + words.search(/\S/));
    const end = ends.findIndex((at) => at >= from + words.trimEnd().length) + 1;
    return { start: +passage.dataset.at + start, end: +passage.dataset.at + end };
  });
  return slices.length ? { start: slices[0].start, end: slices.at(-1).end } : null;
}

/** A slice of a step's text as it was written. */
export function wordsOf(step, { start = 0, end = start + 100 }) {
  const texts = all(step, "[data-at]").map((passage) => {
    const [from, to] = [start, end].map((at) => Math.max(at - passage.dataset.at, 0));
    const text = asWritten.get(passage) ?? passage.textContent;
    return [...text.slice(0, 2 * to)].slice(from, to).join("");
  });
  return texts.join(" ").replace(/\s+/g, " ").trim();
}
