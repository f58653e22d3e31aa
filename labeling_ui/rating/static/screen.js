// The rater's screen: keys and clicks in, the desk drawn, labels out through the outbox.

import { moveOf } from "../../static/reading.js";
import { Connection, call } from "./connection.js";
import { Desk } from "./desk.js";
import { Drafts } from "./drafts.js";
import { Introduction } from "./introduction.js";
import { choiceNumbered, choiceOf, hasNegatives, keysOf } from "./keys.js";
import { moveSelection, selectFirstWord } from "./marking.js";
import { edited, expected, numberTyped } from "./number.js";
import { Outbox } from "./outbox.js";
import {
  byId,
  choiceName,
  focusItem,
  itemView,
  offerMore,
  say,
  show,
  showGuide,
  showNews,
} from "./view.js";

const HEARTBEAT = 5000;
const KEEP_LEASES = 30_000;
const IDLE = 10 * 60_000;
const RECOUNT = 10_000;
const TOP_UP = 10;
const TYPING_PAUSE = 1000;
/** Two digits this close together were probably meant as one number. */
const ONE_NUMBER = 600;

const { owner, mode, batch, reserve, mostMarks, guidesRead } = byId("screen").dataset;
const practising = mode === "practice";
/** By handle, whether an item was answered or taken back since the last request left. */
const unsettled = new Map();
const last = { request: 0, count: 0, action: Date.now(), tick: performance.now() };
let server = { state: "loading", edition: null };
let timed = null;
let typing;
let lastKey = { key: "", at: 0 };
/** The item in which the arrows are choosing words, if any. */
let choosingIn = null;
/** What was selected as the Mark button went down, since a tap can clear the selection. */
let pressedPlaces = [];

const introduction = new Introduction(byId("introduction"), owner, JSON.parse(guidesRead));
const outbox = new Outbox(owner, (submission) => {
  unsettle(submission);
  if (submission.answers) desk.drop(submission.handle);
  last.count = 0;
  draw();
});
const drafts = new Drafts(`${owner}:${mode}`);
const desk = new Desk(send, (card) => drafts.take(card));
const connection = new Connection({ outbox, owner, batch: +batch, ask, receive, changed: draw });

function send(submission) {
  outbox.add(submission);
  unsettle(submission);
  setTimeout(() => connection.sync());
}

function keepDrafts() {
  if (server.state !== "loading") drafts.keep(desk.hand);
}

function unsettle({ handle, answers }) {
  if (answers) unsettled.set(handle, Object.keys(answers).length > 0);
}

function ask() {
  unsettled.clear();
  last.request = Date.now();
  const progress = last.request - last.count > RECOUNT || desk.progress.left < 10;
  const have = desk.hand.slice(0, batch).map((sheet) => sheet.handle);
  return { mode, have, progress, edition: server.edition, want: wanted(progress) };
}

/**
 * The first item comes alone, so that it shows at once however long the others are. Once the rater
 * is at work, a reserve comes a few at a time, but never while it could slow a failing connection.
 */
function wanted(recounting) {
  if (server.state === "loading") return 1;
  const more = desk.hand.length + TOP_UP;
  const due = desk.past.length && connection.state === "online" && (recounting || more <= reserve);
  return due ? Math.min(more, reserve) : undefined;
}

function receive(reply) {
  const shown = desk.shown;
  const read = JSON.stringify(shown?.card.questions);
  outbox.pending().forEach(unsettle);
  reply.cards.forEach((card) => itemView.meet(card));
  desk.deal(reply, unsettled);
  if (read !== JSON.stringify(shown?.card.questions)) {
    showNews("The question or its guidance has just changed. Please read it again.");
  }
  for (const sheet of desk.past) sheet.feedback = reply.feedback[sheet.handle] ?? sheet.feedback;
  if (reply.progress && !unsettled.size) [desk.progress, last.count] = [reply.progress, Date.now()];
  if (server.state === "loading" && reply.hand.length) connection.sync();
  server = reply;
}

/** Only time with the item on a visible screen counts as time spent on it. */
function tick() {
  const now = performance.now();
  if (timed) timed.seconds += (now - last.tick) / 1000;
  [last.tick, timed] = [now, document.hidden ? null : desk.shown];
}

function draw() {
  const unsent = outbox.pending().length;
  const waiting = unsent || server.state === "working" ? "loading" : server.state;
  tick();
  show(desk, {
    practising,
    unsent,
    refusals: outbox.refusals(),
    connection: connection.state,
    stoppedEarly: server.stopped_early,
    rest: connection.state === "online" ? waiting : "offline",
  });
  introduction.show(desk.shown?.card.guide);
}

