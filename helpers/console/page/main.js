// Connects to the console, keeps the list of projects, and shows the one that is chosen.

import { ask, connect, outputOf, pause, repeat } from "./connection.js";
import { button, byId, fill, make, notify, showList } from "./dom.js";
import { clientsOf, nameOf, showFacts } from "./facts.js";
import { count } from "./format.js";
import { runningJobs, showJobs } from "./jobs.js";
import { showQuestions } from "./questions.js";
import { addEvents, loadSteps, recentRoots, showTimeline } from "./timeline.js";

/** @import { Project, Server, Status } from "./types.js" */

const RECENT_SHOWN = 8;
// The chosen project's sandbox and steps each take a process to read. That is done at most once in
// the first of these times, and at least once in the second.
const REFRESH_MS_MIN = 1500;
const REFRESH_MS_MAX = 6000;

/** @type {Server[]} */
let servers = [];
/** @type {string[]} */
let recent = [];
/** @type {Status | Error | undefined} */
let status;
/** @type {Project | undefined} */
let shown;
let chosen = "";
let refreshedAt = 0;
let isStale = false;

/** @param {string} heading @param {string} text @param {string} command */
function welcome(heading, text, command) {
  fill(byId("welcome-heading"), heading);
  fill(byId("welcome-text"), text);
  fill(byId("welcome-command"), command);
  byId("welcome").hidden = false;
  byId("projects").hidden = true;
}

/** Those with a server come first, and then those that only the log names. */
function listProjects() {
  /** @type {Map<string, Project>} */
  const projects = new Map();
  for (const server of servers) {
    const roots = server.root ? [server.root] : (server.workspaces ?? []).map(({ root }) => root);
    for (const root of roots.length > 0 ? roots : [""]) {
      const key = root || server.name;
      projects.set(key, { key, root, servers: [...(projects.get(key)?.servers ?? []), server] });
    }
  }
  const idle = recent.filter((root) => !projects.has(root)).slice(0, RECENT_SHOWN);
  return [...projects.values(), ...idle.map((root) => ({ key: root, root, servers: [] }))];
}

/** @param {Project} project */
function createTab({ key }) {
  const choose = () => {
    chosen = key;
    show();
  };
  return make("li", "", button("", choose));
}

/** @param {HTMLElement} item @param {Project} project */
function updateTab({ firstElementChild: tab }, project) {
  if (!tab) return;
  const jobs = runningJobs(project).length;
  const runs = project.servers.length > 0;
  const activity = [clientsOf(project)[0], jobs > 0 && count(jobs, "job")].filter(Boolean).join(" · ");
  fill(
    tab,
    make("strong", "", nameOf(project)),
    make("small", runs ? "dot good" : "faint", runs ? activity || "running" : "not running"),
  );
  tab.ariaCurrent = String(project.key === shown?.key);
}

async function refresh() {
  const root = shown?.root;
  [refreshedAt, isStale] = [Date.now(), false];
  if (!root) return;
  const reading = ask("status", { root }).then((printed) => /** @type {Status} */ (JSON.parse(outputOf(printed))));
  const [found] = await Promise.allSettled([reading, loadSteps()]);
  if (root !== shown?.root) return;
  status = found.status === "fulfilled" ? found.value : /** @type {Error} */ (found.reason);
  show();
}

function show() {
  const projects = listProjects();
  const before = shown?.key;
  shown = projects.find(({ key }) => key === chosen) ?? projects[0];
  // A server without a root is shown only until its client picks one.
  if (shown?.root) chosen = shown.key;
  showJobs(shown);
  if (!shown) {
    welcome(
      "No server is running",
      "Your client starts Sonbal when it connects, and the project then shows here. To set one up, run this in its folder:",
      "sonbal init",
    );
    return;
  }
  if (shown.key !== before) {
    status = undefined;
    showTimeline(shown.root);
    void refresh();
  }
  byId("welcome").hidden = true;
  byId("projects").hidden = false;
  showList(byId("project-list"), projects, ({ key }) => key, createTab, updateTab);
  showFacts(shown, status);
}

function askForAddress() {
  fill(byId("connection"), "");
  showQuestions([]);
  welcome(
    "This page needs its token",
    "Open the whole address that the console printed, with the part after the #. Each start prints a new one:",
    "sonbal console",
  );
}

/** @param {string} token */
function start(token) {
  /** @type {string | undefined} */
  let seen;
  /** @type {string | undefined} */
  let cursor;
  let isRefused = false;
  connect(token, (state) => {
    const isLost = state === "lost";
    document.body.classList.toggle("offline", isLost);
    fill(
      byId("connection"),
      make(
        "span",
        isLost ? "dot wait" : "dot good",
        isLost ? "Reconnecting… If the console was restarted, open its new address." : "Live",
      ),
    );
    seen = undefined;
    isRefused = state === "refused";
    if (isRefused) askForAddress();
  });
  void repeat(async () => {
    if (isRefused) return false;
    const overview = await ask("overview", { seen });
    ({ seen, servers } = overview);
    if (overview.problem) notify(overview.problem);
    showQuestions(overview.questions);
    show();
    return true;
  });
  void repeat(async () => {
    if (isRefused) return false;
    const news = await ask("events", { cursor });
    cursor = news.cursor;
    isStale = addEvents(news.lines) || isStale;
    if (news.lines) recent = recentRoots();
    if (news.lines && seen) show();
    return true;
  });
  void repeat(async () => {
    await pause(500);
    if (document.hidden || !seen) return !isRefused;
    showJobs(shown);
    if (Date.now() - refreshedAt >= (isStale ? REFRESH_MS_MIN : REFRESH_MS_MAX)) await refresh();
    return true;
  });
}

// The token leaves the address bar, and stays with this tab for a reload.
if (location.hash.length > 1) {
  sessionStorage.setItem("token", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
}
addEventListener("hashchange", () => location.reload());
const token = sessionStorage.getItem("token");
if (token) start(token);
else askForAddress();
