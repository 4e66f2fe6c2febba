// What the console sends to the page. Only tsc reads this file.

export interface Ending {
  status?: string;
  exit_code?: number;
  signal?: string;
  limit_exceeded?: string;
}

export interface Job extends Ending {
  job_id: string;
  label?: string;
  argv: string[];
  root?: string;
  started: string;
  ended?: string;
  cpu_ms?: number;
  memory_bytes?: number;
  peak_memory_bytes?: number;
}

export interface Origin {
  client?: string;
  peer?: string;
}

/** One that does not answer has only its name and a problem. */
export interface Server {
  name: string;
  problem?: string;
  pid?: number;
  agent?: string;
  started?: string;
  root?: string;
  workspaces?: (Origin & { root: string })[];
  connectors?: (Origin & { name: string; state: string; detail?: string })[];
  jobs?: Job[];
}

/** With no root, it stands for a server whose client has not picked a folder. */
export interface Project {
  key: string;
  root: string;
  servers: Server[];
}

export interface Question {
  id: string;
  kind: string;
  title: string;
  project: string;
  agent: string | null;
  folder: string | null;
  program: string | null;
  reason: string | null;
  command: string | null;
  details?: string[];
  takes_always: boolean;
}

export interface Status {
  sandbox: string;
  sandbox_problem: string | null;
  network: string | null;
  unlisted_hosts?: string;
  open?: { kind: string; value: string }[];
  host_tools: { name: string }[];
  git: { remotes: { name: string }[]; signer?: object };
}

export interface LogEvent extends Ending {
  event: string;
  time: string;
  pid: number;
  root?: string;
  argv?: string[];
  duration_ms?: number;
  label?: string;
  client?: string;
  path?: string;
  target?: string;
  reason?: string;
  answer?: string;
  tool?: string;
  name?: string;
  url?: string;
  access?: string;
  kind?: string;
  job_id?: string;
  pattern?: string;
  cause?: string;
}

export interface Step {
  step: number;
  time: string;
  source: string;
  argv?: string[];
  undid?: { first: number; last: number };
  added: string[];
  changed: string[];
  removed: string[];
  lines_added?: number;
  lines_removed?: number;
  runs_unasked?: string[];
  not_kept?: { path: string; reason: string }[];
  note?: string;
}

export interface UndoReport {
  status: string;
  step?: number;
  may_be_users: boolean;
  restored: string[];
  removed: string[];
  conflicts: string[];
  settings: string[];
  skipped: { path: string; why: string }[];
}

/** A line of the timeline. */
export interface Entry {
  key: string;
  time: number;
  root: string;
  kind: "command" | "refusal" | "step" | "other";
  tag: string;
  tone: string;
  text: string;
  notes: { tone: string; text: string }[];
  step?: Step;
  searched?: string;
  /** For the start or the ending of a command that is no job, until the two are paired. */
  run?: { name: string; starts: boolean };
}

interface Stream {
  text: string;
  skipped: number;
  next: number;
}

export interface Printed {
  succeeded: boolean;
  output: string;
  messages: string;
  cut: boolean;
}

export interface Replies {
  overview: { seen: string; servers: Server[]; questions: Question[]; problem?: string };
  events: { cursor: string; lines: string };
  output: { stdout: Stream; stderr: Stream; ended: boolean };
  stop: { stopped: number };
  answer: object;
  status: Printed;
  history: Printed;
  diff: Printed;
  preview_undo: Printed;
  undo: Printed;
}
