// Every form survives a double click, a reload, Back and a refusal. `labeling_ui/returning.py` is
// the server's half. Drafts are in sessionStorage, so they end with the tab.

const { user, address, done } = document.querySelector("meta[name=forms]").dataset;
const PREFIX = "judgeops-form:";
const SENT = `${PREFIX}sent`;
/** Hidden fields that say which stored version a form shows. The others say which form it is. */
const VERSIONS = ["seen", "based_on", "stamp"];

// A page that answers a POST takes an address of its own, so that a reload or Back sends nothing.
if (address) history.replaceState(null, "", address);

const isTick = (control) => ["checkbox", "radio"].includes(control.type);
const stateOf = (control) => (isTick(control) ? "checked" : "value");
const same = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** Agreeing to spend a try is never remembered. */
function controlsOf(form) {
  const counts = {};
  const controls = [...form.querySelectorAll("input, select, textarea")].filter(
    ({ name, type, readOnly }) =>
      name && name !== "spend_try" && !readOnly && !["hidden", "file", "password"].includes(type),
  );
  return controls.map((control) => {
    const name = `${control.name}=${isTick(control) ? control.value : ""}`;
    counts[name] = (counts[name] ?? 0) + 1;
    return [`${name}#${counts[name]}`, control];
  });
}

/** What was typed into one form, with the `base` that the form showed before. */
class Draft {
  constructor(form) {
    this.form = form;
    this.controls = controlsOf(form);
    const hidden = [...form.querySelectorAll("[type=hidden]:not([name=csrf_token])")];
    const fields = (areVersions) =>
      hidden.filter((it) => VERSIONS.includes(it.name) === areVersions).map((it) => [it.name, it.value]);
    const page = `${location.pathname}?${new URLSearchParams(location.search)}`;
    this.key = PREFIX + JSON.stringify([user, page, form.getAttribute("action"), fields(false)]);
    this.base = { values: this.values(), versions: fields(true) };
    this.kept = JSON.parse(sessionStorage.getItem(this.key));
    form.addEventListener("input", () => this.keep());
  }

  values() {
    return Object.fromEntries(this.controls.map(([name, it]) => [name, it[stateOf(it)]]));
  }

  keep() {
    const { base } = this;
    if (same(this.values(), base.values)) this.drop();
    else sessionStorage.setItem(this.key, JSON.stringify({ base, values: this.values() }));
  }

  drop() {
    sessionStorage.removeItem(this.key);
  }

  /** The controls that were edited, each with what was typed, unless it shows that already. */
  edits() {
    const { base, values } = this.kept;
    return this.controls
      .filter(([name, it]) => values[name] !== base.values[name] && values[name] !== it[stateOf(it)])
      .map(([name, it]) => [it, values[name]]);
  }

  /** If what is stored has changed since, the form shows that, and only offers the draft. */
  restore({ quietly }) {
    const edits = this.edits();
    const discard = () => {
      this.form.reset();
      this.drop();
    };
    const apply = () => {
      for (const [control, typed] of edits) control[stateOf(control)] = typed;
      this.keep();
    };
    if (!edits.length) return this.drop();
    for (const [control] of edits) unfold(control);
    if (same(this.kept.base, this.base)) {
      apply();
      if (!quietly) this.say("info", "This is what you typed earlier. It has not been sent.", { Discard: discard });
    } else {
      const text = "This changed after you began to edit it. The form shows what is saved now.";
      this.say("warn", text, { "Put my edits back": apply, "Discard my edits": discard });
    }
  }

  say(tone, text, actions) {
    const notice = Object.assign(document.createElement("p"), { className: `notice draft row ${tone}` });
    notice.append(Object.assign(document.createElement("span"), { textContent: text }));
    for (const [textContent, act] of Object.entries(actions)) {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent });
      button.addEventListener("click", () => {
        act();
        notice.remove();
        this.controls[0][1].focus();
      });
      notice.append(button);
    }
    this.form.prepend(notice);
  }
}

function unfold(element) {
  const fold = element.parentElement.closest("details");
  if (!fold) return;
  fold.open = true;
  unfold(fold);
}

const drafts = [...document.querySelectorAll("form:not([data-no-draft])")]
  .filter((form) => controlsOf(form).length)
  .map((form) => new Draft(form));

/** Forget the draft that has just been accepted, and restore the others. */
function resume() {
  const [arrival] = performance.getEntriesByType("navigation");
  const refusal = document.querySelector("[data-refusal]");
  const sent = arrival.type === "navigate" && JSON.parse(sessionStorage.getItem(SENT));
  sessionStorage.removeItem(SENT);
  const isAccepted = sent && user && !refusal && (done || arrival.redirectCount || sent.method === "get");
  if (isAccepted) sessionStorage.removeItem(sent.key);
  for (const draft of drafts) {
    const wasSent = draft.key === sent?.key;
    if (!draft.kept || (wasSent && isAccepted)) continue;
    if (wasSent && address) draft.base = draft.kept.base; // the server has filled it in
    else draft.restore({ quietly: wasSent });
    if (wasSent && refusal && !address) {
      refusal.classList.add("draft");
      draft.form.prepend(refusal);
      unfold(draft.form);
      refusal.focus();
    }
  }
}

function release() {
  for (const form of document.querySelectorAll("form[aria-busy]")) form.ariaBusy = null;
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (event.defaultPrevented) return;
  const question = form.dataset.confirm;
  if (form.ariaBusy || (question && !confirm(question))) return event.preventDefault();
  const method = form.getAttribute("method") ?? "get";
  if (method === "post") form.ariaBusy = "true";
  const key = drafts.find((draft) => draft.form === form)?.key;
  sessionStorage.setItem(SENT, JSON.stringify({ key, method }));
  if (form.getAttribute("action") === "/sign-out") {
    for (const name of Object.keys(sessionStorage)) if (name.startsWith(PREFIX)) sessionStorage.removeItem(name);
  }
});

// The second click of a double click can land on the next page, where Pause has become Resume.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target.closest("button")?.type === "submit") event.preventDefault();
});

addEventListener("pageshow", ({ persisted }) => persisted && release());
window.navigation?.addEventListener("navigateerror", release); // the user stopped the request
resume();
