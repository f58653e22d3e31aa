// Preview a chosen file and import it without leaving the page, so a refusal loses no choice.
"use strict";

const form = document.getElementById("upload");
const [preview, refusal, busy] = ["preview", "refusal", "busy"].map((id) =>
  document.getElementById(id),
);
const { file, set, sheet, encoding } = form.elements;
const submit = form.querySelector("[type=submit]");

// The server's answer, or null once the reason for its refusal is shown.
async function send(url, doing) {
  const body = new FormData(form);
  refusal.hidden = true;
  busy.textContent = doing;
  submit.disabled = file.disabled = true;
  try {
    const answer = await fetch(url, { method: "POST", body, headers: { Accept: "application/json" } });
    if (answer.ok) return answer;
    refusal.textContent = (await answer.json()).error;
    const options = form.querySelector("details");
    const named = refusal.textContent.match(/--[a-z-]+( none)?/g) ?? [];
    options.open ||= named.some((option) => options.textContent.includes(`(${option})`));
  } catch {
    refusal.textContent =
      "The upload did not get through. If the file has changed, choose it again; " +
      "if it is very large, split it.";
  } finally {
    busy.textContent = "";
    submit.disabled = file.disabled = false;
  }
  refusal.hidden = false;
  return null;
}

async function showPreview() {
  preview.replaceChildren();
  const [first, ...more] = file.files;
  if (!first || more.length) return;
  set.value ||= first.name.replace(/\.[^.]*$/, "");
  if (/\.zip$/i.test(first.name)) return;
  const answer = await send(form.dataset.preview, "Reading the file…");
  if (answer) preview.innerHTML = await answer.text();
}

for (const input of [file, sheet, encoding]) input.addEventListener("change", showPreview);

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const answer = await send(form.action, "Importing…");
  if (answer) location.assign((await answer.json()).url);
});
