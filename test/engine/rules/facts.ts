// Facts for the engine's rules, which need no port.
import { Graph } from '../../../lib/compiler/graph.ts';
import { inputsOf } from '../../../lib/engine/rules/inputs.ts';
import { newJobRecord } from '../../../lib/engine/rules/job-record.ts';
import { open } from '../../../lib/engine/rules/runs.ts';
import { runOf } from '../../../lib/time/runs.ts';
import { compileFiles } from '../../compiler/compile-files.ts';

export const NOW = Date.parse('2027-01-03T12:00Z');
export const RUN = { pipeline: 'p', run: '2027-01-02' };

/** `d.today` holds one period at a time, and `d.report` reads it. */
export const [MANIFEST] = compileFiles({
  p: { 'd/today.sql': 'SELECT @run_date AS day', 'd/report.sql': 'SELECT day FROM d.today' },
});
export const GRAPH = new Graph(MANIFEST);

export const openingOf = (run = RUN.run) => ({
  manifest: MANIFEST,
  time: runOf(MANIFEST.calendar, run),
  isEarliest: false,
  now: NOW,
});

export const runRecord = (more = {}, run = RUN.run): any => ({
  ...open(undefined, { origin: 'person' }, openingOf(run)),
  outbox: undefined,
  ...more,
});

export const jobRecord = (job: string, more = {}): any => ({ ...newJobRecord({ ...RUN, job }, NOW), ...more });

/** A job that succeeded in the turn with this number. */
export const succeeded = (job: string, epoch: number, more = {}) =>
  jobRecord(job, { state: 'succeeded', attempt: 1, result: { attempt: 1, revision: 'r' }, wrote: { epoch }, ...more });

export const admissionOf = (more = {}): any => ({
  pipeline: 'p',
  holder: RUN.run,
  epoch: 3,
  tables: {},
  slots: [],
  ...more,
});

/** Unless told otherwise, the job's inputs are there and nothing else holds it up. */
export function factsOf(record, more: any = {}) {
  const context = { manifest: MANIFEST, job: GRAPH.job(record.job)!, run: runRecord(), record, time: openingOf().time };
  const inputs = inputsOf(context, 'flags');
  const writers = context.job.periodInputs.map((job) => succeeded(job, 3));
  const readings = inputs.map((input, at) => ({ input, version: '1', record: writers[at], ...more.reading }));
  return { ...context, inputs, readings, writers, admission: admissionOf(), now: NOW, ...more };
}