function answer(index, choice) {
  const sheet = desk.shown;
  const question = sheet?.card.questions[index];
  if (!question) return;
  tick();
  const finished = desk.answer(index, choice);
  if (finished) introduction.close();
  if (finished && practising) desk.revisited = sheet;
  const otherGuide = desk.shown && desk.shown.card.guide !== sheet.card.guide;
  showNews(otherGuide ? "Other guidelines apply from here. Press G to read them." : "");
  say(`Last answer: ${choiceName(question, choice)}`);
}

/** Answer by key. `before` is the press before it, with the question that was then on show. */
function answerKey({ key, question, at }, before) {
  if (question) {
    const isNegative = before.key === "-" && /\d/.test(key);
    const choice = isNegative ? choiceNumbered(question, `-${key}`) : choiceOf(question, key);
    if (choice !== undefined) answer(desk.shown.active, choice);
  }
  const typed = before.key + key;
  if (!before.question || !/^[1-9]\d$/.test(typed) || at - before.at > ONE_NUMBER) return;
  const meant = choiceNumbered(before.question, typed);
  if (meant === undefined) return;
  const letter = keysOf(before.question)[meant];
  const remedy = letter ? `press ${letter}` : "use its button";
  showNews(`Each digit is an answer of its own. If you meant ${typed}, undo with U and ${remedy}.`);
}

/** What a key does to the number that the question on show asks for, or undefined if nothing. */
function numberAction(key) {
  const sheet = desk.shown;
  const question = sheet?.card.questions[sheet.active];
  if (!question?.range) return undefined;
  const typed = edited(sheet.typed, key);
  if (typed !== undefined) return () => (sheet.typed = typed);
  if (key !== "Enter" || !sheet.typed) return undefined;
  const number = numberTyped(question, sheet.typed);
  if (number !== undefined) return () => answer(sheet.active, number);
  return () => {
    say(`${sheet.typed} was not saved. Give ${expected(question)}.`);
    sheet.typed = "";
  };
}

/** Fetch items that were labelled before this visit, or on another device. */
async function loadEarlier() {
  if (practising) return false;
  try {
    for (let skip = Math.max(desk.past.length - outbox.pending().length, 0); ; skip += 10) {
      const { items } = await call(`earlier?skip=${skip}&mode=${mode}`);
      items.forEach(({ card }) => itemView.meet(card));
      if (!items.length || desk.remember(items)) return items.length > 0;
    }
  } catch {
    showNews("Earlier items cannot be loaded until the connection is back.");
    return false;
  }
}

function mark(places) {
  const sheet = desk.shown;
  if (!sheet) return;
  if (!places.length) return say("First select words, or choose a step.");
  const before = sheet.marks;
  const submission = sheet.toggleMarks(places);
  if (sheet.marks.length > mostMarks && submission.marks.length) {
    sheet.marks = before;
    return say(`An item can have ${mostMarks} marks.`);
  }
  send(submission);
  stopChoosing();
  say(submission.marks.length ? "Marked" : "Mark removed");
}

function stopChoosing() {
  choosingIn = null;
  getSelection().removeAllRanges();
}

/** What a key does within the item, or undefined if nothing. None of these keys is an answer. */
function readingAction(event) {
  const { key, shiftKey, target, repeat } = event;
  const reading = desk.shown && itemView.reading;
  if (!reading) return undefined;
  const move = moveOf(event);
  if (move) {
    return () => {
      stopChoosing();
      reading[move]();
    };
  }
  const isChoosing = choosingIn === reading;
  if (isChoosing && key.startsWith("Arrow")) return () => moveSelection(event);
  if (repeat) return undefined;
  if (key.toLowerCase() === "m" && shiftKey) {
    return () => {
      if (!reading.current) reading.answer();
      choosingIn = selectFirstWord(reading.current) ? reading : null;
      if (choosingIn) say("Arrows move, Shift extends, M marks, Esc cancels.");
    };
  }
  if (key.toLowerCase() === "m" || (isChoosing && key === "Enter")) return () => mark(reading.places());
  if (key === "Escape" && isChoosing) return stopChoosing;
  if (key === "Escape" && target.closest(".steps[open]")) return () => reading.closeOutline();
  const enterIsFree = !desk.shown.typed && !(practising && desk.revisited);
  if (key === "Enter" && target === reading.current && enterIsFree) return () => reading.toggleFolds();
  return undefined;
}

const actions = {
  async undo() {
    if (desk.undo() || ((await loadEarlier()) && desk.undo())) say("Undone");
  },
  async back() {
    if (!desk.back() && (await loadEarlier())) desk.back();
  },
  forward: () => desk.forward(),
  resume: () => (desk.revisited = null),
  raw: () => window.judgeops.toggleRaw(),
  dismiss: () => outbox.dismissRefusals(),
  flag: () => desk.flag(),
  mark() {
    mark(pressedPlaces.length ? pressedPlaces : itemView.reading.places());
    pressedPlaces = [];
  },
  more() {
    byId("panel").classList.toggle("whole-guidance");
    offerMore();
  },
  note() {
    byId("note-field").hidden = false;
    byId("note").focus();
  },
  async guide() {
    byId("guide").showModal();
    if (desk.shown) await call(`guide?guide=${desk.shown.card.guide}`).then(showGuide, () => {});
  },
};

