// One image at a time over the whole page: fitted to the window, or zoomed and scrolled.

const dialog = Object.assign(document.createElement("dialog"), { className: "image-viewer" });
dialog.setAttribute("aria-labelledby", "image-title");
dialog.innerHTML = `
  <div class="image-tools">
    <h2 id="image-title" aria-live="polite"></h2>
    <button type="button" data-move="-1" aria-keyshortcuts="ArrowLeft">Previous</button>
    <button type="button" data-move="1" aria-keyshortcuts="ArrowRight">Next</button>
    <button type="button" data-zoom aria-keyshortcuts="Z" aria-pressed="false">Zoom</button>
    <button type="button" data-close aria-keyshortcuts="Escape">Close</button>
  </div>
  <div class="image-stage" tabindex="0" role="group" aria-labelledby="image-title"></div>`;
document.body.append(dialog);

const stage = dialog.querySelector(".image-stage");
let current;
let zoomed = false;

function show(view) {
  const { group, label, image } = (current = view);
  dialog.querySelector("h2").textContent = label;
  for (const button of dialog.querySelectorAll("[data-move]")) button.hidden = group.length < 2;
  stage.replaceChildren(image ? Object.assign(image, { alt: label }) : `${label} has not loaded.`);
  zoom(false);
}

/** Zoomed, an image has its own size or twice its fitted one, with the point `at` in the middle. */
function zoom(on, at = { x: 0.5, y: 0.5 }) {
  const image = stage.querySelector("img");
  zoomed = on && !!image;
  if (image) {
    const { naturalWidth: width, naturalHeight: height } = image;
    const fitted = Math.min(stage.clientWidth, (stage.clientHeight * width) / height);
    image.style.width = `${Math.floor(zoomed ? Math.max(width, 2 * fitted) : fitted)}px`;
    stage.scrollTo(image.width * at.x - stage.clientWidth / 2, image.height * at.y - stage.clientHeight / 2);
  }
  stage.classList.toggle("zoomed", zoomed);
  dialog.querySelector("[data-zoom]").setAttribute("aria-pressed", zoomed);
}

function move(step) {
  const { group } = current;
  if (group.length) show(group.at((group.indexOf(current) + step) % group.length));
}

export function enlarge(view) {
  dialog.showModal();
  show(view);
  stage.focus();
}

addEventListener("resize", () => dialog.open && !zoomed && zoom(false));

dialog.addEventListener("click", ({ target, offsetX, offsetY }) => {
  if (target.matches("img")) zoom(!zoomed, { x: offsetX / target.width, y: offsetY / target.height });
  else if (target.matches("[data-zoom]")) zoom(!zoomed);
  else if (target.matches("[data-move]")) move(Number(target.dataset.move));
  else if (target.matches("[data-close], .image-stage:not(.zoomed)")) dialog.close();
});

// No key reaches the page behind, where it would answer a question.
addEventListener(
  "keydown",
  (event) => {
    if (!dialog.open) return;
    event.stopImmediatePropagation();
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (event.key.toUpperCase() === "Z" && !event.repeat) zoom(!zoomed);
    else if (step && !zoomed) move(step);
  },
  { capture: true },
);
