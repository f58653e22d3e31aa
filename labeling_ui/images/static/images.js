// <item-image> loads an item's image, says so until it has, and enlarges it.
// Its address is the `data-images` of an ancestor, or the `data-handle` of a card, and its key.

import { enlarge } from "./viewer.js";

/** A browser opens six connections to a server, and labels must always find one free. */
const AT_ONCE = 3;
const ITEMS_AHEAD = 2;
const STYLES = new URL("images.css", import.meta.url);
document.head.append(Object.assign(document.createElement("link"), { rel: "stylesheet", href: STYLES }));

/** By address. The server forbids caching, so the decoded elements are what is kept. */
const loads = new Map();
let running = 0;

function load(address, urgent) {
  if (!loads.has(address)) loads.set(address, { address, state: "waiting", views: new Set() });
  const wanted = loads.get(address);
  wanted.urgent = urgent;
  if (wanted.state === "failed" && urgent) wanted.state = "waiting";
  queueMicrotask(startLoads);
  return wanted;
}

function startLoads() {
  const waiting = [...loads.values()].filter(({ state }) => state === "waiting");
  waiting.sort((a, b) => b.urgent - a.urgent);
  for (const next of waiting.slice(0, AT_ONCE - running)) {
    const settle = (state) => {
      next.state = state;
      running -= 1;
      for (const view of next.views) view.draw();
      startLoads();
    };
    running += 1;
    next.state = "loading";
    next.image = new Image();
    next.image.onerror = () => settle("failed");
    next.image.onload = () => {
      next.image.decode().catch(() => {});
      settle("loaded");
    };
    next.image.src = next.address;
  }
}

function retry() {
  for (const failed of [...loads.values()].filter(({ state }) => state === "failed")) {
    for (const view of load(failed.address, failed.views.size > 0).views) view.draw();
  }
}

addEventListener("online", retry);

const cardAddress = (handle, key) => `/rate/images/card/${handle}/${key}`;

/** Load the images of the cards that come next, and let go of those that are out of reach. */
export function prepare({ hand, past }) {
  const addresses = ({ card }) =>
    card.parts.flatMap(({ content }) =>
      [...content.matchAll(/<item-image data-key="(\w+)"/g)].map(([, key]) => cardAddress(card.handle, key)),
    );
  const coming = hand.slice(0, 1 + ITEMS_AHEAD).flatMap(addresses);
  const kept = new Set([...coming, ...past.slice(-1).flatMap(addresses)]);
  for (const { address, views } of loads.values()) {
    if (!kept.has(address) && !views.size) loads.delete(address);
  }
  for (const address of coming) if (!loads.has(address)) load(address, false);
}

class ItemImage extends HTMLElement {
  #load;

  connectedCallback() {
    // A card's handle is set just after its parts are put in the page.
    queueMicrotask(() => {
      const { images, handle } = this.closest("[data-images], [data-handle]")?.dataset ?? {};
      if (!this.isConnected || !(images ?? handle)) return;
      const { key } = this.dataset;
      this.#load = load(images ? images + key : cardAddress(handle, key), true);
      this.#load.views.add(this);
      this.draw();
    });
  }

  disconnectedCallback() {
    if (!this.#load) return;
    this.#load.views.delete(this);
    this.#load.urgent = this.#load.views.size > 0;
  }

  /** The images of the same item, among which the viewer moves. */
  get group() {
    return [...this.closest("[data-images], [data-handle]").querySelectorAll("item-image")];
  }

  get label() {
    const { group } = this;
    return group.length > 1 ? `Image ${group.indexOf(this) + 1} of ${group.length}` : "Image";
  }

  /** The loaded element, or a copy if that is in use. Undefined until it has loaded. */
  get image() {
    if (this.#load?.state !== "loaded") return undefined;
    return this.#load.image.isConnected ? this.#load.image.cloneNode() : this.#load.image;
  }

  draw() {
    const { state } = this.#load;
    const { width, height } = this.dataset;
    let button = this.querySelector("button");
    if (!button) {
      button = Object.assign(document.createElement("button"), { type: "button" });
      button.onclick = () => (this.#load.state === "loaded" ? enlarge(this) : retry());
      this.style.setProperty("--width", width);
      this.style.setProperty("--height", height);
      this.replaceChildren(button);
    }
    this.dataset.state = state;
    if (state === "loaded") {
      button.ariaKeyShortcuts = "Z";
      button.title = "Enlarge (Z)";
      button.replaceChildren(Object.assign(this.image, { alt: `${this.label}. Enlarge it` }));
    } else {
      button.textContent = `${this.label} ${state === "failed" ? "did not load. Try again" : "is loading"}`;
    }
  }
}

customElements.define("item-image", ItemImage);

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("textarea, select, input:not([type=checkbox], [type=radio])");
  const isModified = event.ctrlKey || event.metaKey || event.altKey;
  if (event.key.toUpperCase() !== "Z" || isTyping || isModified || event.repeat) return;
  const all = [...(document.querySelector("dialog[open]") ?? document).querySelectorAll("item-image")];
  const shown = all.filter((view) => view.checkVisibility());
  const inView = shown.find((view) => view.getBoundingClientRect().bottom > 80);
  const chosen = event.target.closest("item-image") ?? inView ?? shown.at(-1);
  if (chosen) enlarge(chosen);
});
