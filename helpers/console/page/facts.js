// A project at a glance: its client, its connectors, its sandbox and what is open to that.

import { byId, factsOf, fill, make } from "./dom.js";
import { lastName, moment } from "./format.js";

/** @import { Origin, Project, Status } from "./types.js" */

/** @type {Record<string, string>} */
const NETWORK_MODES = {
  DEFAULT_BLOCKED: "network blocked",
  COMMON_DEPENDENCIES: "network limited to package registries",
  DEFAULT_ALLOWED: "network open",
};

/** @type {Record<string, string>} */
const STATE_TONES = { ready: "good", connecting: "wait", failing: "bad" };

/** @param {Project} project */
export function nameOf({ root, servers }) {
  return root ? lastName(root) : `Server ${servers[0]?.pid ?? ""}`;
}

/** A client names itself, and nothing verifies that. @param {Project} project */
export function clientsOf({ root, servers }) {
  const origins = servers.flatMap(({ workspaces = [], connectors = [] }) => {
    /** @type {Origin[]} */
    const holders = workspaces.filter((each) => each.root === root && each.client);
    return holders.length > 0 ? holders : connectors;
  });
  return [...new Set(origins.flatMap(({ client, peer }) => (client ? [peer ? `${client} at ${peer}` : client] : [])))];
}

/** @param {string} port */
function linkTo(port) {
  const link = make("a", "", `localhost:${Number(port)}`);
  return Object.assign(link, {
    href: `http://localhost:${Number(port)}/`,
    target: "_blank",
    rel: "noopener noreferrer",
  });
}

/** @param {Status} status */
function sandboxOf({ sandbox, sandbox_problem, network, unlisted_hosts }) {
  if (sandbox === "off") return [make("span", "dot wait", "Off"), "commands can do all that you can"];
  if (sandbox !== "active") return [make("span", "dot bad", sandbox), sandbox_problem];
  return [
    make("span", "dot good", "On"),
    network && make("span", network === "DEFAULT_ALLOWED" ? "wait" : "", NETWORK_MODES[network] ?? network),
    network !== "DEFAULT_ALLOWED" && unlisted_hosts === "ask" && make("span", "", "other hosts ask you"),
  ];
}

/** @param {Project} project @param {Status | Error | undefined} status */
export function showFacts(project, status) {
  const { root, servers } = project;
  const known = status instanceof Error ? undefined : status;
  const sandboxed = known?.sandbox === "off" ? undefined : known;
  /** @param {string} kind */
  const opened = (kind) => (sandboxed?.open ?? []).filter((each) => each.kind === kind).map(({ value }) => value);
  /** @param {string[]} texts */
  const codes = (texts) => texts.map((text) => make("code", "", text));
  const clients = clientsOf(project).map((client) => make("span", "", client));
  const connectors = servers.flatMap((server) => server.connectors ?? []);
  const about = servers.map(({ pid, agent, started, problem }) =>
    problem || !started
      ? make("span", "bad", problem)
      : make("span", "", `${agent ? `${agent}, ` : ""}process ${pid}, since ${moment(Date.parse(started))}`),
  );
  const logins = sandboxed
    ? [...sandboxed.host_tools.map(({ name }) => name), ...sandboxed.git.remotes.map(({ name }) => `git ${name}`)]
    : [];
  fill(byId("project-name"), nameOf(project));
  fill(byId("project-root"), root || "No client has picked a folder yet.");
  fill(
    byId("facts"),
    ...factsOf([
      [
        "Server",
        ...about,
        servers.length === 0 && make("span", "faint", "None is running. The timeline still shows what was done here."),
      ],
      [
        "Client",
        ...clients,
        servers.length > 0 && clients.length === 0 && make("span", "faint", "None has given its name yet"),
      ],
      [
        "Connectors",
        ...connectors.map(({ name, state, detail }) =>
          make("span", `dot ${STATE_TONES[state] ?? "wait"}`, `${name}: ${state}${detail ? ` (${detail})` : ""}`),
        ),
      ],
      ["Sandbox", ...(known ? sandboxOf(known) : [status instanceof Error && make("span", "bad", status.message)])],
      ["Hosts", ...codes(opened("host"))],
      ["Can read", ...codes(opened("read"))],
      ["Can write", ...codes(opened("write"))],
      ["Ports", ...opened("port").map(linkTo)],
      ["Your logins", ...codes(sandboxed?.git.signer ? [...logins, "git signing"] : logins)],
    ]),
  );
}
