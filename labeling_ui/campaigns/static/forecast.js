// Keep the forecast, and the button that draws it, in step with the form.
"use strict";

const order = document.getElementById("order");
const forecast = document.getElementById("forecast");
let timer;
let edits = 0;

async function update(edit) {
  const url = `${order.action}?${new URLSearchParams(new FormData(order))}`;
  const html = await (await fetch(url)).text();
  const fresh = new DOMParser().parseFromString(html, "text/html").getElementById("forecast");
  if (edit !== edits) return;
  if (!fresh) return order.submit();
  forecast.replaceChildren(...fresh.childNodes);
  history.replaceState(null, "", url);
}

order.addEventListener("input", () => {
  forecast.querySelector("button")?.setAttribute("disabled", "");
  clearTimeout(timer);
  timer = setTimeout(update, 250, ++edits);
});
