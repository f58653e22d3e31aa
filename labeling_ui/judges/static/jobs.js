// Follow the jobs' progress. Once they have ended, show the page afresh, unless that would lose
// something typed.
"use strict";

const watched = document.querySelector("[data-jobs]");
const isBusy = (job) => ["queued", "running"].includes(job.state);
let edited = false;
document.addEventListener("input", () => (edited = true));

function show(job) {
  const row = watched.querySelector(`[data-job="${CSS.escape(job.id)}"]`);
  const bar = row?.querySelector("progress");
  if (!bar) return;
  const text = row.querySelector("[data-text]");
  row.querySelector(".badge").textContent = job.state;
  if (!isBusy(job)) {
    text.textContent = job.error ?? job.result.finding;
    for (const control of row.querySelectorAll("progress, form")) control.remove();
  } else if (job.total) {
    Object.assign(bar, { max: job.total, value: job.done });
    text.textContent = `${job.done.toLocaleString("en")} of ${job.total.toLocaleString("en")} calls`;
  }
}

async function poll() {
  const answer = await fetch(watched.dataset.jobs).catch(() => null);
  const jobs = answer?.ok ? (await answer.json()).runs : null;
  if (jobs && !jobs.some(isBusy) && !edited) return location.replace(watched.dataset.page);
  jobs?.forEach(show);
  if (!jobs || jobs.some(isBusy)) setTimeout(poll, 1000);
}

if (watched) setTimeout(poll, 1000);
