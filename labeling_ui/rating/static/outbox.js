// Labels that the server has not confirmed. Each has its own key in localStorage, so tabs never
// overwrite each other's, and any tab may send them: the server stores a uid only once.

export class Outbox {
  #prefix;
  #unstored = new Map();
  #latest = 0;

  /** `onOtherTab` is called with each submission that another tab of this rater makes. */
  constructor(owner, onOtherTab) {
    this.#prefix = `judgeops-outbox:${owner}:`;
    addEventListener("storage", ({ key, oldValue, newValue }) => {
      if (key?.startsWith(this.#prefix) && newValue && !oldValue) {
        onOtherTab(JSON.parse(newValue).submission);
      }
    });
    addEventListener("beforeunload", (event) => this.#unstored.size && event.preventDefault());
  }

  add(fields) {
    const uid = crypto.getRandomValues(new BigUint64Array(1))[0].toString(36);
    this.#latest = Math.max(Date.now(), this.#latest + 1, ...this.#all().map(({ at }) => at + 1));
    this.#put({ at: this.#latest, submission: { uid, ...fields } });
  }

  /** Oldest first, which is the order in which they must arrive. */
  pending() {
    return this.#all().flatMap((entry) => (entry.refused ? [] : [entry.submission]));
  }

  refusals() {
    return this.#all().flatMap((entry) => entry.refused ?? []);
  }

  confirm(uid) {
    this.#unstored.delete(uid);
    localStorage.removeItem(this.#prefix + uid);
  }

  /** A refused label stays until the rater has read why. */
  refuse(uid, reason) {
    const entry = this.#all().find(({ submission }) => submission.uid === uid);
    if (entry) this.#put({ ...entry, refused: reason });
  }

  dismissRefusals() {
    for (const entry of this.#all()) if (entry.refused) this.confirm(entry.submission.uid);
  }

  #put(entry) {
    const { uid } = entry.submission;
    this.confirm(uid);
    try {
      localStorage.setItem(this.#prefix + uid, JSON.stringify(entry));
    } catch {
      this.#unstored.set(uid, entry); // storage is full, so leaving the page now asks first
    }
  }

  #all() {
    const keys = Object.keys(localStorage).filter((key) => key.startsWith(this.#prefix));
    const stored = keys.map((key) => JSON.parse(localStorage.getItem(key))).filter(Boolean);
    return [...stored, ...this.#unstored.values()].sort((a, b) => a.at - b.at);
  }
}
