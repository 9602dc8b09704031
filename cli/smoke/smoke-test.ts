import { setTimeout as pause } from 'node:timers/promises';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { readRunStatus } from '../../lib/engine/facts.ts';
import type { Engine } from '../../lib/engine/job-kind.ts';
import type { JobStatus } from '../../lib/engine/rules/status.ts';
import type { Value } from '../../lib/ports/warehouse.ts';
import { UserError } from '../../lib/user-error.ts';
import type { Publisher } from '../revisions/publish.ts';
import { execute } from '../testing/execute.ts';

const POLL_MS = 500;

/** What the checks of one `noroshi smoke` share. */
export interface SmokeTest {
  ports: Engine;
  /** The name of its pipeline, of its dataset and of its folder in the raw bucket. */
  name: string;
  manifest: Manifest;
  publisher: Publisher;
  /** Set when the test must not write to the raw bucket, to the reason. */
  rawBucketRefusal?: string;
  /** How long it waits for any one thing. */
  timeoutMs: number;
  signal?: AbortSignal;
}

/** Reads until `isEnough` holds or the timeout passes, and gives the last reading. */
export async function poll<T>(test: SmokeTest, read: () => Promise<T>, isEnough: (value: T) => boolean): Promise<T> {
  const deadline = test.ports.clock.now() + test.timeoutMs;
  for (;;) {
    if (test.signal?.aborted) throw new UserError('interrupted');
    const value = await read();
    if (isEnough(value) || test.ports.clock.now() >= deadline) return value;
    await pause(POLL_MS);
  }
}

/** Waits for an attempt later than `after` to end, and throws unless it ends in `state`. */
export async function expectJob(
  test: SmokeTest,
  run: string,
  table: string,
  { state = 'succeeded', after = 0 } = {},
): Promise<JobStatus> {
  const { ports, name } = test;
  const hasEnded = (job?: JobStatus): job is JobStatus =>
    job !== undefined && job.attempt > after && (job.state === 'succeeded' || job.state === 'failed');
  const jobs = async (): Promise<JobStatus[]> => (await readRunStatus(ports, { pipeline: name, run }))?.jobs ?? [];
  const read = async (): Promise<JobStatus | undefined> => (await jobs()).find(({ id }) => id === `${name}.${table}`);
  const job = await poll(test, read, hasEnded);
  if (hasEnded(job) && job.state === state) return job;
  const seen = job ? `is ${job.state} at attempt ${job.attempt}` : 'has no open run';
  const waited = hasEnded(job) ? '' : ` after ${test.timeoutMs / 1000} s`;
  throw new UserError(`${table} ${seen}${waited}${job?.error ? `: ${job.error}` : ''}`);
}

export async function rowsOf({ ports }: SmokeTest, sql: string): Promise<Value[][]> {
  return (await ports.warehouse.result(await execute(ports.warehouse, sql))).rows;
}

export async function expectRows(test: SmokeTest, sql: string, expected: Value[][]): Promise<void> {
  const [found, wanted] = [await rowsOf(test, sql), expected].map((rows) => JSON.stringify(rows));
  if (found !== wanted) throw new UserError(`${sql} gave ${found}, expected ${wanted}`);
}
