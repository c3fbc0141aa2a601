// reader.mjs BUILD: the trace engine of Chromium's DevTools loads a trace of the example, and finds in it what we meant.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { analyzeTrace } from '@paulirish/trace_engine/analyze-trace.mjs';

const PROCESSES = 4, PAIRS = 2, MESSAGES = 500;
const SHAPES = { producer: ['hccl_trans_data', 'alloc_mbuf', 'enqueue_data'], consumer: ['verify'] };
const APP = 'a "worker"\\ </script>';

const build = process.argv[2], file = `${build}/trace-reader/trace.json`;

execFileSync(`${build}/bin/statctl`, ['run', '--trace', file, '--', `${build}/examples/worker`,
  `--processes=${PROCESSES}`, `--pairs=${PAIRS}`, `--messages=${MESSAGES}`],
{ env: { ...process.env, STATD_APP: APP }, stdio: 'pipe' });

const { Meta, Renderer } = (await analyzeTrace(file)).parsedTrace.data;
const shapeOf = node => [node.entry.name, ...node.children.map(child => child.entry.name)];
let threads = 0;

for (const [pid, found] of Renderer.processes) {
  assert.equal(Meta.processNames.get(pid).args.name, APP);
  for (const thread of found.threads.values()) {
    const roots = [...thread.tree.roots].filter(node => node.entry.ph === 'X');

    if (!roots.length)
      continue;
    threads++;
    assert.equal(roots.length, MESSAGES);
    for (const root of roots)
      assert.deepEqual(shapeOf(root).map(name => name.replace(/.*\./, '')), SHAPES[thread.name]);
  }
}
assert.equal(threads, PROCESSES * PAIRS * 2);
console.log(`DevTools' trace engine read ${threads} threads, each with its ${MESSAGES} messages.`);
