// A model's whole task in a project that has a shell, with only Sonbal's tools: find a definition,
// rename it, find the one failing test, debug it, mend it, and look at the dev server's page.
// test_project_walk.py gives each project's particulars, and judges what this prints as JSON.
import assert from 'node:assert/strict';
import {connect, readTarget} from './connect.mjs';

const target = readTarget();
const {task} = target;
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

const definition = await call('search_files', {pattern: task.definition, glob: task.glob});
const [{path, line}] = definition.matches;
const source = await call('read_file', {path, start_line: line, line_count: 5});

const word = `\\b${task.name}\\b`;
const uses = await call('search_files', {pattern: word});
const rename = await call('edit_files', {
  edits: uses.matches.map((/** @type {{path: string, text: string}} */ use) => ({
    path: use.path,
    old_string: use.text,
    new_string: use.text.replaceAll(new RegExp(word, 'g'), task.newName),
  })),
});
const left = await places(word);

const tests = await call('run_command', {command: `${task.tests} 2>&1`});
const failures = await call('read_output', {output_id: tests.output_id, pattern: '^not ok'});
const failing = failures.matches[0].text.match(/\.(\S+) is/)[1];

const {job_id} = await call('start_process', {
  command: `${task.debugger} ${failing}`,
  keep_stdin: true,
});
await call('poll_process', {job_id, wait_for_text: task.prompt, wait_ms: 50000});
const debugged = [];
for (const [typed, awaited] of task.session) {
  const text = `${typed.replace('LINE', line + 1)}\n`;
  const answer = await call('send_input', {job_id, text, wait_for_text: awaited, wait_ms: 50000});
  assert.ok(answer.matched, answer.stdout.data);
  debugged.push(answer.stdout.data);
}
await call('cancel_process', {job_id});

const mend = await call('edit_file', {path, old_string: task.fault, new_string: task.cure});
const again = await call('run_command', {command: `${task.tests} | tail -1`});

const server = await call('start_process', {command: task.server});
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
    debugged,
    diff: mend.diff,
    summary: again.stdout.data,
    listening: ready.matched,
    heading: shot.stdout.data,
    image,
    sizes,
  }),
);
