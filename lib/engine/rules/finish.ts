import type { Job } from '../../compiler/manifest.ts';
import { formatDuration } from '../../time/duration.ts';
import type { Failure, JobRecord, LiveAttempt, PastAttempt, Totals } from './job-record.ts';
import { enter, fail, markStale, remember, UNSAFE_TO_REPEAT, wait } from './transitions.ts';

export type Verdict = ({ kind: 'done'; skipped?: boolean } & Totals) | { kind: 'failed'; failure: Failure };

/** Losing a race for a table is nobody's fault, so it does not use up `retries`. */
const CONFLICT_RETRIES = 20;
const FIRST_BACKOFF_MS = 30_000;
const LONGEST_BACKOFF_MS = { passing: 30 * 60_000, conflict: 4 * 60_000 };

/** The record once its attempt has ended. */
export function finish(
  record: JobRecord,
  live: LiveAttempt,
  job: Job,
  verdict: Verdict & { warehouseJob?: string },
  { now, firstBackoffMs = FIRST_BACKOFF_MS }: { now: number; firstBackoffMs?: number },
): JobRecord {
  const error = verdict.kind === 'failed' ? causeOf(verdict.failure, live, job) : undefined;
  const { rows, bytes, skipped }: Totals & { skipped?: boolean } = verdict.kind === 'done' ? verdict : {};
  const { attempt, by } = record;
  const revision = record.revision ?? '';
  const outcome = outcomeOf(live, error, skipped);
  const past = { attempt, revision, outcome, rows, bytes, error, by, warehouseJob: verdict.warehouseJob };
  const ended: JobRecord = {
    ...record,
    ...((!error || !job.atomic) && { wrote: true, wroteInEpoch: live.epoch }),
    error,
    by: undefined,
    unannounced: true,
    history: remember(record, { ...past, startedAt: live.startedAt, endedAt: now }),
  };

  if (live.ending?.reason === 'cancelled' && (error || live.superseded)) {
    return { ...enter(ended, 'cancelled', now), by: live.ending.by };
  }
  if (live.superseded && (live.permitted || !record.unsafe)) {
    return { ...wait(ended, undefined, now), by, error: undefined, unsafe: undefined };
  }
  if (error) return retryOrFail(ended, job, error, spreadOf(live.nonce) * firstBackoffMs, now);
  if (live.superseded) return markStale(ended, UNSAFE_TO_REPEAT, now);
  return {
    ...enter(ended, skipped ? 'skipped' : 'succeeded', now),
    result: record.result ?? { attempt, revision, rows, bytes },
    retried: undefined,
  };
}

function outcomeOf(live: LiveAttempt, error: Failure | undefined, skipped = false): PastAttempt['outcome'] {
  if (error) return live.ending?.reason === 'cancelled' ? 'cancelled' : 'failed';
  if (live.superseded) return 'superseded';
  return skipped ? 'skipped' : 'succeeded';
}

function causeOf(failure: Failure, { ending, trouble }: LiveAttempt, job: Job): Failure {
  switch (ending?.reason) {
    case undefined:
      return failure;
    case 'cancelled':
      return { kind: 'permanent', message: `cancelled by ${ending.by}` };
    case 'timeout':
      return { kind: 'passing', message: `stopped after its timeout of ${formatDuration(job.timeoutMs)}` };
    case 'crashing':
      return {
        kind: 'permanent',
        message: `its function kept dying: ${trouble ?? 'no error was caught, so check its memory and its logs'}`,
      };
  }
}

function retryOrFail(record: JobRecord, job: Job, error: Failure, firstMs: number, now: number): JobRecord {
  const { kind } = error;
  if (kind === 'permanent' || record.unsafe) return fail(record, error, now);
  const used = record.retried ?? { passing: 0, conflict: 0 };
  if (used[kind] >= (kind === 'conflict' ? CONFLICT_RETRIES : job.retries)) return fail(record, error, now);

  const backoffMs = Math.round(Math.min(LONGEST_BACKOFF_MS[kind], firstMs * 2 ** used[kind]));
  return {
    ...wait(record, { kind: 'backoff', until: now + backoffMs }, now),
    consumed: record.result && record.consumed,
    retried: { ...used, [kind]: used[kind] + 1 },
  };
}

/** From a half to one, so that jobs that failed together do not all come back together. */
function spreadOf(nonce: string): number {
  return 0.5 + (parseInt(nonce.slice(-1), 36) % 16) / 30;
}
