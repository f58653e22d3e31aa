// Shows a set's guidelines above the first of its items, unless the rater has had them before.

import { call } from "./connection.js";
import { serverHtml } from "./item.js";

export class Introduction {
  #key;
  #known;
  #guide = null;

  /** `read` names the guides that were on the page where the rater agreed to take part. */
  constructor(box, owner, read) {
    this.box = box;
    this.#key = `judgeops-guides:${owner}`;
    this.#known = new Set([...(JSON.parse(localStorage.getItem(this.#key)) ?? []), ...read]);
  }

  async show(guide) {
    if (guide === this.#guide) return;
    [this.#guide, this.box.hidden] = [guide, true];
    if (guide === undefined || this.#known.has(guide)) return;
    const { guidelines } = await call(`guide?guide=${guide}`).catch(() => ({}));
    if (!guidelines || guide !== this.#guide) return;
    this.box.lastElementChild.replaceChildren(serverHtml("prose", guidelines));
    this.box.hidden = false;
  }

  /** The rater has finished an item. */
  close() {
    if (!this.box.hidden) this.#known.add(this.#guide);
    this.box.hidden = true;
    try {
      localStorage.setItem(this.#key, JSON.stringify([...this.#known]));
    } catch {
      // Storage is full, so the guidelines are shown once more on the next visit.
    }
  }
}
