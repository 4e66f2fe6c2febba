// Follows the output of one job, and keeps the last of it on the page.

import { ask, repeat } from "./connection.js";
import { byId, make } from "./dom.js";
import { size } from "./format.js";

const CHARACTERS_KEPT = 100_000;
const PIECES_KEPT = 2000;
// A job that prints faster than anyone reads is shown this often.
const FLOOD_PAUSE_MS = 200;
// eslint-disable-next-line no-control-regex -- These are a terminal's codes for colours, the cursor and titles.
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)/g;

const view = byId("output");
let followed = "";
let turn = 0;
let characters = 0;

/** A progress bar redraws its line after a carriage return. @param {string} text @param {string} classes */
function append(text, classes) {
  const plain = text.replace(TERMINAL_CODES, "").replace(/\r+\n/g, "\n");
  const last = view.lastElementChild;
  if (last && /^[^\n]*\r[^\r\n]/.test(plain)) {
    const before = last.textContent ?? "";
    last.textContent = before.slice(0, before.lastIndexOf("\n") + 1);
    characters -= before.length - last.textContent.length;
  }
  const lines = plain.split("\n").map((line) => line.split("\r").findLast(Boolean) ?? "");
  const piece = make("span", classes, lines.join("\n"));
  characters += piece.textContent?.length ?? 0;
  view.append(piece);
  for (let first = view.firstChild; first && first !== piece; first = view.firstChild) {
    if (characters <= CHARACTERS_KEPT && view.childElementCount <= PIECES_KEPT) break;
    characters -= first.textContent?.length ?? 0;
    first.remove();
  }
}

/** With no job, it hides the output. @param {{server: string, job_id: string} | undefined} job */
export function followOutput(job) {
  if (followed === (job?.job_id ?? "") && view.hidden === !job) return;
  const mine = ++turn;
  const offsets = { stdout: 0, stderr: 0 };
  followed = job?.job_id ?? "";
  characters = 0;
  view.replaceChildren();
  view.hidden = !job;
  void repeat(async () => {
    if (!job || mine !== turn) return false;
    const reply = await ask("output", { server: job.server, job_id: job.job_id, ...offsets });
    if (mine !== turn) return false;
    const atEnd = view.scrollHeight - view.scrollTop - view.clientHeight < 24;
    let floods = false;
    for (const name of /** @type {const} */ (["stdout", "stderr"])) {
      const { text, skipped, next } = reply[name];
      if (skipped > 0) append(`${characters > 0 ? "\n" : ""}… ${size(skipped)} not shown …\n`, "faint");
      if (text) append(text, name === "stderr" ? "wait" : "");
      floods ||= skipped > 0;
      offsets[name] = next;
    }
    if (atEnd) view.scrollTop = view.scrollHeight;
    // A hidden tab draws nothing, and so asks for nothing.
    await new Promise((resolve) => (floods ? setTimeout(resolve, FLOOD_PAUSE_MS) : requestAnimationFrame(resolve)));
    return !reply.ended;
  });
}
