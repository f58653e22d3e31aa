// Draws the desk. Users' text goes in as text; only HTML that the server made goes in as HTML.

import { element } from "../../static/elements.js";
import { ItemView, readingOf, serverHtml } from "./item.js";
import { CANNOT_TELL, keysOf } from "./keys.js";
import { markList } from "./marking.js";
import { numberEntry } from "./number.js";

export const byId = (id) => document.getElementById(id);
export const itemView = new ItemView(byId("item"), byId("screen").dataset.owner);

function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export const choiceName = ({ range, choices }, choice) =>
  String((range ? choice : choices[choice]) ?? "Cannot tell");

function questionOf(sheet, question, index) {
  const given = sheet.choices.get(question.criterion);
  const button = (choice, key) =>
    element(
      "button",
      {
        type: "button",
        class: choice === null ? "unsure" : "",
        "data-question": index,
        "data-choice": choice ?? "",
        "aria-pressed": given === choice,
        ...(key && { "aria-keyshortcuts": key }),
      },
      key && element("kbd", { "aria-hidden": true }, key),
      element("span", {}, choiceName(question, choice)),
    );
  const title = question.about ? `${question.about}: ${question.question}` : question.question;
  if (index !== sheet.active) {
    const answer = given !== undefined && choiceName(question, given);
    return element(
      "button",
      { type: "button", class: "folded", "data-question": index },
      element("span", {}, title),
      sheet.flags.has(question.criterion) && element("span", { class: "badge warn" }, "Flagged"),
      answer && element("span", { class: "badge info" }, answer),
    );
  }
  return element(
    "div",
    { class: "question", role: "group", "aria-labelledby": "asked" },
    element("h2", { id: "asked" }, title),
    question.guidance &&
      element("div", { class: "guidance text", tabindex: 0 }, question.guidance),
    question.guidance &&
      element("button", { type: "button", class: "more quiet", "data-do": "more", hidden: "" }),
    question.range && numberEntry(element, question, given),
    element(
      "div",
      { class: "choices" },
      ...keysOf(question).map((key, choice) => button(choice, key)),
      button(null, CANNOT_TELL),
    ),
  );
}

function showFeedback(sheet) {
  const box = byId("feedback");
  const [question] = sheet.card.questions;
  const { suggestion } = sheet.card;
  const expected = sheet.feedback?.[0];
  box.hidden = !suggestion && !expected;
  if (box.hidden) return;
  const name = choiceName(question, (suggestion ?? expected).choice);
  const right = expected?.agrees ?? sheet.choices.get(question.criterion) === expected?.choice;
  const [tone, headline] = suggestion
    ? ["info", `The judge says: ${name}`]
    : [right ? "good" : "warn", `${right ? "Right" : "Not quite"}. The answer is: ${name}`];
  box.className = `notice ${tone}`;
  box.replaceChildren(
    element("strong", {}, headline),
    element("div", { class: "text" }, suggestion?.reason ?? expected.note),
  );
}

/** A long list of questions scrolls within the panel, and the item stays where it is. */
function centre() {
  const list = byId("questions");
  const question = list.querySelector(".question");
  if (!question || list.children.length < 4) return;
  list.scrollTop = question.offsetTop - Math.max(list.clientHeight - question.offsetHeight, 8) / 2;
}

/** Guidance that does not fit has a button that shows it all. */
export function offerMore() {
  const [guidance, more] = [".guidance", ".more"].map((it) => byId("questions").querySelector(it));
  if (!more) return;
  const isWhole = byId("panel").matches(".whole-guidance");
  more.hidden = !isWhole && guidance.scrollHeight <= guidance.clientHeight + 1;
  setText(more, isWhole ? "Less of the guidance" : "All of the guidance");
}

new ResizeObserver(centre).observe(byId("questions"));
addEventListener("resize", offerMore);

let drawn = { card: null, panel: "" };

