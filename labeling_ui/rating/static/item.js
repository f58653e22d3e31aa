// The item on the rater's screen. Only HTML that the server made goes in as HTML.

import { element } from "../../static/elements.js";
import { Reading } from "../../static/reading.js";
import { SharedText } from "../../static/shared_text.js";

/** By then the item on show has been painted. */
const PREPARE_AFTER = 60;

export function serverHtml(className, html) {
  return Object.assign(element("div", { class: className }), { innerHTML: html });
}

export function readingOf(parts, heading) {
  const section = ({ key, title, content, graded, differences }) =>
    element(
      "div",
      {
        class: graded ? "card part graded" : "card part",
        "data-part": key,
        "data-title": title,
        ...(differences && { "data-differences": JSON.stringify(differences) }),
      },
      element(heading, {}, title),
      serverHtml("body", content),
    );
  const graded = parts.filter((part) => part.graded).map(section);
  const given = parts.filter((part) => !part.graded).map(section);
  const outputs = graded.length > 1 ? element("div", { class: "columns" }, ...graded) : graded[0];
  return new Reading(element("div", { class: "reading" }, ...given, outputs));
}

export class ItemView {
  reading = null;
  #shared = new Map();
  #next = {};
  #timer;
  #watcher;

  constructor(holder, owner) {
    Object.assign(this, { holder, owner });
    addEventListener("raw-switched", () => this.reading?.draw());
  }

  /** Items that are loaded ahead also decide what all items share. */
  meet(card) {
    this.#sharedOf(card).meet(card.parts);
  }

  show(card) {
    this.reading?.clear();
    this.#watcher?.disconnect();
    this.reading = this.#next.card === card ? this.#next.reading : readingOf(card.parts, "h2");
    this.#next = {};
    const [{ root }, shared] = [this.reading, this.#sharedOf(card)];
    shared.fold(root, card.handle);
    this.holder.replaceChildren(root);
    this.holder.dataset.handle = card.handle;
    this.reading.draw();
    this.#watcher = shared.watch(root, card.handle);
  }

  /** Build the item that comes next while this one is read, so that a key only has to show it. */
  prepare(card) {
    if (!card || this.#next.card === card) return;
    clearTimeout(this.#timer);
    const build = () => (this.#next = { card, reading: readingOf(card.parts, "h2") });
    this.#timer = setTimeout(build, PREPARE_AFTER);
  }

  #sharedOf({ guide }) {
    if (!this.#shared.has(guide)) this.#shared.set(guide, new SharedText(`${this.owner}:${guide}`));
    return this.#shared.get(guide);
  }
}
