import { setTimeout as pause } from 'node:timers/promises';
import { readRunStatus } from '../../lib/engine/facts.ts';
import type { Publisher } from '../revisions/publish.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import type { Engine } from '../../lib/engine/job-kind.ts';
import type { Value } from '../../lib/ports/warehouse.ts';
import type { JobStatus } from '../../lib/engine/rules/status.ts';
import { UserError } from '../../lib/user-error.ts';
import { execute } from '../testing/execute.ts';

const POLL_MS = 500;

/** One smoke test. */
export interface Trial {
  ports: Engine;
  /** Of its pipeline, its dataset and its folder in the raw bucket. */
  name: string;
  manifest: Manifest;
  publisher: Publisher;
  /** Why no file may be put in the raw bucket, if none may. */
  rawIsTaken?: string;
  /** How long it waits for any one thing. */
  patienceMs: number;
  signal?: AbortSignal;
}

/** Reads until `isEnough` holds or patience ends, and gives the last reading. */
export async function poll<T>(trial: Trial, read: () => Promise<T>, isEnough: (value: T) => boolean): Promise<T> {
  const deadline = trial.ports.clock.now() + trial.patienceMs;
  for (;;) {
    if (trial.signal?.aborted) throw new UserError('interrupted');
    const value = await read();
    if (isEnough(value) || trial.ports.clock.now() >= deadline) return value;
    await pause(POLL_MS);
  }
}

/** Waits for an attempt later than `after` to end, and throws unless it ends in `state`. */
export async function expectJob(
  trial: Trial,
  run: string,
  table: string,
  { state = 'succeeded', after = 0 } = {},
): Promise<JobStatus> {
  const { ports, name } = trial;
  const hasEnded = (job?: JobStatus): job is JobStatus =>
    job !== undefined && job.attempt > after && (job.state === 'succeeded' || job.state === 'failed');
  const jobs = async (): Promise<JobStatus[]> => (await readRunStatus(ports, { pipeline: name, run }))?.jobs ?? [];
  const read = async (): Promise<JobStatus | undefined> => (await jobs()).find(({ id }) => id === `${name}.${table}`);
  const job = await poll(trial, read, hasEnded);
  if (hasEnded(job) && job.state === state) return job;
  const seen = job ? `is ${job.state} at attempt ${job.attempt}` : 'has no open run';
  const waited = hasEnded(job) ? '' : ` after ${trial.patienceMs / 1000} s`;
  throw new UserError(`${table} ${seen}${waited}${job?.error ? `: ${job.error}` : ''}`);
}

export async function rowsOf({ ports }: Trial, sql: string): Promise<Value[][]> {
  return (await ports.warehouse.result(await execute(ports.warehouse, sql))).rows;
}

export async function expectRows(trial: Trial, sql: string, expected: Value[][]): Promise<void> {
  const [found, wanted] = [await rowsOf(trial, sql), expected].map((rows) => JSON.stringify(rows));
  if (found !== wanted) throw new UserError(`${sql} gave ${found}, expected ${wanted}`);
}
