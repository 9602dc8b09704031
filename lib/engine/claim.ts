import type { Ports } from '../ports/index.ts';
import type { Entry } from '../ports/records.ts';
import { ABSENT, type JobRecord } from './rules/job-record.ts';
import { invalidate, start, unqueue } from './rules/transitions.ts';
import { LOOK_BACK_MS } from './rules/wake.ts';
import { workFor } from '../jobs/kinds.ts';
import type { Task } from './job-kind.ts';
import { syncFlag } from './flags.ts';
import { readInputs, replacedInput, type Reading } from './inputs.ts';
import { lower } from './lower.ts';
import { sendLooks } from './send.ts';
import { save } from './store.ts';
import { checkTurn, isTracked } from './turn-gate.ts';
import type { JobView } from './view.ts';

export function taskOf(ports: Ports, { manifest, job, record, time }: JobView): Task {
  const ref = { pipeline: record.pipeline, run: record.run, job: record.job };
  return { ports, manifest, job, action: job.action, ref, time };
}

/**
 * Starts a queued job's attempt if its inputs are still current, and else sends it back. Inputs are read after the
 * record, and a cascade changes every queued record that it passes, so the write fails if one went by in between.
 */
export async function claim(ports: Ports, view: JobView): Promise<Entry<JobRecord> | undefined> {
  const { job, record, entry, manifest } = view;
  const [readings, { obstacle, turn }, progress] = await Promise.all([
    readInputs(ports, view, view.inputs),
    checkTurn(ports, view),
    workFor(job.action).begin(taskOf(ports, view)),
  ]);
  const now = ports.clock.now();
  const missing = readings.filter(({ input, version }) => version === undefined && !input.optional);
  const replaced = record.result && replacedInput(record, readings);
  if (missing.length > 0 || replaced || obstacle) {
    await mendFlags(ports, missing);
    const saved = await save(ports, replaced ? invalidate(record, undefined, now) : unqueue(record, now), entry);
    if (saved) await sendLooks(ports, [saved.key]);
    return undefined;
  }

  const consumed = Object.fromEntries(readings.map(({ input, version }) => [input.name, version ?? ABSENT]));
  const details = {
    nonce: ports.nonce(),
    revision: manifest.revision,
    progress,
    consumed,
    epoch: isTracked(job) ? turn?.epoch : undefined,
    pollUntil: readings.some(changesUnannounced) ? now + LOOK_BACK_MS : undefined,
  };
  return save(ports, start(record, job, details, now), entry);
}

/** No record of ours stands behind it, so only an event that may be lost would tell of a change. */
function changesUnannounced({ input, record }: Reading): boolean {
  return !record?.result && !input.optional;
}

/** A flag that is up against its record would have the job queued again at once. */
async function mendFlags(ports: Ports, missing: Reading[]): Promise<void> {
  for (const { record } of missing) {
    if (record?.lowering !== undefined) await lower(ports, [record]);
    else if (record) await syncFlag(ports, record);
  }
}
