import type { Ports } from '../ports/index.ts';
import type { Entry } from '../ports/records.ts';
import { finish, type Verdict } from './rules/finish.ts';
import type { JobRecord, LiveAttempt } from './rules/job-record.ts';
import { lookMessage } from './rules/messages.ts';
import { invalidate } from './rules/transitions.ts';
import { workFor } from '../jobs/kinds.ts';
import { refuse } from '../jobs/writing/staged.ts';
import type { Attempt } from './job-kind.ts';
import { taskOf } from './claim.ts';
import { raiseFlag } from './flags.ts';
import { readInputs, replacedInput } from './inputs.ts';
import { sendAttempt } from './send.ts';
import { change, type Change } from './store.ts';
import type { JobView } from './view.ts';

export interface Call {
  ports: Ports;
  view: JobView;
  /** When this call's time is up. */
  endsAt: number;
}

/** Changes the record only while it is at the same step of the same attempt as in `entry`. */
export function changeAttempt(
  ports: Ports,
  entry: Entry<JobRecord>,
  next: (record: JobRecord, live: LiveAttempt) => JobRecord | undefined,
): Promise<Change<JobRecord>> {
  const known = entry.value.live;
  return change(ports, entry, (record) =>
    record?.live && known && isAtStep(record, known) ? next(record, record.live) : undefined,
  );
}

function isAtStep({ live }: JobRecord, known: LiveAttempt): boolean {
  return live?.nonce === known.nonce && live.progress.step === known.progress.step;
}

/** Takes a running attempt as far as this call can. Of several calls at one step, only one records the next. */
export async function drive(call: Call, entry: Entry<JobRecord>, isFirstCall: boolean): Promise<void> {
  const { ports, view } = call;
  const { live, attempt: number, consumed = {} } = entry.value;
  if (!live) return;
  const timeoutAt = live.startedAt + view.job.timeoutMs;
  const ending = live.ending !== undefined;
  const waitUntil = ending ? call.endsAt : Math.min(call.endsAt, timeoutAt);
  const attempt: Attempt = {
    ...taskOf(ports, view),
    number,
    nonce: live.nonce,
    series: entry.value.series?.id ?? live.nonce,
    startedAt: live.startedAt,
    consumed,
    isFirstCall,
    waitUntil,
    ending,
  };
  const update = (next: (latest: LiveAttempt) => Partial<LiveAttempt> | undefined): Promise<Change<JobRecord>> =>
    changeAttempt(ports, entry, (record, latest) => {
      const patch = next(latest);
      return patch && { ...record, live: { ...latest, ...patch } };
    });

  const outcome = await workFor(attempt.action)
    .advance(attempt, live.progress)
    .catch(async (error: unknown) => {
      await update(() => ({ trouble: error instanceof Error ? error.message : String(error) }));
      throw error;
    });
  if (outcome.kind === 'done' || outcome.kind === 'failed') return conclude(call, entry, attempt, outcome);

  if (outcome.kind === 'next') {
    const moved = await update((latest) =>
      latest.ending ? undefined : { progress: outcome.progress, calls: 1, trouble: undefined },
    );
    if (moved.changed && moved.entry) return drive(call, moved.entry, true);
    // Unless another call got there first, the attempt is being stopped, and nothing of it is left running.
    if (moved.entry && isAtStep(moved.entry.value, live)) await conclude(call, moved.entry, attempt, refuse('stopped'));
    return;
  }
  if (!ending && ports.clock.now() >= timeoutAt) {
    const stopping = await update((latest) => ({ ending: latest.ending ?? { reason: 'timeout' } }));
    return stopping.changed && stopping.entry ? drive(call, stopping.entry, false) : undefined;
  }
  if (outcome.kind === 'parked') {
    await update(() => ({ calls: 0 }));
    return;
  }
  const handed = await update((latest) => (latest.hop === live.hop ? { hop: live.hop + 1, calls: 0 } : undefined));
  if (handed.changed && handed.entry) await sendAttempt(ports, view.job, handed.entry.value);
}

/** The record is the commit point. The flag and the event follow, and the sweep repeats them if this call dies. */
async function conclude(
  { ports, view }: Call,
  running: Entry<JobRecord>,
  attempt: Attempt,
  verdict: Verdict & { warehouseJob?: string },
): Promise<void> {
  const progress = running.value.live?.progress;
  if (!progress) return;
  // A change of our own flags marks the record. Any other can only be found by looking.
  const foreign = running.value.pollUntil === undefined ? [] : view.inputs;
  const replaced = replacedInput(running.value, await readInputs(ports, view, foreign));
  const now = ports.clock.now();
  const { entry, changed } = await changeAttempt(ports, running, (record, live) => {
    const current = replaced ? invalidate(record, undefined, now) : record;
    return finish(current, current.live ?? live, view.job, verdict, {
      now,
      firstBackoffMs: ports.settings.firstBackoffMs,
    });
  });
  if (!changed || !entry) return;

  const record = entry.value;
  const isNew = record.result?.attempt === record.attempt;
  const raised = isNew && (await raiseFlag(ports, record, '0')) ? record.attempt : undefined;
  await ports.bus.publish('events', lookMessage(entry.key, { raised }));
  await workFor(attempt.action).tidy?.(attempt, progress, verdict);
}
