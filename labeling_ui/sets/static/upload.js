// Preview a chosen file after every choice, and import it without leaving the page, so a refusal
// loses no choice. The tab's history keeps the choices for a reload or Back.
"use strict";

const form = document.getElementById("upload");
const [preview, refusal, busy] = ["preview", "refusal", "busy"].map((id) =>
  document.getElementById(id),
);
const { file, set } = form.elements;
const submit = form.querySelector("[type=submit]");
const REPEATING = ["human", "judge", "by", "field", "skip"];
const OUTSIDE_PREVIEW = [...form.elements].map((control) => control.name);

let reading = null; // aborts the preview that is under way
let fresh = true; // the controls are not yet about this file
let suggestedName = "";

// `choices` are those of the last preview of the files called `names`, and `edits` came after it.
const NO_CHOICES = { choices: null, edits: {} };
let draft = { names: "", ...NO_CHOICES, ...history.state };
if (draft.set) set.value = draft.set;

function keep(changes) {
  draft = { ...draft, set: set.value, ...changes };
  history.replaceState(draft, "");
}

const controls = () => [...preview.querySelectorAll("input, select, textarea")];
const keyOf = (control) => control.id || control.name;
const stateOf = (control) => (control.type === "checkbox" ? "checked" : "value");

// The text of the server's answer, or null once the reason for its refusal is shown.
async function send(url, body, signal) {
  refusal.hidden = true;
  try {
    const headers = { Accept: "application/json" };
    const answer = await fetch(url, { method: "POST", body, headers, signal });
    if (answer.ok) return await answer.text();
    refusal.textContent = (await answer.json()).error;
  } catch {
    if (signal?.aborted) return null;
    refusal.textContent =
      "The upload did not get through. If the file has changed, choose it again; " +
      "if it is very large, split it.";
  }
  refusal.hidden = false;
  return null;
}

function say(doing) {
  busy.textContent = doing;
  preview.ariaBusy = Boolean(doing);
}

function stopReading() {
  reading?.abort();
  say("");
}

function choices() {
  const body = new FormData(form);
  if (fresh) for (const entry of draft.choices ?? [["fresh", "true"]]) body.append(...entry);
  return body;
}

async function showPreview(remedy) {
  stopReading();
  if (!file.files.length) return;
  const { signal } = (reading = new AbortController());
  const body = choices();
  if (remedy) body.set("remedy", remedy);
  say("Reading the file…");
  const html = await send(form.dataset.preview, body, signal);
  if (signal.aborted) return;
  say("");
  if (html === null) return;
  const edits = fresh ? draft.edits : {};
  replacePreview(html);
  const shown = [...new FormData(form)].filter(([name]) => !OUTSIDE_PREVIEW.includes(name));
  keep({ choices: shown, edits });
  const edited = controls().filter((control) => keyOf(control) in edits);
  for (const control of edited) control[stateOf(control)] = edits[keyOf(control)];
  if (edited.length) await showPreview();
}

// The open fold and the focus stay where they are.
function replacePreview(html) {
  const wasOpen = preview.querySelector("details")?.open;
  const focused = preview.contains(document.activeElement) ? document.activeElement : null;
  preview.innerHTML = html;
  fresh = false;
  preview.querySelector("details").open ||= wasOpen;
  if (!focused) return;
  const same = controls().find((control) => keyOf(control) === keyOf(focused));
  (same ?? preview.querySelector("#problem, #outcome")).focus();
}

// A role that only one column can have leaves the column that had it.
function takeRole(select) {
  const roleOf = (list) => list.selectedOptions[0].dataset.role;
  const role = roleOf(select);
  if (!role || REPEATING.includes(role)) return;
  for (const other of preview.querySelectorAll("[name=role]")) {
    if (other !== select && roleOf(other) === role) other.selectedIndex = 0;
  }
}

// An answer that arrives while someone types would replace what they typed.
preview.addEventListener("input", ({ target }) => {
  stopReading();
  keep({ edits: { ...draft.edits, [keyOf(target)]: target[stateOf(target)] } });
});
set.addEventListener("input", () => keep());

// A file that is chosen again, as after a correction, keeps the choices that were made for it.
function takeFiles() {
  preview.replaceChildren();
  fresh = true;
  if (!file.files.length) return;
  const names = [...file.files].map((chosen) => chosen.name).join(", ");
  const name = file.files[0].name.replace(/\.[^.]*$/, "");
  if (set.value === suggestedName) set.value = suggestedName = name;
  keep({ names, ...(names !== draft.names && NO_CHOICES) });
}

form.addEventListener("change", ({ target }) => {
  if (target === file) takeFiles();
  if (target.name === "role") takeRole(target);
  if (["sheet", "encoding"].includes(target.name)) {
    fresh = true; // they change what the columns are
    keep(NO_CHOICES);
  }
  showPreview();
});

preview.addEventListener("click", ({ target }) => {
  if (target.name === "remedy") showPreview(target.value);
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (fresh) return showPreview(); // nothing is stored that was not shown
  stopReading();
  const body = choices();
  say("Importing…");
  submit.disabled = true;
  const answer = await send(form.action, body);
  if (answer !== null) return location.assign(JSON.parse(answer).url);
  const reason = refusal.textContent;
  await showPreview();
  submit.disabled = false;
  const problem = preview.querySelector("#problem");
  if (!problem) Object.assign(refusal, { textContent: reason, hidden: false });
  (problem ?? refusal).focus();
});

// After a reload or Back, it is up to the browser whether the file is still chosen.
addEventListener("pageshow", () => {
  submit.disabled = false;
  if (file.files.length) showPreview();
  else if (draft.names) busy.textContent = `Choose ${draft.names} again. Your choices are kept.`;
});
