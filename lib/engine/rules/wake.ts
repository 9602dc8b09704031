import { queuedGroup } from '../../jobs/ingest/records.ts';
import type { Indexes } from '../../ports/records.ts';
import { HOUR, MINUTE } from '../../time/duration.ts';
import { isBusy, type JobRecord } from './job-record.ts';
import { ATTENTION_GROUP, busyGroup, queueGroup, skippedGroup, STOPPED_GROUP, watchGroup } from './keys.ts';
import { isUnderWay, type AnyRecord } from './records.ts';

/** How long an event may take before the sweep takes it for lost. */
const GRACE_MS = MINUTE;
/** Longer than a function can live. */
export const SILENCE_MS = 10 * MINUTE;
/** No work that goes on unaided sleeps longer. */
export const OPEN_WORK_HORIZON_MS = 5 * HOUR;
/** How long after a job has read a foreign flag or a file the sweep still looks for a newer one. */
export const LOOK_BACK_MS = 72 * HOUR;

/** Every record with open work says when to look at it again, so the sweep never reads history. */
export function indexesOf(record: AnyRecord, now: number): Indexes {
  return { wakeAt: wakeOf(record, now), group: groupOf(record), changedAt: now };
}

function wakeOf(record: AnyRecord, now: number): number | undefined {
  const soon = now + GRACE_MS;
  switch (record.kind) {
    case 'job':
      return wakeOfJob(record, now);
    case 'run':
      return record.unannounced ? soon : Math.max(soon, record.deadlineAt ?? record.expiresAt);
    case 'pipeline':
      return record.paused || record.nextDue === undefined ? undefined : Math.max(now, record.nextDue) + GRACE_MS;
    case 'turn':
      return record.holder !== undefined || record.restoring ? soon : undefined;
    case 'slots':
      return record.holders.length > 0 ? soon : undefined;
    case 'backfill':
      return isUnderWay(record) ? soon : undefined;
    case 'ledger':
      return record.untidy && soon;
    case 'arrivals':
      return record.idle ? undefined : now + SILENCE_MS;
    // Its job looks after it.
    case 'chunk':
    case 'task':
    case 'watch':
      return undefined;
  }
}

function wakeOfJob(record: JobRecord, now: number): number | undefined {
  const { state, obstacle } = record;
  // The longer nothing has happened, the less often it is worth looking.
  const paced = (leastMs: number, mostMs: number): number =>
    now + Math.round(Math.min(mostMs, Math.max(leastMs, (now - record.since) / 10)));

  if (record.unannounced || record.lowering !== undefined) return now + GRACE_MS;
  if (state === 'queued') return now + 2 * GRACE_MS * 2 ** (record.nudges ?? 0);
  if (state === 'running') return now + (record.live?.ending ? GRACE_MS : SILENCE_MS);
  if (state !== 'waiting') return now < (record.pollUntil ?? 0) ? paced(5 * MINUTE, 6 * HOUR) : undefined;
  if (!obstacle) return now + GRACE_MS;
  if (obstacle.kind === 'backoff') return obstacle.until > now ? obstacle.until : now + GRACE_MS;
  if (obstacle.kind === 'input' && !record.watching) return paced(SILENCE_MS, 24 * HOUR);
  return paced(MINUTE, HOUR);
}

function groupOf(record: AnyRecord): string | undefined {
  if (record.kind === 'chunk') return record.state === 'queued' ? queuedGroup(record, record.attempt) : undefined;
  if (record.kind === 'watch') return watchGroup(record);
  if (record.kind === 'run') return record.overdue ? ATTENTION_GROUP : undefined;
  if (record.kind !== 'job') return undefined;
  if (isBusy(record)) return busyGroup(record);
  if (record.state === 'failed' || record.state === 'stale') return ATTENTION_GROUP;
  if (record.state === 'skipped' && record.result) return skippedGroup(record.pipeline);
  if (record.state === 'skipped' || record.state === 'cancelled') return STOPPED_GROUP;
  const wanted = record.obstacle?.kind;
  return wanted === 'turn' || wanted === 'slot' ? queueGroup(wanted, record.pipeline, !!record.yields) : undefined;
}
