import type { Manifest } from '../compiler/manifest.ts';
import { RECORD_FORMAT } from './rules/job-record.ts';
import { pipelineKey, runKey } from './rules/keys.ts';
import type { PipelineRecord, RunRecord, RunRequest } from './rules/records.ts';
import type { RunTime } from '../time/calendar.ts';
import { change, type Change, type ReadPorts } from './store.ts';

export interface Opening {
  origin: RunRecord['origin'];
  by?: string;
  backfill?: RunRecord['backfill'];
  /** What to ask of a run that is open already. It moves that run to this revision. */
  request?: Omit<RunRequest, 'number'>;
}

export function newPipelineRecord(pipeline: string): PipelineRecord {
  return { format: RECORD_FORMAT, kind: 'pipeline', pipeline, skipped: [] };
}

/** Records that a run is to start. Nothing happens until the dispatcher looks at the record. */
export async function openRun(
  ports: ReadPorts,
  manifest: Manifest,
  time: RunTime,
  opening: Opening,
): Promise<Change<RunRecord>> {
  const { pipeline, revision, calendar } = manifest;
  const { origin, by, backfill, request } = opening;
  const isEarliest = await noteRun(ports, pipeline, time);
  const now = ports.clock.now();
  const expiresAt = now + manifest.retentionMs;
  const isScheduled = origin === 'schedule' && manifest.deadlineMs !== undefined;
  const deadlineAt = isScheduled ? time.due + (manifest.deadlineMs ?? 0) : undefined;

  return change<RunRecord>(ports, runKey({ pipeline, run: time.id }), (run) => {
    if (!run) {
      const first = (isEarliest && calendar.start === undefined) || undefined;
      const identity = { format: RECORD_FORMAT, kind: 'run', pipeline, run: time.id, revision, first } as const;
      const opened = {
        ...identity,
        origin,
        by,
        backfill,
        openedAt: now,
        deadlineAt,
        expiresAt,
        requests: [],
        lastRequest: 0,
      };
      return request?.only ? ask(opened, request) : { ...opened, unannounced: 'roots' };
    }
    if (origin === 'schedule') return run.origin === origin ? undefined : fallDue(run, time, deadlineAt);
    if (!request && origin === 'person' && run.origin === 'file') return { ...run, origin, by, unannounced: 'all' };
    if (!request || (backfill && run.backfill?.id === backfill.id && run.backfill.pass >= backfill.pass))
      return undefined;
    const takenOver =
      origin === 'backfill' ? { origin, backfill } : run.origin === 'file' && request.again === 'all' && { origin };
    return ask({ ...run, ...takenOver, revision, by, expiresAt }, request);
  });
}

function ask(run: RunRecord, request: Omit<RunRequest, 'number'>): RunRecord {
  const number = run.lastRequest + 1;
  return { ...run, requests: [...run.requests, { ...request, number }], lastRequest: number, unannounced: 'all' };
}

/** The schedule reaches a run that a file or a person opened first. */
function fallDue(run: RunRecord, time: RunTime, deadlineAt: number | undefined): RunRecord | undefined {
  const due: RunRecord = { ...run, origin: 'schedule', deadlineAt, unannounced: 'all' };
  if (run.origin === 'file') return due;
  // What ran before the period was due saw only part of its data.
  return run.openedAt < time.due ? ask(due, { by: 'the schedule', again: 'all' }) : undefined;
}

/** Keeps the pipeline's first and last run up to date. True if this one is the first. */
async function noteRun(ports: ReadPorts, pipeline: string, { id, start }: RunTime): Promise<boolean> {
  const { entry } = await change<PipelineRecord>(
    ports,
    pipelineKey(pipeline),
    (record = newPipelineRecord(pipeline)) => {
      const [earlier, later] = [
        start < (record.earliest?.start ?? Infinity),
        start > (record.latest?.start ?? -Infinity),
      ];
      const own = { run: id, start };
      return earlier || later
        ? { ...record, ...(earlier && { earliest: own }), ...(later && { latest: own }) }
        : undefined;
    },
  );
  return entry?.value.earliest?.run === id;
}
