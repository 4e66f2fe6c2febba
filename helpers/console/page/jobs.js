// A project's jobs: their time, CPU and memory, and stopping them.

import { ask } from "./connection.js";
import { button, byId, closeDialog, fill, make, notify, showDialog, showList } from "./dom.js";
import { commandLine, duration, outcome, size } from "./format.js";
import { followOutput } from "./output.js";

/** @import { Job, Project } from "./types.js" */
/** @typedef {Job & {server: string}} ServersJob */

/** @type {Project | undefined} */
let shown;
let chosen = "";

/** @param {Project} project @returns {ServersJob[]} */
function jobsOf({ root, servers }) {
  const jobs = servers.flatMap(({ name, jobs = [] }) => jobs.map((job) => ({ ...job, server: name })));
  return jobs.filter((job) => job.root === root).sort((one, other) => Number(!!one.ended) - Number(!!other.ended));
}

/** @param {Project} project */
export function runningJobs(project) {
  return jobsOf(project).filter((job) => !job.ended);
}

/** @param {Job} job */
function nameOf(job) {
  const command = make("code", job.label ? "faint" : "", commandLine(job.argv));
  return job.label ? [make("strong", "", job.label), " ", command] : [command];
}

/** @param {ServersJob} job */
function createRow({ server, job_id }) {
  const choose = () => {
    chosen = job_id;
    showJobs(shown);
  };
  const stop = () => ask("stop", { server, job_id }).catch(notify);
  return make(
    "li",
    "",
    button("name", choose),
    make("span", "figures"),
    make("span", "tag"),
    button("danger", stop, "Stop"),
  );
}

/** @param {HTMLElement} row @param {ServersJob} job */
function updateRow(row, job) {
  const [name, figures, state, stop] = /** @type {HTMLElement[]} */ ([...row.children]);
  if (!name || !figures || !state || !stop) return;
  const { tone, text } = outcome(job);
  const memory = job.memory_bytes ?? job.peak_memory_bytes;
  const elapsed = (job.ended ? Date.parse(job.ended) : Date.now()) - Date.parse(job.started);
  const cpu = job.cpu_ms !== undefined && `CPU ${duration(job.cpu_ms)}`;
  fill(name, ...nameOf(job));
  name.ariaPressed = String(job.job_id === chosen);
  fill(figures, [duration(elapsed), cpu, memory !== undefined && size(memory)].filter(Boolean).join(" · "));
  fill(state, text);
  state.className = `tag ${tone}`;
  stop.hidden = !!job.ended;
  stop.ariaLabel = `Stop ${job.label ?? commandLine(job.argv)}`;
}

/** @param {Project | undefined} project */
export function showJobs(project) {
  const jobs = project ? jobsOf(project) : [];
  const current = jobs.find((job) => job.job_id === chosen) ?? jobs[0];
  shown = project;
  chosen = current?.job_id ?? "";
  showList(byId("job-list"), jobs, (job) => job.job_id, createRow, updateRow);
  byId("no-jobs").hidden = jobs.length > 0;
  // It also stops commands that are no jobs, which a server does not list.
  byId("stop-all").hidden = !project?.root || project.servers.length === 0;
  followOutput(current);
}

byId("stop-all").addEventListener("click", () => {
  if (!shown) return;
  const { root, servers } = shown;
  const stop = () => {
    closeDialog();
    Promise.all(servers.map(({ name }) => ask("stop", { server: name, root }))).catch(notify);
  };
  const names = runningJobs(shown).map((job) => make("li", "actions", ...nameOf(job)));
  const warning = make(
    "p",
    "",
    `Every command that runs in the project now ends${names.length > 0 ? ", and so do these jobs:" : "."}`,
  );
  showDialog("Stop all jobs?", [warning, make("ul", "", ...names)], "Cancel", button("primary", stop, "Stop all"));
});
