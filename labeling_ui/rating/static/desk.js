// The rater's items and answers. It knows nothing of the page or the network.

/** One item with the rater's answers to it. `choices` holds null for "cannot tell". `flags` has the
 * flagged checks, or null for a flag on the whole item. `sentNote` is the note as this page last
 * received or sent it, and `typed` a number that is not yet saved. */
class Sheet {
  constructor({ card, choices = {}, note = "", flagged, flagged_checks, marks = [], seconds = 0 }) {
    Object.assign(this, { card, note, sentNote: note, marks, seconds, feedback: null, typed: "" });
    this.flags = new Set(flagged_checks ?? (flagged ? [null] : []));
    this.choices = new Map(Object.entries(choices));
    this.active = Math.max(this.firstOpen, 0);
  }

  get handle() {
    return this.card.handle;
  }

  get firstOpen() {
    return this.card.questions.findIndex(({ criterion }) => !this.choices.has(criterion));
  }

  /** What a flag would be about now. */
  get flagTarget() {
    return this.card.checklist ? this.card.questions[this.active].criterion : null;
  }

  /** Answers to questions that have changed no longer hold. */
  replaceCard(card) {
    if (JSON.stringify(card) === JSON.stringify(this.card)) return;
    Object.assign(this, { card, active: 0, choices: new Map(), typed: "" });
  }

  submission() {
    const answers = this.card.questions.map(({ criterion, rubric }) => [
      criterion,
      { choice: this.choices.get(criterion), rubric },
    ]);
    return {
      handle: this.handle,
      answers: Object.fromEntries(answers),
      seconds: Math.min(Math.round(this.seconds * 1000) / 1000, 1e6) || null,
    };
  }

  /** A submission of the note, or null if it has not changed. */
  takeNote() {
    const note = this.note.toWellFormed?.() ?? this.note;
    if (note === this.sentNote) return null;
    const seen = { note: this.sentNote };
    this.sentNote = note;
    return { handle: this.handle, note, seen };
  }

  /** Set or clear a flag, and return the submission that says so. */
  toggleFlag() {
    const question = this.flagTarget;
    const flagged = !this.flags.delete(question);
    if (flagged) this.flags.add(question);
    return { handle: this.handle, flagged, question, seen: { flagged: !flagged } };
  }

  /** Add these marks, or take them off if all are there, and return the submission that says so. */
  toggleMarks(places) {
    const added = places.filter((place) => !this.marks.some((mark) => isSame(mark, place)));
    const removed = added.length ? [] : places;
    const kept = this.marks.filter((mark) => !removed.some((place) => isSame(mark, place)));
    this.marks = [...kept, ...added];
    return { handle: this.handle, marks: added, seen: { marks: removed } };
  }
}

const isSame = (one, other) =>
  ["part", "step", "start", "end"].every((key) => (one[key] ?? null) === (other[key] ?? null));

export class Desk {
  /** Items to label, the next one first. */
  hand = [];
  /** Labelled items, the latest last. */
  past = [];
  /** The labelled item that is being looked at again, if any. */
  revisited = null;
  progress = { done: 0, left: 0, held: 0 };
  #changes = [];

  /** `send` takes a submission, and `draftOf(card)` gives what the rater has begun on an item. */
  constructor(send, draftOf) {
    Object.assign(this, { send, draftOf });
  }

  get shown() {
    return this.revisited ?? this.hand[0];
  }

  /** Answer a question of the item on show. Returns whether that finished the item. */
  answer(index, choice) {
    const sheet = this.shown;
    this.#changes.push({ sheet, index, choices: new Map(sheet.choices), past: !!this.revisited });
    sheet.choices.set(sheet.card.questions[index].criterion, choice);
    sheet.typed = "";
    const following = this.revisited && index + 1 < sheet.card.questions.length ? index + 1 : -1;
    const next = following >= 0 ? following : sheet.firstOpen;
    sheet.active = Math.max(next, 0);
    if (sheet.firstOpen < 0) this.send(sheet.submission());
    if (next >= 0) return false;
    if (this.revisited) this.forward();
    else this.#finish(this.hand.shift());
    return true;
  }

