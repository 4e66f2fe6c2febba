// Turns events of the log, and steps of the history, into the timeline's entries.

import { commandLine, count, duration, outcome } from "./format.js";

/** @import { Entry, LogEvent, Step } from "./types.js" */

const TEXT_CHARACTERS_MAX = 4000;
const NAMES_SHOWN = 4;

let eventCount = 0;

/** @param {string} tone @param {(string | false | undefined)[]} parts */
function note(tone, ...parts) {
  const text = parts.filter(Boolean).join(" · ");
  return text ? [{ tone, text }] : [];
}

/** @param {string} text */
function shorten(text) {
  return text.length > TEXT_CHARACTERS_MAX
    ? `${text.slice(0, TEXT_CHARACTERS_MAX)}… (\`sonbal log\` has the rest)`
    : text;
}

/** @param {LogEvent} event @returns {Pick<Entry, "kind" | "tag" | "tone" | "text" | "notes">} */
function describe(event) {
  // A push has a line for each ref and commit in place of arguments.
  const spell = event.tool === "git push" ? (/** @type {string[]} */ lines) => lines.join("\n") : commandLine;
  const access = event.access && [event.kind, event.access].filter(Boolean).join(" ");
  const text = shorten(event.argv ? spell(event.argv) : (access ?? event.path ?? event.name ?? event.tool ?? ""));
  const ending = outcome(event);
  switch (event.event) {
    case "execution":
    case "host_call": {
      const notes = note(
        ending.tone === "bad" ? "bad" : "faint",
        ending.text,
        event.duration_ms !== undefined && duration(event.duration_ms),
        event.label,
      );
      const tag = event.event === "host_call" ? "on the host" : event.job_id ? "job" : "command";
      return { kind: "command", tag, tone: "", text, notes };
    }
    case "job_started":
      return { kind: "command", tag: "job", tone: "", text, notes: note("faint", "started", event.label) };
    case "git_push":
      return { kind: "command", tag: "push", tone: "", text, notes: note("faint", event.url) };
    case "refusal":
      return { kind: "refusal", tag: "refused", tone: "bad", text, notes: note("faint", event.reason ?? ending.text) };
    case "network_denied":
      return {
        kind: "refusal",
        tag: "blocked",
        tone: "bad",
        text: event.target ?? "",
        notes: note("faint", text && `for ${text}`),
      };
    case "approval": {
      const kind = event.answer === "approved" ? "other" : "refusal";
      const notes = note(
        "faint",
        event.answer?.replaceAll("_", " "),
        event.reason,
        access && event.argv && `for ${text}`,
      );
      return { kind, tag: "question", tone: "wait", text: access ?? text, notes };
    }
    case "run_started":
      return { kind: "command", tag: "command", tone: "", text, notes: note("wait", "started, and no ending yet") };
    case "warning":
      return { kind: "other", tag: "warning", tone: "wait", text, notes: note("faint", `matches ${event.pattern}`) };
    default:
      return {
        kind: "other",
        tag: event.event === "file_change" ? "file" : "event",
        tone: "faint",
        text,
        notes: note("faint", event.event.replaceAll("_", " "), event.client),
      };
  }
}

/** A line that is damaged, or is about no project, gives nothing. @param {string} line @returns {Entry[]} */
export function entriesOfLine(line) {
  try {
    const event = /** @type {LogEvent} */ (JSON.parse(line));
    const description = describe(event);
    const time = Date.parse(event.time);
    const isOfRun = !event.job_id && ["run_started", "execution", "refusal"].includes(event.event);
    const run = isOfRun
      ? { name: `${event.pid} ${event.root} ${description.text}`, starts: event.event === "run_started" }
      : undefined;
    return event.root && time ? [{ key: `event ${++eventCount}`, time, root: event.root, run, ...description }] : [];
  } catch {
    return [];
  }
}

/** @param {Step} step */
export function titleOf({ source, argv, undid }) {
  if (undid)
    return undid.first === undid.last ? `Undo of step ${undid.first}` : `Undo of steps ${undid.first} to ${undid.last}`;
  return source === "outside" ? "Changes made outside Sonbal" : shorten(argv ? commandLine(argv) : source);
}

/** @param {string[]} paths */
function some(paths) {
  return (
    paths.slice(0, NAMES_SHOWN).join(", ") +
    (paths.length > NAMES_SHOWN ? ` and ${count(paths.length - NAMES_SHOWN, "other")}` : "")
  );
}

/** @param {string} root @param {Step} step @returns {Entry} */
export function entryOfStep(root, step) {
  const paths = [...step.added, ...step.changed, ...step.removed];
  const names = [...new Set(paths.map((path) => (path.startsWith(".git/") ? ".git" : path)))];
  const notes = [
    ...note(
      "faint",
      some(names),
      !!(step.lines_added || step.lines_removed) && `+${step.lines_added} −${step.lines_removed}`,
    ),
    ...note("bad", step.runs_unasked && `Other programs run these unasked: ${some(step.runs_unasked)}`),
    ...note("wait", step.not_kept && `Not kept: ${some(step.not_kept.map(({ path }) => path))}`, step.note),
  ];
  const text = titleOf(step);
  const time = Date.parse(step.time);
  const searched = `step ${step.step} ${text} ${names.join(" ")}`.toLowerCase();
  const key = `step ${root} ${step.step} ${paths.length}`;
  return {
    key,
    time,
    root,
    kind: "step",
    tag: `step ${step.step}`,
    tone: "good",
    text,
    notes,
    step,
    searched,
  };
}
