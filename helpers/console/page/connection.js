// The WebSocket to the console: requests, their replies, and connecting again.

/** @import { Printed, Replies } from "./types.js" */
/** @typedef {"connected" | "lost" | "refused"} ConnectionState */

const WRONG_TOKEN = 4001;
const RETRY_MS_MAX = 3000;
// The console answers a waiting request within 10 s, so a longer silence is a dead tunnel.
const SILENCE_MS = 40_000;

/** @type {WebSocket | undefined} */
let socket;
/** @type {Map<number, (reply: {error?: string}) => void>} */
const waiting = new Map();
let lastId = 0;

/** @param {string} token @param {(state: ConnectionState) => void} onState */
export function connect(token, onState, retryMs = 100) {
  const opening = new WebSocket(`ws://${location.host}/`);
  let heard = false;
  let silence = 0;
  /** @param {boolean} refused */
  const end = (refused) => {
    opening.onclose = opening.onmessage = opening.onopen = null;
    socket = undefined;
    opening.close();
    clearTimeout(silence);
    for (const settle of waiting.values()) settle({ error: "The connection to the console was lost." });
    waiting.clear();
    onState(refused ? "refused" : "lost");
    if (!refused) setTimeout(() => connect(token, onState, heard ? 100 : Math.min(2 * retryMs, RETRY_MS_MAX)), retryMs);
  };
  const expectMore = () => {
    clearTimeout(silence);
    silence = setTimeout(() => end(false), SILENCE_MS);
  };
  opening.onopen = () => {
    opening.send(token);
    socket = opening;
  };
  opening.onmessage = ({ data }) => {
    const reply = /** @type {{id: number, error?: string}} */ (JSON.parse(data));
    if (!heard) onState("connected");
    heard = true;
    expectMore();
    waiting.get(reply.id)?.(reply);
    waiting.delete(reply.id);
  };
  opening.onclose = ({ code }) => end(code === WRONG_TOKEN);
  expectMore();
}

/** Rejects with the console's own words if the request fails.
 * @template {keyof Replies} Name
 * @param {Name} request @param {object} [fields] @returns {Promise<Replies[Name]>} */
export function ask(request, fields) {
  return new Promise((resolve, reject) => {
    if (!socket) throw new Error("The console is not connected.");
    waiting.set(++lastId, (reply) => {
      if (reply.error === undefined) resolve(/** @type {Replies[Name]} */ (reply));
      else reject(new Error(reply.error));
    });
    socket.send(JSON.stringify({ id: lastId, request, ...fields }));
  });
}

/** Why a command failed, in its own words. @param {Printed} printed */
export function failureOf({ messages }) {
  return new Error(messages.replace(/^sonbal: /gm, "").trim() || "The command failed.");
}

/** Throws if the command failed. @param {Printed} printed */
export function outputOf(printed) {
  if (!printed.succeeded) throw failureOf(printed);
  return printed.output;
}

/** @param {number} ms @returns {Promise<void>} */
export function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

/** Repeats `step` until it gives false. After a failure it waits a little, and goes on.
 * @param {() => Promise<boolean>} step */
export async function repeat(step) {
  for (let more = true; more;) {
    const wasConnected = socket !== undefined;
    more = await step().catch(() => pause(wasConnected ? 500 : 50).then(() => true));
  }
}
