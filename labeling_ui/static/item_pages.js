// The items on a lead's or a developer's page, which read as they do on the rater's screen.

import { all } from "./elements.js";
import { Reading, moveOf } from "./reading.js";
import { SharedText } from "./shared_text.js";

const roots = all(document, ".reading");
const shared = new SharedText(`set:${roots[0]?.dataset.set}`);
const readings = roots.map((root) => new Reading(root));
/** These pages show a pair in its stored order. */
const asShown = (place, root) => {
  const pair = root.querySelector('[data-part="first"]') && { output: "first", output_b: "second" };
  return { ...place, part: pair?.[place.part] ?? place.part };
};

for (const root of roots) {
  shared.meet(all(root, "[data-part]").map((it) => ({ key: it.dataset.part, content: it.innerHTML })));
}
for (const reading of readings) {
  const { root } = reading;
  shared.fold(root, root.dataset.item);
  reading.showMarks(JSON.parse(root.dataset.marks).map((place) => asShown(place, root)));
  reading.draw();
  shared.watch(root, root.dataset.item, foldBelow);
}

function foldBelow() {
  for (const reading of readings) {
    const { root } = reading;
    const isAway = root.getBoundingClientRect().top > innerHeight || root.closest("details:not([open])");
    if (isAway && shared.fold(root, root.dataset.item)) reading.draw();
  }
}

addEventListener("raw-switched", () => readings.forEach((reading) => reading.draw()));

document.addEventListener("click", ({ target }) => {
  const place = target.closest("[data-place]")?.dataset.place;
  const reading = place && readings.find(({ root }) => target.closest(":has(.reading)").contains(root));
  reading?.goTo(asShown(JSON.parse(place), reading.root));
});

addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input, textarea, select, dialog")) return;
  const reading = readings.find(({ root }) => {
    const { top, bottom } = root.getBoundingClientRect();
    return bottom > innerHeight / 4 && top < innerHeight && !root.closest("details:not([open])");
  });
  if (event.key === "Escape") reading?.closeOutline();
  else if (event.key === "Enter" && event.target === reading?.current) reading.toggleFolds();
  else if (moveOf(event)) reading?.[moveOf(event)]();
});
