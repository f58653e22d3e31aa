// An item on a page: its outline, moving between its steps, and its highlights.

import { all, element } from "./elements.js";
import { layOutJson, rangesOf, sliceOf, wordsOf } from "./passages.js";

const KEYS = { j: "next", k: "previous", J: "answer", K: "request", o: "outline", O: "outline" };
const FEWEST_OUTLINED = 4;

const isRaw = () => document.documentElement.classList.contains("show-raw");
const partOf = (step) => step.closest("[data-part]");
const titleOf = (step) => step.dataset.title?.replace(/^Tool call \d+: /, "");

/** The name of the move that a key asks for, if any. Caps Lock makes no difference. */
export const moveOf = ({ key, shiftKey }) => KEYS[shiftKey ? key.toUpperCase() : key.toLowerCase()];

export class Reading {
  /** The step that the reader has gone to or pressed. */
  current = null;
  #steps;
  #outline;
  #slices = { mark: new Map(), difference: new Map() };
  #ranges = { mark: [], difference: [] };
  #difference = -1;

  /** Each part in `root` has `data-part` and `data-title`, and in a pair `data-differences`. */
  constructor(root) {
    this.root = root;
    this.#steps = all(root, ".step");
    const compared = all(root, "[data-differences]");
    const differences = compared.flatMap(({ dataset: { part, differences } }) =>
      JSON.parse(differences).map(([step, start, end]) => ({ part, step, start, end })),
    );
    this.#slices.difference = this.#byStep(differences);
    for (const step of this.#slices.difference.keys()) step.classList.add("differs");
    layOutJson(root, isRaw());
    this.#addBar(compared.length > 0);
    root.addEventListener("click", ({ target, detail }) => {
      const { move, go } = target.closest("button")?.dataset ?? {};
      if (move) this[move]();
      else if (go) this.go(this.#steps[go]);
      else if (target.closest(".step")) this.#choose(target.closest(".step"));
      if (detail && (move || target.closest(".step summary"))) this.#focus();
      if (!target.closest(".steps")) this.closeOutline();
    });
  }

  /** Call this once the item is on the page, and after its folds or the raw view change. */
  draw() {
    layOutJson(this.root, isRaw());
    for (const fold of all(this.root, isRaw() ? ".fold:not([open])" : ".fold.opened-raw")) {
      fold.open = fold.classList.toggle("opened-raw", isRaw());
    }
    this.#highlight("difference");
    this.#highlight("mark");
  }

  /** Call this when the item leaves the page. */
  clear() {
    for (const kind of ["mark", "difference"]) this.#highlight(kind, new Map());
  }

  showMarks(marks) {
    for (const step of this.#slices.mark.keys()) step.classList.remove("marked", "has-mark");
    this.#slices.mark = this.#byStep(marks);
    for (const [step, own] of this.#slices.mark) {
      step.classList.add(own.some(({ end }) => !end) ? "marked" : "has-mark");
    }
    this.#highlight("mark");
  }

  /** The places that the selection covers, or else the current step. */
  places() {
    const selection = getSelection();
    const range = !selection.isCollapsed && selection.getRangeAt(0);
    const placeOf = (step) => ({
      part: partOf(step).dataset.part,
      ...(step.dataset.step && { step: +step.dataset.step }),
    });
    const selected = this.#steps.flatMap((step) => {
      const slice = range && range.intersectsNode(step) && sliceOf(step, range);
      return slice ? { ...placeOf(step), ...slice } : [];
    });
    return selected.length || !this.current ? selected : [placeOf(this.current)];
  }

  describe(place) {
    const step = this.#stepAt(place);
    if (!step) return "A place that is no longer shown";
    const where = partOf(step).dataset.title + (place.step ? `, step ${place.step}` : "");
    return place.end ? `${where}: “${wordsOf(step, place)}”` : `${where}: ${titleOf(step) ?? "all"}`;
  }

  /** Bring a step into view, or the words of a place in it. */
  go(step, place = {}) {
    if (!step) return;
    this.closeOutline();
    this.#choose(step);
    this.#focus();
    const bar = this.root.querySelector(".reading-bar");
    this.root.style.setProperty("--bar", `${bar?.offsetHeight ?? 0}px`);
    step.scrollIntoView();
    const [words] = place.end ? rangesOf(step, [place]) : [];
    if (!words) return;
    const fold = words.startContainer.parentElement.closest(".fold");
    if (fold) fold.open = true;
    const range = new Range();
    range.setStart(words.startContainer, words.startOffset);
    range.setEnd(words.endContainer, words.endOffset);
    scrollBy(0, Math.max(range.getBoundingClientRect().top - innerHeight / 3, 0));
  }

  goTo(place) {
    this.go(this.#stepAt(place), place);
  }

  next() {
    this.go(this.#inView() ? this.#steps[this.#steps.indexOf(this.current) + 1] : this.#topmost());
  }

  previous() {
    this.go(this.#inView() ? this.#steps[this.#steps.indexOf(this.current) - 1] : this.#topmost());
  }

  /** The input's last turn by the user, or else the first anywhere. Again goes to the next turn. */
  request() {
    const input = all(this.root, '[data-part="input"] .step');
    const asks = (step) => step.matches('.says[data-role="user"], :not(.turn)');
    const turns = [...input.filter(asks), ...all(this.root, '.graded .says[data-role="user"]')];
    this.#cycle(turns, input.findLast(asks) ?? turns[0] ?? this.#steps[0]);
  }

  /** The last thing that the system said. In a pair, again goes to the other output's. */
  answer() {
    const answers = all(this.root, ".graded[data-part]").map((part) => {
      const said = all(part, '.says:not([data-role="user"], [data-role="system"])');
      return said.at(-1) ?? all(part, ".step").at(-1);
    });
    this.#cycle(answers, answers[0]);
  }

  difference() {
    const places = [...this.#slices.difference.values()].flat();
    this.#difference = (this.#difference + 1) % places.length;
    this.goTo(places[this.#difference]);
  }

  highlighting() {
    const hidden = this.root.classList.toggle("plain");
    this.root.querySelector('[data-move="highlighting"]').ariaPressed = !hidden;
    this.#highlight("difference");
  }

  outline() {
    if (!this.#outline || this.closeOutline()) return;
    this.#outline.open = true;
    this.#list();
    (this.#outline.querySelector("[aria-current]") ?? this.#outline.querySelector("button")).focus();
  }

  /** Returns whether it was open. */
  closeOutline() {
    if (!this.#outline?.open) return false;
    this.#outline.open = false;
    this.#focus();
    return true;
  }

  /** Open the current step's folds, or close them if all are open. */
  toggleFolds() {
    const folds = this.current ? all(this.current, ".fold") : [];
    const open = folds.some((fold) => !fold.open);
    for (const fold of folds) fold.open = open;
  }

  #cycle(steps, first) {
    const at = this.#inView() ? steps.indexOf(this.current) : -1;
    this.go(at < 0 ? first : steps[(at + 1) % steps.length]);
  }

  #inView() {
    const { top, bottom } = this.current?.getBoundingClientRect() ?? {};
    return bottom > 0 && top < innerHeight;
  }

  #topmost() {
    const edge = parseFloat(getComputedStyle(this.#steps[0]).scrollMarginTop);
    return this.#steps.find((step) => step.getBoundingClientRect().bottom > edge);
  }

  #choose(step) {
    this.current?.classList.remove("current");
    step.classList.add("current");
    this.current = step;
  }

  #focus() {
    const target = this.current ?? this.root;
    target.tabIndex = -1;
    target.focus({ preventScroll: true });
  }

  #stepAt({ part, step }) {
    const within = `[data-part="${CSS.escape(part)}"]`;
    const which = step ? `[data-step="${step}"]` : ".step";
    return this.root.querySelector(`${within} ${which}`);
  }

  #byStep(places) {
    const [steps, found] = [new Map(), {}];
    for (const place of places) {
      const step = (found[`${place.step} ${place.part}`] ??= this.#stepAt(place));
      if (step) steps.get(step)?.push(place) ?? steps.set(step, [place]);
    }
    return steps;
  }

  #highlight(kind, slices = this.#slices[kind]) {
    if (!CSS.highlights || !(slices.size || this.#ranges[kind].length)) return;
    const highlight = CSS.highlights.get(kind) ?? new Highlight();
    highlight.priority = kind === "mark" ? 1 : 0;
    CSS.highlights.set(kind, highlight);
    for (const range of this.#ranges[kind]) highlight.delete(range);
    const shown = kind === "difference" && this.root.matches(".plain") ? [] : [...slices];
    this.#ranges[kind] = shown.flatMap(([step, own]) => rangesOf(step, own));
    for (const range of this.#ranges[kind]) highlight.add(range);
  }

  #addBar(isCompared) {
    const button = (move, text, key, attributes) =>
      element("button", { type: "button", "data-move": move, ...attributes }, text, hint(key));
    const hint = (key) => key && element("kbd", { "aria-hidden": true }, key);
    const controls = [];
    if (all(this.root, ".turn").length >= FEWEST_OUTLINED) {
      const errors = all(this.root, ".failed").length;
      const badge = element("span", { class: "badge bad" }, `${errors} error${errors > 1 ? "s" : ""}`);
      const summary = element("summary", {}, "Outline", hint("O"), errors && badge);
      this.#outline = element("details", { class: "steps" }, summary, element("ol"));
      summary.addEventListener("click", () => this.#list());
      this.#outline.addEventListener("keydown", (event) => {
        const side = { ArrowDown: "nextSibling", ArrowUp: "previousSibling" }[event.key];
        if (side) event.preventDefault();
        event.target.closest("li")?.[side]?.firstChild.focus();
      });
      controls.push(
        this.#outline,
        button("request", "Request", "⇧K"),
        button("previous", "↑", "K", { "aria-label": "Previous step" }),
        button("next", "↓", "J", { "aria-label": "Next step" }),
        button("answer", "Final answer", "⇧J"),
      );
    }
    if (this.#slices.difference.size) {
      const pressed = { "aria-pressed": true };
      controls.push(button("highlighting", "Differences", "", pressed));
      controls.push(button("difference", "Next difference"));
    } else if (isCompared) controls.push(element("span", {}, "The two responses are the same."));
    if (controls.length) this.root.prepend(element("div", { class: "reading-bar" }, ...controls));
  }

  #list() {
    const badges = [
      [".failed", "bad", "error"],
      [".marked, .has-mark", "warn", "marked"],
      [":not(.plain *).differs", "", "differs"],
    ];
    const entry = (step, index) => {
      const { title } = partOf(step).dataset;
      const opens = step === partOf(step).querySelector(".step");
      const button = element(
        "button",
        { type: "button", "data-go": index, ...(step === this.current && { "aria-current": true }) },
        element("b", {}, step.dataset.step ? `${step.dataset.step} ${titleOf(step)}` : title),
        element("span", { class: "muted" }, wordsOf(step, {})),
        ...badges.map(
          ([selector, tone, text]) =>
            step.matches(selector) && element("span", { class: `badge ${tone}` }, text),
        ),
      );
      return element("li", opens && step.dataset.step ? { "data-title": title } : {}, button);
    };
    this.#outline.lastChild.replaceChildren(...this.#steps.map(entry));
  }
}
