// Makes each call of `calls`, and answers the server's questions with `answers` in turn.
import {connect, readTarget} from './connect.mjs';

const target = readTarget();
const asked = [];
const session = await connect(target, {
  onElicit: async ({params}) => target.answers[asked.push(params) - 1],
});
const results = [];
for (const [tool, args] of target.calls) {
  results.push(await session.call(tool, args));
}
await session.close();
console.log(JSON.stringify({asked, results}));
