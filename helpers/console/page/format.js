// Words for commands, times and amounts.

/** @import { Ending } from "./types.js" */

/** A command as a shell would take it. A shell line shows as itself. @param {string[]} [words] */
export function commandLine(words = []) {
  if (words.length === 3 && words[0] === "bash" && words[1] === "-c") return words[2] ?? "";
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

/** @param {number} number @param {string} noun */
export function count(number, noun) {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(0, Math.floor(ms / 1000));
  const minutes = Math.floor(seconds / 60);
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (seconds < 60) return `${seconds} s`;
  return minutes < 60 ? `${minutes} min ${seconds % 60} s` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/** @param {number} bytes */
export function size(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${["bytes", "KiB", "MiB", "GiB"][power]}`;
}

const timeOfDay = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });

/** The time of day, after the day unless that is today. @param {number} ms */
export function moment(ms) {
  const isToday = new Date(ms).toDateString() === new Date().toDateString();
  return isToday ? timeOfDay.format(ms) : `${day.format(ms)} ${timeOfDay.format(ms)}`;
}

/** @param {Ending} ending @returns {{tone: string, text: string}} */
export function outcome({ status = "", exit_code, signal, limit_exceeded }) {
  if (limit_exceeded) return { tone: "bad", text: `passed its limit on ${limit_exceeded}` };
  if (exit_code !== undefined)
    return exit_code === 0 ? { tone: "good", text: "succeeded" } : { tone: "bad", text: `exit code ${exit_code}` };
  if (status === "cancelled") return { tone: "faint", text: "stopped" };
  return { tone: status === "running" ? "good" : "bad", text: signal ?? status.replaceAll("_", " ") };
}

/** @param {string} path */
export function lastName(path) {
  return path.slice(path.lastIndexOf("/") + 1) || path;
}
