import type { RunStatus } from '../../lib/engine/facts.ts';
import { ABSENT, inputsOf, type Input } from '../../lib/engine/rules/inputs.ts';
import { isDone, needsPerson, newJobRecord, type JobRecord } from '../../lib/engine/rules/job-record.ts';
import { jobKey, runKey } from '../../lib/engine/rules/keys.ts';
import type { JobState, JobStatus } from '../../lib/engine/rules/status.ts';
import { read } from '../../lib/engine/store.ts';
import { runOf } from '../../lib/time/runs.ts';
import type { OutsideInput } from '../api/views.ts';
import type { RunCache } from '../cache/run-cache.ts';

type Awaited = Exclude<Input, { kind: 'files' }>;

/** What a job waits for beyond its own run. The runs of one job count as one input, in the state of the worst. */
export async function readOutside(cache: RunCache, status: RunStatus, own: JobStatus): Promise<OutsideInput[]> {
  const { record: run, graph } = status;
  const job = graph.job(own.id);
  if (!job?.waits.length) return [];
  const { manifest } = graph;
  const record = own.record ?? newJobRecord({ ...own, job: own.id }, 0);
  const context = { manifest, job, run, record, time: runOf(manifest.calendar, run.run) };
  const groups = new Map<string, Awaited[]>();
  for (const input of inputsOf(context, cache.ports.objects.names.flags)) {
    if (input.kind === 'files' || input.optional) continue;
    if (input.kind === 'job' && runKey(input.ref) === runKey(run)) continue;
    const label = input.kind === 'job' ? `${input.ref.pipeline}/${input.ref.job}` : input.name;
    if (!groups.get(label)?.push(input)) groups.set(label, [input]);
  }
  return Promise.all([...groups].map(([label, inputs]) => describe(cache, record, label, inputs)));
}

async function describe(cache: RunCache, reader: JobRecord, label: string, inputs: Awaited[]): Promise<OutsideInput> {
  const states = await Promise.all(inputs.map((input) => stateOf(cache, reader, input)));
  const unfinished = inputs.map((input, at) => ({ input, state: states[at]! })).filter((one) => !isDone(one));
  const { input, state } = unfinished.find(needsPerson) ??
    unfinished[0] ?? { input: inputs.at(-1)!, state: states.at(-1)! };
  const ref = input.kind === 'job' ? input.ref : undefined;
  const detail =
    inputs.length > 1 ? `${inputs.length - unfinished.length} of ${inputs.length} runs` : (ref?.run ?? 'flag');
  return { id: `${inputs[0]?.name} ${inputs.length}`, label, detail, state, ref };
}

async function stateOf({ ports }: RunCache, { consumed }: JobRecord, input: Awaited): Promise<JobState> {
  if ((consumed?.[input.name] ?? ABSENT) !== ABSENT) return 'succeeded';
  if (input.kind === 'object')
    return (await ports.objects.bucket(input.bucket).stat(input.object)) ? 'succeeded' : 'waiting';
  return (await read<JobRecord>(ports, jobKey(input.ref)))?.value.state ?? 'waiting';
}
