// A project's commands, refusals and steps, newest first. Only a page of them is in the document.

import { ask, outputOf } from "./connection.js";
import { button, byId, fill, make, notify, showList } from "./dom.js";
import { entriesOfLine, entryOfStep } from "./entries.js";
import { count, moment } from "./format.js";
import { confirmUndo, showDiff } from "./steps.js";

/** @import { Entry, Step } from "./types.js" */

const EVENTS_KEPT = 20_000;
const PAGE = 100;

const filter = /** @type {HTMLInputElement} */ (byId("filter"));
/** @type {Entry[]} Oldest first, of every project. */
let events = [];
/** @type {Entry[]} Of the project that is shown. */
let steps = [];
let history = "";
let root = "";
let kind = "";
let limit = PAGE;

/** @param {Entry} entry */
function createRow({ time, root, tag, tone, text, notes, step }) {
  const when = Object.assign(make("time", "", moment(time)), { dateTime: new Date(time).toISOString() });
  const what = make(
    "div",
    "what",
    text && make("code", "", text),
    ...notes.map((note) => make("p", note.tone, note.text)),
  );
  /** @param {string} label @param {typeof showDiff} open */
  const action = (label, open) =>
    step &&
    Object.assign(
      button("", () => open(root, step, () => void loadSteps()).catch(notify), label),
      { ariaLabel: `${label} step ${step.step}` },
    );
  return make(
    "li",
    "",
    when,
    make("span", `tag ${tone}`, tag),
    what,
    make("div", "actions", action("Diff", showDiff), action("Undo", confirmUndo)),
  );
}

/** @param {Entry} entry @param {string[]} words */
function matches(entry, words) {
  if (words.length === 0) return true;
  const searched = (entry.searched ??= [entry.tag, entry.text, ...entry.notes.map(({ text }) => text)]
    .join(" ")
    .toLowerCase());
  return words.every((word) => searched.includes(word));
}

function show() {
  const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
  /** @param {Entry} entry */
  const isWanted = (entry) => entry.root === root && (!kind || entry.kind === kind) && matches(entry, words);
  const wanted = [events.filter(isWanted), steps.filter(isWanted)];
  const newest = wanted.flatMap((list) => list.slice(-limit)).reverse();
  const older = wanted.reduce((sum, list) => sum + list.length, 0) - limit;
  showList(
    byId("entry-list"),
    newest.sort((one, other) => other.time - one.time).slice(0, limit),
    ({ key }) => key,
    createRow,
  );
  byId("no-entries").hidden = newest.length > 0;
  fill(
    byId("no-entries"),
    words.length > 0 || kind
      ? "Nothing here matches."
      : "Nothing has happened here yet. Commands, refusals and steps that you can undo will show as the agent works.",
  );
  byId("more").hidden = older <= 0;
  fill(byId("more"), `Show older (${count(Math.max(older, 0), "other")})`);
}

/** A command's ending takes the place of its start. Of equal commands, it ends the latest.
 * @param {Entry[]} entries */
function withoutEndedStarts(entries) {
  /** @type {Map<string, Entry[]>} */
  const starts = new Map();
  const ended = new Set();
  for (const entry of entries) {
    const { name = "", starts: isStart } = entry.run ?? {};
    if (isStart) starts.set(name, [...(starts.get(name) ?? []), entry]);
    else if (entry.run) {
      ended.add(starts.get(name)?.pop());
      entry.run = undefined;
    }
  }
  return entries.filter((entry) => !ended.has(entry));
}

/** Takes new lines of the event log. Returns whether one was about the project that is shown.
 * @param {string} lines */
export function addEvents(lines) {
  const added = lines.split("\n").filter(Boolean).flatMap(entriesOfLine);
  const concernsShown = added.some((entry) => entry.root === root);
  events = withoutEndedStarts(events.concat(added)).slice(-EVENTS_KEPT);
  if (concernsShown) show();
  return concernsShown;
}

/** The roots that the log names, the latest first. */
export function recentRoots() {
  return [...new Set(events.map((entry) => entry.root).reverse())];
}

export async function loadSteps() {
  const asked = root;
  const output = asked && outputOf(await ask("history", { root: asked }));
  if (!output || asked !== root || output === history) return;
  steps = /** @type {{steps: Step[]}} */ (JSON.parse(output)).steps.map((step) => entryOfStep(asked, step));
  history = output;
  show();
}

/** @param {string} projectRoot */
export function showTimeline(projectRoot) {
  [root, steps, history, limit] = [projectRoot, [], "", PAGE];
  show();
}

for (const each of byId("kinds").querySelectorAll("button")) {
  each.addEventListener("click", () => {
    for (const other of byId("kinds").children) other.ariaPressed = String(other === each);
    [kind, limit] = [each.value, PAGE];
    show();
  });
}

filter.addEventListener("input", () => {
  limit = PAGE;
  show();
});

byId("more").addEventListener("click", () => {
  limit += 2 * PAGE;
  show();
});

document.addEventListener("keydown", (event) => {
  if (event.key === "/" && event.target !== filter) {
    event.preventDefault();
    filter.focus();
  }
});
