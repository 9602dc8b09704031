import { createHash } from 'node:crypto';
import { chunksPrefix, ledgerKey } from '../../jobs/ingest/records.ts';
import { tasksPrefix } from '../../jobs/code/tasks.ts';
import type { JobRef, RunRef } from './job-record.ts';
import type { AnyRecord } from './records.ts';

export const jobsPrefix = ({ pipeline, run }: RunRef): string => `job|${pipeline}|${run}|`;
export const jobKey = (ref: JobRef): string => jobsPrefix(ref) + ref.job;
export const runsPrefix = (pipeline: string): string => `run|${pipeline}|`;
export const runKey = ({ pipeline, run }: RunRef): string => runsPrefix(pipeline) + run;
export const PIPELINES_PREFIX = 'pipeline|';
export const pipelineKey = (pipeline: string): string => PIPELINES_PREFIX + pipeline;
export const turnKey = (pipeline: string): string => `turn|${pipeline}`;
export const slotsKey = (pipeline: string): string => `slots|${pipeline}`;
export const backfillKey = (pipeline: string): string => `backfill|${pipeline}`;
/** The watches on all the inputs in one folder, such as a run's flags, lie together. */
export const watchFolderPrefix = (folder: string): string => `watch|${digest(folder)}|`;
export const watchPrefix = (input: string): string =>
  `${watchFolderPrefix(input.slice(0, input.lastIndexOf('/') + 1))}${digest(input)}|`;

export const ATTENTION_GROUP = 'attention';
/** With these, an index leads to every job record that is not a settled success, so the console reads no others. */
export const STOPPED_GROUP = 'stopped';
export const skippedGroup = (pipeline: string): string => `skipped|${pipeline}`;
export const busyGroup = ({ pipeline, run }: RunRef): string => `busy|${pipeline}|${run}`;
export const watchGroup = ({ pipeline, run }: RunRef): string => `watches|${pipeline}|${run}`;
export const queueGroup = (wanted: 'turn' | 'slot', pipeline: string, yields: boolean): string =>
  `${wanted}|${pipeline}|${yields ? 'backfill' : 'first'}`;

export function keyOf(record: AnyRecord): string {
  switch (record.kind) {
    case 'job':
      return jobKey(record);
    case 'run':
      return runKey(record);
    case 'ledger':
      return ledgerKey(record);
    case 'chunk':
      return chunksPrefix(record) + record.id;
    case 'task':
      return tasksPrefix(record) + record.id;
    case 'watch':
      return `${watchPrefix(record.input)}${record.pipeline}|${record.run}|${record.job}`;
    default:
      return `${record.kind}|${record.pipeline}`;
  }
}

/** The job or run that a key names. */
export function refOfKey(key: string): JobRef {
  const [, pipeline = '', run = '', job = ''] = key.split('|');
  return { pipeline, run, job };
}

export function digest(...parts: (string | number)[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 32);
}

/** The same for every delivery of a step, and for nothing else. */
export function warehouseJobId(ref: JobRef, attempt: number, step: string, nonce: string): string {
  return `noroshi_${step.replace(/\W/g, '_')}_${digest(ref.pipeline, ref.run, ref.job, attempt, step, nonce)}`;
}
