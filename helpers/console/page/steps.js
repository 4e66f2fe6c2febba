// A step's diff, and undoing it after a confirmation that lists the files.

import { ask, failureOf, outputOf } from "./connection.js";
import { button, closeDialog, make, notify, showDialog } from "./dom.js";
import { titleOf } from "./entries.js";
import { count } from "./format.js";

/** @import { Printed, Step, UndoReport } from "./types.js" */

const PATCH_LINES_MAX = 5000;
const LINE_CHARACTERS_MAX = 2000;
const FILES_SHOWN = 1000;
const IN_GIT = /(^|\/)\.git\//;

/** @param {string} line */
function patchLine(line) {
  const tone = /^diff --git /.test(line)
    ? "file"
    : /^(@@|index |--- |\+\+\+ )/.test(line)
      ? "faint"
      : { "+": "good", "-": "bad" }[line.charAt(0)];
  return make(
    "span",
    tone ?? "",
    line.length > LINE_CHARACTERS_MAX ? `${line.slice(0, LINE_CHARACTERS_MAX)}…` : line || " ",
  );
}

/** @param {string} root @param {Step} step @param {() => void} onUndone */
export async function showDiff(root, step, onUndone) {
  const printed = await ask("diff", { root, step: step.step });
  const lines = outputOf(printed)
    .trimEnd()
    .split("\n", PATCH_LINES_MAX + 1);
  const isCut = printed.cut || lines.length > PATCH_LINES_MAX;
  const body = [
    make("code", "faint", titleOf(step)),
    printed.output
      ? make("pre", "patch", ...lines.slice(0, PATCH_LINES_MAX).map(patchLine))
      : make("p", "empty", "This step changed no text that can be shown."),
    isCut && make("p", "wait", `The diff goes on. \`sonbal diff ${step.step}\` prints all of it.`),
  ];
  showDialog(
    `Step ${step.step}`,
    body,
    "Close",
    button("", () => confirmUndo(root, step, onUndone).catch(notify), "Undo…"),
  );
}

/** A refused undo still prints its report. @param {Printed} printed */
function reportOf(printed) {
  if (!printed.output) throw failureOf(printed);
  return /** @type {UndoReport} */ (JSON.parse(printed.output));
}

/** @param {string} heading @param {string} tone @param {string[]} paths */
function fileList(heading, tone, paths) {
  // The person's own files come before a repository's inner ones, of which there can be thousands.
  const ordered = [...paths].sort((one, other) => Number(IN_GIT.test(one)) - Number(IN_GIT.test(other)));
  const items = ordered.slice(0, FILES_SHOWN).map((path) => make("li", "path", path));
  const rest = paths.length > FILES_SHOWN && make("li", "faint", `and ${count(paths.length - FILES_SHOWN, "other")}`);
  return paths.length > 0 && make("div", "", make("h3", tone, heading), make("ul", "", ...items, rest));
}

/** @param {string} root @param {Step} step @param {() => void} onUndone */
export async function confirmUndo(root, step, onUndone) {
  const request = { root, step: step.step };
  const printed = await ask("preview_undo", request);
  const { status, restored, removed, conflicts, settings, skipped, may_be_users } = reportOf(printed);
  const hasWork = restored.length + removed.length > 0;
  const body = [
    make("code", "faint", titleOf(step)),
    status === "conflict" && make("p", "", `Undo the later steps first, or run \`sonbal undo ${step.step} --force\`.`),
    status !== "conflict" && !printed.succeeded && make("p", "bad", failureOf(printed).message),
    status === "ok" &&
      make(
        "p",
        "",
        hasWork ? "The undo is itself a step, so you can take it back." : "Nothing is left to undo in this step.",
      ),
    may_be_users && hasWork && make("p", "wait", "These changes may be your own."),
    fileList("Changed since, so this step cannot be undone", "bad", conflicts),
    fileList("Settings or hooks that come back, which you should check", "wait", settings),
    fileList("To restore", "", restored),
    fileList("To remove", "", removed),
    fileList(
      "Not kept, and left as they are",
      "wait",
      skipped.map(({ path, why }) => `${path} (${why})`),
    ),
  ];
  const undo = async () => {
    closeDialog();
    outputOf(await ask("undo", request).finally(onUndone));
    notify(`Step ${step.step} is undone.`);
  };
  const actions =
    status === "ok" && hasWork ? [button("primary", () => undo().catch(notify), `Undo step ${step.step}`)] : [];
  showDialog(`Undo step ${step.step}?`, body, "Cancel", ...actions);
}