const KEYS = {
  u: "undo",
  backspace: "undo",
  arrowleft: "back",
  arrowright: "forward",
  escape: "resume",
  f: "flag",
  n: "note",
  r: "raw",
  g: "guide",
  "?": "guide",
};

const saveNote = () => act(() => {});

function act(work) {
  last.action = Date.now();
  desk.sendNote(); // the work may move on to another item
  const later = work();
  draw();
  keepDrafts();
  if (later instanceof Promise) later.then(draw);
}

addEventListener("keydown", (event) => {
  const { key, code, target } = event;
  if (event.isComposing || document.querySelector("dialog[open]")) return;
  if (target === byId("note")) {
    if (key !== "Escape" && (key !== "Enter" || event.shiftKey)) return;
    event.preventDefault();
    return focusItem();
  }
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const reads = readingAction(event);
  if (reads) {
    event.preventDefault();
    return act(reads);
  }
  if (event.repeat) return;
  if (target === byId("number") && !/^([a-z]|Enter)$/i.test(key)) return; // it edits the field
  const pressesButton = key === "Enter" && target.closest("a, button, summary");
  const goesOn = key === "Enter" && practising && !pressesButton;
  const question = desk.shown?.card.questions[desk.shown.active];
  const isMinus = key === "-" && question && hasNegatives(question);
  // On some layouts the digit keys give a digit only with Shift.
  const digit = /^\d$/.test(key) || isMinus ? key : code.match(/^Digit(\d)$/)?.[1];
  const editing = pressesButton ? undefined : numberAction(/^[.,-]$/.test(key) ? key : (digit ?? key));
  const action = editing ?? actions[goesOn ? "forward" : KEYS[key.toLowerCase()]];
  if (!action && !digit && !/^[a-z]$/i.test(key)) return;
  event.preventDefault();
  const before = lastKey;
  lastKey = { key: digit ?? key.toUpperCase(), question, at: Date.now() };
  act(action ?? (() => answerKey(lastKey, before)));
});

byId("screen").addEventListener("click", ({ target, detail }) => {
  lastKey = { key: "", at: 0 };
  const { do: name, question, choice, key } = target.closest("button")?.dataset ?? {};
  const { mark: shown, unmark } = target.closest("#marks button")?.dataset ?? {};
  if (shown) itemView.reading.goTo(desk.shown.marks[shown]);
  if (unmark || (detail && (name || question || key))) focusItem();
  const marksAgain = name === "mark" && !pressedPlaces[0]?.end;
  if ((unmark || marksAgain) && detail > 1) return; // a double click counts once
  if (unmark) act(() => mark([desk.shown.marks[unmark]]));
  if (question && detail > 1) return; // a double click must not answer the next item too
  if (name) act(actions[name]);
  else if (key) act(numberAction(key) ?? (() => {}));
  else if (choice !== undefined) act(() => answer(+question, choice === "" ? null : +choice));
  else if (question) act(() => Object.assign(desk.shown, { active: +question, typed: "" }));
});

byId("mark").addEventListener("pointerdown", () => (pressedPlaces = itemView.reading.places()));
byId("mark").addEventListener("keydown", () => (pressedPlaces = []));
byId("questions").addEventListener("input", ({ target }) => (desk.shown.typed = target.value));
byId("note").addEventListener("input", ({ target }) => {
  desk.shown.note = target.value;
  clearTimeout(typing);
  typing = setTimeout(saveNote, TYPING_PAUSE);
});
byId("note").addEventListener("change", saveNote);

document.addEventListener("visibilitychange", () => {
  tick();
  if (!document.hidden) act(() => connection.sync());
  else desk.sendNote(); // the page may never come back
});
for (const sign of ["scroll", "pointermove"]) {
  addEventListener(sign, () => (last.action = Date.now()), { passive: true });
}
addEventListener("pagehide", () => {
  if (!outbox.pending().length) call("leave", {}, { keepalive: true }).catch(() => {});
});

// A rater who is reading keeps their items, and one who is waiting sees new ones arrive. One who
// has walked away sends nothing, so that their items go to others.
setInterval(() => {
  const quiet = Date.now() - last.request;
  const present = !document.hidden && Date.now() - last.action < IDLE;
  const due = present && (!desk.hand.length || quiet > KEEP_LEASES);
  if (due || outbox.pending().length) connection.sync();
}, HEARTBEAT);

connection.sync();
