// Small conveniences that every page shares. Pages work without them.
"use strict";

window.judgeops = {
  toggleRaw() {
    const raw = document.documentElement.classList.toggle("show-raw");
    localStorage.setItem("judgeops-raw", raw ? "1" : "");
    dispatchEvent(new Event("raw-switched"));
  },
};

if (localStorage.getItem("judgeops-raw")) document.documentElement.classList.add("show-raw");

for (const time of document.querySelectorAll("time[datetime]")) {
  time.title = time.textContent;
  time.textContent = new Date(time.dateTime).toLocaleString([], {
    dateStyle: "medium",
    timeStyle: "short",
  });
}

if (document.querySelector("item-image")) import("/static/images/images.js");

document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-raw-switch]")) window.judgeops.toggleRaw();
  if (target.closest("[data-back]")) history.back();
  if (target.matches("[data-copy]")) {
    const input = target.parentElement.querySelector("input");
    input.select();
    if (!navigator.clipboard) return;
    await navigator.clipboard.writeText(input.value);
    target.textContent = "Copied";
  }
});
