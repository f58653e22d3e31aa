// Keeps one exchange with the server in flight, and tries again until the outbox is empty.

const API = "/api/v1/rating/";
const TIMEOUT = 20_000;
const LONGEST_PAUSE = 3000;

const tokenIn = (page) => page.querySelector('meta[name="csrf-token"]')?.content;
let token = tokenIn(document);

export async function call(path, body, options = {}) {
  const response = await fetch(API + path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", "X-CSRF-Token": token },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(TIMEOUT),
    ...options,
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error ?? response.statusText), { status: response.status });
}

export class Connection {
  /** "online", "offline" or "signed-out". */
  state = "online";
  #busy = false;
  #again = false;
  #pause = 0;
  #timer;

  /** `ask()` gives the rest of a request, `receive(reply)` takes the answer. */
  constructor({ outbox, owner, batch, ask, receive, changed }) {
    Object.assign(this, { outbox, owner, batch, ask, receive, changed });
    addEventListener("online", () => this.sync());
  }

  async sync() {
    this.#again = this.#busy;
    if (this.#busy) return;
    clearTimeout(this.#timer);
    this.#busy = true;
    const submissions = this.outbox.pending().slice(0, this.batch);
    try {
      const reply = await call("exchange", { ...this.ask(), submissions });
      for (const uid of reply.saved) this.outbox.confirm(uid);
      for (const [uid, reason] of Object.entries(reply.refused)) this.outbox.refuse(uid, reason);
      [this.state, this.#pause] = ["online", 0];
      this.receive(reply);
    } catch (error) {
      await this.#recover(error, submissions);
      this.#pause = Math.min(2 * this.#pause || 250, LONGEST_PAUSE);
    }
    this.#busy = false;
    this.changed();
    if (this.#pause) this.#timer = setTimeout(() => this.sync(), this.#pause);
    else if (this.#again || this.outbox.pending().length) this.sync();
  }

  async #recover({ status, message }, submissions) {
    this.state = status === 401 ? "signed-out" : "offline";
    if (status === 403) await this.#renewToken().catch(() => {});
    if (status !== 400 && status !== 413) return;
    // One bad label must not hold up those behind it.
    if (submissions.length === 1) this.outbox.refuse(submissions[0].uid, message);
    this.batch = 1;
  }

  /** After a new sign-in the page's token is stale. If the rater changed, so must the page. */
  async #renewToken() {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(TIMEOUT) });
    if (!response.ok) return;
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    if (page.getElementById("screen")?.dataset.owner === this.owner) token = tokenIn(page);
    else location.reload();
  }
}