  /** Undo the last answer. One from an earlier visit is taken back, with its whole item. */
  undo() {
    const earlier = { sheet: this.past.at(-1), index: 0, choices: new Map(), past: false };
    const { sheet, index, choices, past } = this.#changes.pop() ?? earlier;
    if (!sheet) return false;
    Object.assign(sheet, { choices, active: index, feedback: null, typed: "" });
    this.revisited = past ? sheet : null;
    if (past && sheet.firstOpen < 0) this.send(sheet.submission());
    else if (!past && this.past.includes(sheet)) this.#takeBack(sheet);
    return true;
  }

  /** A changed note is sent by itself, so that it does not wait for an answer. */
  sendNote() {
    const submission = this.shown?.takeNote();
    if (submission) this.send(submission);
  }

  flag() {
    if (this.shown) this.send(this.shown.toggleFlag());
  }

  back() {
    const index = this.revisited ? this.past.indexOf(this.revisited) : this.past.length;
    if (index > 0) this.revisited = this.past[index - 1];
    return index > 0;
  }

  forward() {
    if (this.revisited) this.revisited = this.past[this.past.indexOf(this.revisited) + 1] ?? null;
  }

  /** Add items that were labelled before this visit, latest first. Returns how many were new. */
  remember(items) {
    const known = new Set([...this.past, ...this.hand].map((sheet) => sheet.handle));
    const added = items.filter(({ card }) => !known.has(card.handle));
    this.past.unshift(...added.reverse().map((item) => new Sheet(item)));
    return added.length;
  }

  /**
   * Take the server's view of the hand. `unsettled` tells, by handle, whether an item was answered
   * (true) or taken back (false) since that view was taken. The item on show always stays: a key
   * meant for it must never land on another.
   */
  deal({ hand, cards, remarks }, unsettled) {
    const sheets = new Map(this.hand.map((sheet) => [sheet.handle, sheet]));
    this.hand = this.hand.filter(
      ({ handle }, index) => !index || hand.includes(handle) || unsettled.get(handle) === false,
    );
    for (const card of cards) {
      const sheet = sheets.get(card.handle);
      if (sheet) sheet.replaceCard(card);
      else if (!unsettled.get(card.handle)) {
        this.hand.push(new Sheet({ card, ...remarks[card.handle], ...this.draftOf(card) }));
      }
    }
    const held = new Set(this.hand.map((sheet) => sheet.handle));
    this.#forget((sheet) => this.past.includes(sheet) && held.has(sheet.handle));
  }

  /** Another tab answered this item or took it back, so what this one knows of it is stale. */
  drop(handle) {
    this.#forget((sheet) => sheet.handle === handle);
  }

  /** Seconds per item lately, or null until there are enough to tell. */
  pace() {
    const times = this.past.slice(-30).flatMap(({ seconds }) => seconds || []);
    return times.length < 3 ? null : times.sort((a, b) => a - b)[times.length >> 1];
  }

  #finish(sheet) {
    this.past.push(sheet);
    this.#count(1);
  }

  #takeBack(sheet) {
    this.past.splice(this.past.indexOf(sheet), 1);
    this.hand.unshift(sheet);
    this.#count(-1);
    this.send({ handle: sheet.handle, answers: {} });
  }

  #count(step) {
    this.progress.done = Math.max(this.progress.done + step, 0);
    this.progress.left = Math.max(this.progress.left - step, this.hand.length);
  }

  #forget(isStale) {
    const stale = new Set([...this.past, ...this.hand].filter(isStale));
    if (stale.has(this.shown)) this.sendNote();
    if (stale.has(this.revisited)) this.revisited = null;
    this.hand = this.hand.filter((sheet) => !stale.has(sheet));
    this.past = this.past.filter((sheet) => !stale.has(sheet));
    const kept = new Set([...this.past, ...this.hand]);
    this.#changes = this.#changes.filter(({ sheet }) => kept.has(sheet));
  }
}
