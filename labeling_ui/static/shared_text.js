// Folds the lines that every item of a set has, once they have been on the screen in another item.
// A line that any item lacks is never folded, such as one system's own prompt. So a fold always
// holds the same text, and says nothing about the item that it is in.

import { all, element } from "./elements.js";

const SHORTEST = 300;

/** A line may come twice, so each is known by its digest and its count. */
function counted(digests) {
  const counts = {};
  return digests.map((digest) => `${digest}.${(counts[digest] = (counts[digest] ?? 0) + 1)}`);
}

export class SharedText {
  #name;
  /** `common` lines are in every item so far, in this order. `read` has where each was first read. */
  #state;

  constructor(name) {
    this.#name = `judgeops-shared:${name}`;
    this.#state = JSON.parse(sessionStorage.getItem(this.#name)) ?? { read: {}, folded: false };
  }

  /** Take in an item, as soon as it is loaded. `parts` have the `key` and the HTML `content`. */
  meet(parts) {
    const state = this.#state;
    if (state.common?.length === 0) return;
    const lines = linesOf(parts, ({ content }) =>
      Array.from(content.matchAll(/ data-shared="(\w+)"/g), (found) => found[1]),
    );
    const places = new Map(lines.map((line, place) => [line, place]));
    let last = -1;
    const kept = (state.common ?? lines).filter((line) => {
      if (!(places.get(line) > last)) return false;
      last = places.get(line);
      return true;
    });
    // A fold that lost a line must be read again, or its reader would assume that line.
    if (state.folded && kept.length < state.common.length) [state.read, state.folded] = [{}, false];
    state.common = kept;
    this.#save();
  }

  /** Fold what has been read of the item in `root`, which `item` names. Returns whether any was. */
  fold(root, item) {
    const { common = [], read } = this.#state;
    const known = new Set(common.filter((line) => read[line] && read[line] !== item));
    const runs = [];
    for (const [node, line] of nodesOf(root)) {
      if (!known.has(line) || node.closest(".shared")) continue;
      if (runs.at(-1)?.at(-1) === node.previousSibling) runs.at(-1).push(node);
      else runs.push([node]);
    }
    const textOf = (run) => run.map((node) => node.textContent).join("");
    const long = runs.filter((run) => textOf(run).length >= SHORTEST);
    for (const run of long) {
      const text = textOf(run);
      const title = "The same in every item so far";
      const summary = element("summary", {
        class: "speaker",
        "aria-label": title,
        "data-title": title,
        "data-size": `${text.length.toLocaleString()} characters`,
        "data-opening": text.slice(0, 200),
      });
      const fold = element("details", { class: "fold shared" }, summary);
      run[0].before(fold);
      fold.append(...run);
      this.#state.folded = true;
      this.#save();
    }
    return long.length > 0;
  }

  /** Note the item's lines as their ends come into view, and call `onRead`. Returns the observer. */
  watch(root, item, onRead = () => {}) {
    const common = new Set(this.#state.common);
    const lines = new Map(nodesOf(root).filter(([, line]) => common.has(line)));
    const observer = new IntersectionObserver(
      (entries) => {
        for (const { target, isIntersecting, boundingClientRect: box } of entries) {
          if (isIntersecting && box.bottom <= innerHeight) this.#state.read[lines.get(target)] ??= item;
        }
        this.#save();
        onRead();
      },
      { threshold: Array.from({ length: 21 }, (_, step) => step / 20) },
    );
    for (const [node, line] of lines) if (!this.#state.read[line]) observer.observe(node);
    return observer;
  }

  #save() {
    try {
      sessionStorage.setItem(this.#name, JSON.stringify(this.#state));
    } catch {
      // Storage is full, so the text is shown once more after a reload.
    }
  }
}

/** A pair's outputs count as one part, which has only the lines that both have. */
function linesOf(parts, digestsOf) {
  const lines = parts.map((part) => named(part.key, digestsOf(part)));
  if (parts.at(-1)?.key !== "second") return lines.flat();
  const second = new Set(lines.pop());
  return [...lines.slice(0, -1).flat(), ...lines.at(-1).filter((line) => second.has(line))];
}

const named = (key, digests) =>
  counted(digests).map((line) => `${key === "second" ? "first" : key}:${line}`);

function nodesOf(root) {
  return all(root, "[data-part]").flatMap((part) => {
    const nodes = all(part, "[data-shared]");
    const lines = named(part.dataset.part, nodes.map((node) => node.dataset.shared));
    return nodes.map((node, index) => [node, lines[index]]);
  });
}
