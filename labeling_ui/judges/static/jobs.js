// Show the page afresh once its jobs have ended, unless that would lose something typed.
"use strict";

const watched = document.querySelector("[data-jobs]");
let edited = false;
document.addEventListener("input", () => (edited = true));

async function poll() {
  const answer = await fetch(watched.dataset.jobs).catch(() => null);
  const jobs = answer?.ok ? (await answer.json()).runs : null;
  if (!jobs || jobs.some((job) => ["queued", "running"].includes(job.state))) {
    setTimeout(poll, 2000);
  } else if (!edited) {
    location.replace(watched.dataset.page);
  }
}

if (watched) setTimeout(poll, 1000);
