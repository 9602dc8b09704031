import type { Manifest } from '../../compiler/manifest.ts';
import type { FailedCheck } from './failed-check.ts';
import {
  isDone,
  isInProgress,
  needsPerson,
  warningsOf,
  type Failure,
  type JobRecord,
  type Obstacle,
} from './job-record.ts';

/** `blocked` is never stored: it is a waiting job below one that needs a person. */
export type JobState = JobRecord['state'] | 'blocked';

export interface JobStatus {
  pipeline: string;
  run: string;
  id: string;
  state: JobState;
  attempt: number;
  /** With the file and line, where they are known. */
  error: string | null;
  /** What a waiting or blocked job is waiting for. */
  waitingFor?: string;
  /** Of an ingest that is running or has failed. */
  chunks?: { total: number; done: number; failed: number };
  /** Of an ingest that has succeeded without some rows. */
  rejects?: { rows: number; uri: string };
  /** How far a running step's fan-out has got. */
  progress?: string;
  /** The job succeeded without building its table, and left it as another run built it. */
  reused?: true;
  /** The checks that failed the job, and those that only warned. */
  checks?: FailedCheck[];
  warnings?: FailedCheck[];
  record?: JobRecord;
}

export type RunState = 'running' | 'failed' | 'waiting' | 'succeeded';

/** In the manifest's order. A job that nothing has happened to has no record. */
export function statusesOf(manifest: Manifest, run: string, records: JobRecord[]): JobStatus[] {
  const recordOf = new Map(records.map((record) => [record.job, record]));
  const blockerOf = new Map<string, string>();
  return manifest.jobs.map(({ id, file, upstream }) => {
    const record = recordOf.get(id);
    const { state = 'waiting', attempt = 0, error, obstacle, selection } = record ?? {};
    const status: JobStatus = { pipeline: manifest.pipeline, run, id, state, attempt, error: null, record };
    if (error) status.error = describeFailure(file, error);
    if (record?.result?.reused) status.reused = true;
    if (error?.checks) status.checks = error.checks;
    if (record && warningsOf(record)) status.warnings = warningsOf(record);
    if (record?.live?.progress.detail) status.progress = record.live.progress.detail;
    if (needsPerson(status) && !record?.result) blockerOf.set(id, id);
    if (state !== 'waiting') return status;

    const needed = selection
      ? [...selection.after, ...upstream.filter((up) => !selection.optional.includes(up))]
      : upstream;
    const broken =
      obstacle?.kind === 'rebuild' ? obstacle.jobs.find((up) => needsPerson(recordOf.get(up) ?? status)) : undefined;
    const blocker = broken ?? needed.map((up) => blockerOf.get(up)).find((found) => found !== undefined);
    if (blocker !== undefined) {
      blockerOf.set(id, blocker);
      return { ...status, state: 'blocked', waitingFor: blocker };
    }
    const unfinished = needed.find((up) => !recordOf.get(up)?.result);
    return { ...status, waitingFor: unfinished ?? (obstacle && describeObstacle(obstacle, record?.denial)) };
  });
}

/** How far a job's attempt has got, if one is under way. */
export function describeProgress(record: JobRecord | undefined): string | undefined {
  if (record?.live?.queuedSince !== undefined) return 'waits for the warehouse, which other jobs are using';
  return record?.live?.progress.detail ?? record?.live?.progress.step;
}

export function describeObstacle(obstacle: Obstacle, denial?: string): string {
  switch (obstacle.kind) {
    case 'denied':
      return `a person to fix this: ${denial}`;
    case 'input':
      return obstacle.detail ?? obstacle.name;
    case 'period': {
      const { pipeline, run, job } = obstacle;
      return job === undefined
        ? `the backfill of ${pipeline} to reach ${run}`
        : `${pipeline} ${run} ${job}, which is in its window`;
    }
    case 'refresh':
      return 'a full refresh of its table';
    case 'schedule':
      return 'its run to fall due';
    case 'backoff':
      return `a retry at ${new Date(obstacle.until).toISOString()}`;
    case 'batch':
      return obstacle.deferred ? 'the end of the backfill, to be built once' : 'the other periods of its batch';
    case 'turn':
      return 'another run to finish its turn';
    case 'rebuild':
      return `${obstacle.jobs.join(', ')} to be rebuilt for this run`;
    case 'slot':
      return `a free slot under ${obstacle.ofBackfill ? '--parallel' : 'max_running'}`;
  }
}

/** `running` means that something more will happen with no new flag, file or person. */
export function runStateOf(statuses: JobStatus[]): RunState {
  if (statuses.some(({ record }) => record && isInProgress(record))) return 'running';
  if (statuses.some(({ state }) => state === 'failed')) return 'failed';
  return statuses.every(isDone) ? 'succeeded' : 'waiting';
}

/** The message with its place. `file` is the job's source file. */
export function describeFailure(file: string, { message, line, rawFile }: Failure): string {
  return rawFile === undefined ? `${file}${line === undefined ? '' : `:${line}`}: ${message}` : message;
}
