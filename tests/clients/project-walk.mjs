// A model's whole task in a project that has a shell, with only Sonbal's tools: find a definition,
// rename it, find the one failing test, debug it, mend it, and look at the dev server's page.
// Prints what it saw as JSON, for test_project_walk.py to judge.
import assert from 'node:assert/strict';
import {basename} from 'node:path';
import {connect, readTarget} from './connect.mjs';

const target = readTarget();
const sonbal = await connect(target);
/** @type {Record<string, number>} The largest result of each tool, in bytes, with both its forms. */
const sizes = {};

/**
 * @param {string} name
 * @param {Record<string, unknown>} args
 */
async function call(name, args) {
  const result = await sonbal.client.callTool({name, arguments: args});
  const text = result.content.filter((/** @type {{type: string}} */ block) => block.type === 'text');
  assert.ok(!result.isError, `${name}: ${text[0].text}`);
  const size = Buffer.byteLength(JSON.stringify([text, result.structuredContent]));
  sizes[name] = Math.max(sizes[name] ?? 0, size);
  return result.structuredContent ?? result;
}

/** @param {string} pattern */
async function places(pattern) {
  const {matches} = await call('search_files', {pattern});
  return matches.map((/** @type {{path: string}} */ match) => match.path);
}

const definition = await call('search_files', {pattern: 'exports\\.normalizeType = ', glob: '*.js'});
const [{path, line}] = definition.matches;
const source = await call('read_file', {path, start_line: line, line_count: 5});

const uses = await call('search_files', {pattern: '\\bnormalizeType\\b'});
const rename = await call('edit_files', {
  edits: uses.matches.map((/** @type {{path: string, text: string}} */ use) => ({
    path: use.path,
    old_string: use.text,
    new_string: use.text.replaceAll(/\bnormalizeType\b/g, 'toMediaType'),
  })),
});
const left = await places('\\bnormalizeType\\b');

const tests = await call('run_command', {command: 'node test/types.js 2>&1'});
const failures = await call('read_output', {output_id: tests.output_id, pattern: '^not ok'});
const failing = failures.matches[0].text.match(/\.(\S+) is/)[1];

const debugging = await call('start_process', {
  command: `node inspect test/types.js ${failing}`,
  keep_stdin: true,
});
/**
 * @param {string} text
 * @param {string} awaited
 */
async function debug(text, awaited) {
  const {job_id} = debugging;
  const answer = await call('send_input', {job_id, text, wait_for_text: awaited, wait_ms: 50000});
  assert.ok(answer.matched, answer.stdout.data);
  return answer.stdout.data;
}
await call('poll_process', {job_id: debugging.job_id, wait_for_text: 'Break on start', wait_ms: 50000});
await debug(`sb('${basename(target.root)}/${path}', ${line + 1})\n`, 'not loaded yet');
await debug('cont\n', `break in ${path}`);
const argument = await debug('exec type\n', failing);
const step = await debug('step\n', 'function acceptParams');
await call('cancel_process', {job_id: debugging.job_id});

const mend = await call('edit_file', {
  path,
  old_string: '/\\W/.test(type)',
  new_string: "type.includes('/')",
});
const again = await call('run_command', {command: 'node test/types.js | tail -1'});

const server = await call('start_process', {command: 'PORT=3000 node example.js'});
const ready = await call('poll_process', {job_id: server.job_id, wait_for_port: 3000});
const shot = await call('run_command', {command: 'node screenshot.js 3000', timeout_ms: 100000});
assert.equal(shot.exit_code, 0, shot.stderr.data);
const [image] = (await call('view_image', {path: 'page.png'})).content;
await sonbal.close();

console.log(
  JSON.stringify({
    definitions: definition.matches.length,
    source: source.content.data,
    renamed: rename.files.map((/** @type {{path: string}} */ file) => file.path),
    left,
    tests: {bytes: tests.stdout.total_bytes, shown: tests.stdout.data + tests.stdout.tail.data},
    failures: failures.matches,
    argument,
    step,
    diff: mend.diff,
    summary: again.stdout.data,
    listening: ready.matched,
    heading: shot.stdout.data,
    image,
    sizes,
  }),
);