function showSheet(sheet, desk, practising) {
  const isNew = drawn.card?.handle !== sheet.handle;
  if (drawn.card !== sheet.card) itemView.show(sheet.card);
  if (drawn.card !== sheet.card || drawn.marks !== sheet.marks) {
    itemView.reading.showMarks(sheet.marks);
    byId("marks").replaceChildren(...markList(sheet.marks, itemView.reading));
    byId("marks").hidden = !sheet.marks.length;
  }
  itemView.prepare(desk.hand.find((next) => next !== sheet)?.card);
  if (isNew) {
    byId("note").value = sheet.note;
    byId("note-field").hidden = !sheet.note;
  }
  const panel = JSON.stringify([sheet.active, [...sheet.choices], [...sheet.flags], sheet.feedback]);
  const isChanged = drawn.card !== sheet.card || drawn.panel !== panel;
  if (isChanged) {
    const questions = sheet.card.questions.map((each, index) => questionOf(sheet, each, index));
    byId("questions").replaceChildren(...questions);
    showFeedback(sheet);
    offerMore();
    centre();
  }
  drawn = { card: sheet.card, marks: sheet.marks, panel };
  if (byId("number") && byId("number").value !== sheet.typed) byId("number").value = sheet.typed;
  byId("flag").setAttribute("aria-pressed", sheet.flags.has(sheet.flagTarget));
  byId("forward").disabled = !desk.revisited;
  byId("continue").hidden = !(practising && desk.revisited);
  byId("panel").classList.toggle("revising", !!desk.revisited && !practising);
  if (isNew) scrollTo(0, 0);
  if (isNew || (isChanged && document.activeElement === document.body)) focusItem();
}

/** With the focus on the item, Space and the arrows scroll it and press no button. */
export const focusItem = () => byId("item").focus({ preventScroll: true });

function timeLeft(seconds) {
  const minutes = Math.round(seconds / 60);
  if (minutes < 1) return "under a minute";
  return minutes < 90 ? `about ${minutes} min` : `about ${Math.round(minutes / 6) / 10} h`;
}

function showProgress(desk) {
  const { done, left } = desk.progress;
  const pace = desk.pace();
  const time = pace && left ? ` · ${timeLeft(pace * left)}` : "";
  Object.assign(byId("bar"), { max: done + left || 1, value: done });
  setText(byId("progress"), `${done.toLocaleString()} done · ${left.toLocaleString()} left${time}`);
}

function showSaving({ connection, unsent, refusals }) {
  const kept = unsent ? `, ${unsent} kept here` : "";
  const [tone, text] = {
    online: unsent ? ["", "Saving"] : ["good", "Saved"],
    offline: ["warn", `Offline${kept}`],
    "signed-out": ["warn", `Signed out${kept}`],
  }[connection];
  byId("saving").className = `badge ${tone}`;
  byId("saving").ariaLive = connection === "online" ? "off" : "polite";
  setText(byId("saving"), text);
  byId("signed-out").hidden = connection !== "signed-out";
  byId("refused").hidden = !refusals.length;
  setText(byId("refused").firstChild, `Not accepted (${refusals.length}): ${refusals[0] ?? ""}`);
}

/** The script for images is fetched only once there is one. */
const images = () => import("/static/images/images.js");
const hasImages = ({ parts }) => parts.some(({ content }) => content.includes("<item-image"));

export function show(desk, status) {
  const sheet = desk.shown;
  const cards = [sheet, ...desk.hand.slice(1, 3)].flatMap((each) => each?.card ?? []);
  if (cards.some(hasImages)) images().then(({ prepare }) => prepare(desk));
  byId("work").hidden = !sheet;
  byId("rest").hidden = !!sheet;
  if (sheet) showSheet(sheet, desk, status.practising);
  else drawn.card = null;
  for (const each of byId("rest").querySelectorAll("[data-state]")) {
    each.hidden = each.dataset.state !== status.rest;
  }
  byId("stopped-early").hidden = !status.stoppedEarly || status.rest === "offline";
  byId("second-thoughts").hidden = !desk.progress.done || status.practising;
  showProgress(desk);
  showSaving(status);
}

export const say = (text) => (byId("said").textContent = text);

export function showNews(text) {
  byId("news").hidden = !text;
  setText(byId("news"), text);
}

export function showGuide({ id, guidelines, questions, precedents }) {
  byId("guide-body").dataset.images = `/rate/images/guide/${id}/`;
  if (precedents.some(hasImages)) images();
  const precedent = ({ question, parts, ruling, note }) =>
    element(
      "details",
      { class: "precedent" },
      element("summary", {}, element("span", { class: "badge info" }, ruling), ` ${note || question}`),
      note && element("p", { class: "muted" }, question),
      readingOf(parts, "h4").root,
    );
  byId("guide-body").replaceChildren(
    serverHtml("prose", guidelines),
    ...questions.flatMap(({ question, guidance }) =>
      guidance ? [element("h3", {}, question), element("p", { class: "text" }, guidance)] : [],
    ),
    ...(precedents.length ? [element("h3", {}, "Precedents"), ...precedents.map(precedent)] : []),
  );
}
