// Every change of a job's state. docs/concepts.md draws them as a table.
import type { Job } from '../../compiler/manifest.ts';
import {
  isDone,
  needsPerson,
  type Failure,
  type JobRecord,
  type LiveAttempt,
  type Obstacle,
  type PastAttempt,
  type StoredState,
  type Versions,
} from './job-record.ts';
import { digest } from './keys.ts';

const HISTORY_LENGTH = 20;

export const UNSAFE_TO_REPEAT = 'it is due again, but it has already run and is not safe to repeat';

/** Drops what belonged to the state that the job leaves. */
export function enter(record: JobRecord, state: StoredState, now: number): JobRecord {
  return { ...record, state, since: now, obstacle: undefined, live: undefined, nudges: undefined, ticket: undefined };
}

export function remember(record: JobRecord, attempt: PastAttempt): PastAttempt[] {
  return [...record.history, attempt].slice(-HISTORY_LENGTH);
}

export function wait(record: JobRecord, obstacle: Obstacle | undefined, now: number): JobRecord {
  return { ...enter(record, 'waiting', now), obstacle };
}

export function queue(record: JobRecord, now: number): JobRecord {
  return { ...enter(record, 'queued', now), ticket: record.ticket };
}

/** Back from the queue. It is unannounced, because its slot and its run's turn may now be free. */
export function unqueue(record: JobRecord, now: number): JobRecord {
  return { ...wait(record, undefined, now), unannounced: true };
}

export interface Claim extends Pick<LiveAttempt, 'nonce' | 'progress' | 'epoch'> {
  revision: string;
  consumed: Versions;
  pollUntil: number | undefined;
}

export function start(record: JobRecord, job: Job, claim: Claim, now: number): JobRecord {
  const { nonce, progress, epoch, revision, consumed, pollUntil } = claim;
  return {
    ...enter(record, 'running', now),
    attempt: record.attempt + 1,
    ticket: record.ticket,
    revision,
    consumed: record.result ? record.consumed : consumed,
    pollUntil,
    error: undefined,
    vouched: undefined,
    unsafe: job.repeatable ? undefined : true,
    series: job.action.kind === 'code' || job.action.kind === 'container' ? seriesOf(record, claim) : undefined,
    live: { nonce, progress, epoch, startedAt: now, hop: 0, calls: 1 },
  };
}

/** An attempt is a retry if the last did not finish and the inputs are the same, whoever asked for it. */
function seriesOf({ series, history }: JobRecord, { nonce, consumed }: Claim): JobRecord['series'] {
  const inputs = digest(...Object.entries(consumed).map(String).sort());
  const outcome = history.at(-1)?.outcome;
  const isRetry = (outcome === 'failed' || outcome === 'cancelled') && series?.inputs === inputs;
  return isRetry ? series : { id: nonce, inputs };
}

/** Forgets what the job built, and orders its flag down. */
export function withdraw(record: JobRecord): JobRecord {
  const lowering = record.result ? record.attempt : record.lowering;
  return { ...record, result: undefined, consumed: undefined, selection: undefined, retried: undefined, lowering };
}

export function markStale(record: JobRecord, message: string, now: number): JobRecord {
  return { ...enter(record, 'stale', now), error: { kind: 'permanent', message }, unannounced: true };
}

/** What the job consumed, or is about to consume, has been replaced. */
export function invalidate(record: JobRecord, input: string | undefined, now: number): JobRecord {
  const withdrawn = withdraw(record);
  if (record.live) return { ...withdrawn, live: { ...record.live, superseded: true } };
  if (record.state === 'queued' && !record.unsafe) return unqueue(record.consumed ? withdrawn : record, now);
  const staysPut = record.state === 'cancelled' || record.state === 'stale';
  if (staysPut || (record.unsafe && record.state === 'failed')) return withdrawn;
  if (record.unsafe) return markStale(withdrawn, UNSAFE_TO_REPEAT, now);
  const obstacle = input === undefined ? undefined : { kind: 'input' as const, name: input };
  return { ...wait(withdrawn, obstacle, now), error: undefined };
}

/** A person starts again a job that failed, was cancelled or is stale. */
export function revive(record: JobRecord, by: string, now: number): JobRecord {
  const revived = { ...wait(record, undefined, now), by, unsafe: undefined, retried: undefined, error: undefined };
  return record.result ? revived : { ...revived, consumed: undefined };
}

/** A person asks for the job again, whatever came of it. Without `permitted`, what is not safe goes stale. */
export function runAgain(record: JobRecord, by: string, permitted: boolean, now: number): JobRecord {
  // Even with no result, another tool may have raised its flag.
  const withdrawn = { ...withdraw(record), lowering: record.attempt, by };
  if (record.live) {
    return { ...withdrawn, live: { ...record.live, superseded: true, ...(permitted && { permitted }) } };
  }
  if (record.unsafe && !permitted) return markStale(withdrawn, UNSAFE_TO_REPEAT, now);
  return revive(withdrawn, by, now);
}

/** Another run has replaced the job's table. Its flag stays as it is. */
export function rebuild(record: JobRecord, job: Job, now: number): JobRecord {
  if (!record.unsafe || job.amends) return { ...wait(record, undefined, now), retried: undefined, by: undefined };
  return markStale(record, 'another run has replaced its table, and it is not safe to repeat', now);
}

export function cancel(record: JobRecord, by: string, now: number): JobRecord | undefined {
  if (record.live) return { ...record, live: { ...record.live, ending: { reason: 'cancelled', by } } };
  if (isDone(record) || needsPerson(record)) return undefined;
  return { ...enter(record, 'cancelled', now), by, unannounced: true };
}

/** Fails a job that has no attempt under way. */
export function fail(record: JobRecord, error: Failure, now: number): JobRecord {
  return { ...enter(record, 'failed', now), error, unannounced: true };
}

export interface Mark {
  state: 'succeeded' | 'skipped' | 'failed';
  by: string;
  revision: string;
  consumed: Versions;
}

/** A person's word for how a job that is not running ended. */
export function mark(record: JobRecord, { state, by, revision, consumed }: Mark, now: number): JobRecord {
  if (state === 'failed') {
    return fail({ ...withdraw(record), by }, { kind: 'permanent', message: `marked as failed by ${by}` }, now);
  }
  const attempt = record.attempt + 1;
  return {
    ...enter(record, state, now),
    ...(!record.result && { result: { attempt, revision }, consumed }),
    attempt,
    revision,
    by,
    vouched: true,
    error: undefined,
    unannounced: true,
    history: remember(record, { attempt, revision, outcome: 'marked', startedAt: now, endedAt: now, by }),
  };
}
