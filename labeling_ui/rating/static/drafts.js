// First answers on unfinished items, kept in this browser across a reload.

export class Drafts {
  #key;
  #found;

  constructor(name) {
    this.#key = `judgeops-drafts:${name}`;
    this.#found = new Map(JSON.parse(localStorage.getItem(this.#key)));
  }

  /** What an earlier visit left on this card. Answers to a reworded question no longer hold. */
  take(card) {
    const { rubrics, choices, ...rest } = this.#found.get(card.handle) ?? {};
    this.#found.delete(card.handle);
    return rubrics === rubricsOf(card) ? { choices, ...rest } : rest;
  }

  keep(sheets) {
    const drafts = sheets
      .filter(({ choices }) => choices.size)
      .map(({ card, seconds, choices }) => [
        card.handle,
        { seconds, choices: Object.fromEntries(choices), rubrics: rubricsOf(card) },
      ]);
    try {
      if (drafts.length) localStorage.setItem(this.#key, JSON.stringify(drafts));
      else localStorage.removeItem(this.#key);
    } catch {
      // Storage is full. The drafts stay on the page, and are sent with their answers.
    }
  }
}

const rubricsOf = ({ questions }) => questions.map((each) => each.criterion + each.rubric).join();
