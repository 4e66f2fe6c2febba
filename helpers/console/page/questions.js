// The questions that wait for the user, from every project.

import { ask } from "./connection.js";
import { button, byId, factsOf, fill, make, notify, showList } from "./dom.js";
import { count, lastName } from "./format.js";

/** @import { Question } from "./types.js" */

// When the list changes, another question can move under the pointer. It takes no answer so soon.
const SETTLE_MS = 500;

const list = byId("question-list");
let shownIds = "";
let settling = 0;

/** @param {Question} question */
function createCard({ id, kind, title, project, agent, folder, program, reason, command, details, takes_always }) {
  /** @param {string} classes @param {string} answer @param {string} label */
  const choice = (classes, answer, label) =>
    button(classes, () => ask("answer", { question: id, answer }).catch(notify), label);
  const isOnce = kind === "call";
  const lasts = !isOnce && kind !== "grant";
  const facts = factsOf([
    ["Project", make("strong", "", lastName(project)), " ", make("span", "faint path", project)],
    ["Agent", agent],
    ["Folder", folder !== "." && folder],
    ["Program", program && make("code", "", program)],
    [isOnce ? "Why it asks" : "The agent says", reason && (isOnce ? reason : make("q", "", reason))],
    [kind === "grant" ? "Tool" : "Command", command && make("code", "", command)],
    ["Details", details && make("pre", "", details.map((line) => line.replaceAll("\n", "\\n")).join("\n"))],
    [
      "Caution",
      kind === "grant" && "It would run outside the sandbox, as you, on files that the agent wrote. The grant lasts.",
    ],
  ]);
  const choices = [
    choice("primary", "approve", lasts ? "Allow until the server ends" : "Allow"),
    lasts && takes_always && choice("", "always", "Always allow"),
    choice("danger", "deny", "Deny"),
  ];
  const heading = make("h3", "", title.charAt(0).toUpperCase() + title.slice(1));
  return make("li", "", heading, make("dl", "", ...facts), make("div", "actions", ...choices));
}

/** @param {boolean} held */
function holdAnswers(held) {
  for (const each of list.querySelectorAll("button")) each.ariaDisabled = String(held);
}

/** @param {Question[]} questions */
export function showQuestions(questions) {
  const ids = questions.map(({ id }) => id).join();
  if (ids === shownIds) return;
  const waiting = `${count(questions.length, "question")} for you`;
  shownIds = ids;
  document.title = questions.length > 0 ? `(${questions.length}) ${waiting} · Sonbal` : "Sonbal";
  byId("questions").hidden = questions.length === 0;
  fill(byId("questions-heading"), waiting);
  showList(list, questions, ({ id }) => id, createCard);
  holdAnswers(true);
  clearTimeout(settling);
  settling = setTimeout(() => holdAnswers(false), SETTLE_MS);
}
