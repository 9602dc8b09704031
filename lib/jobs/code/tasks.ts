import type { Failure, Totals } from '../../engine/rules/job-record.ts';
import type { JobRef, RunRef, Stamped } from '../../engine/rules/records.ts';

/** The id of the task that is a step's default export. An item's is a hash of its value. */
export const MAIN_TASK = 'main';
export const MAX_ITEMS = 10_000;
/** Half of what a record can hold. */
export const MAX_ITEMS_BYTES = 512 << 10;

/** One call of a TypeScript step's code: its default export, or `each` for one item. */
export interface TaskRecord extends JobRef, Stamped, Totals {
  kind: 'task';
  id: string;
  /** It counts only within the job's present series. */
  series: string;
  attempt: number;
  /** The lease under which it was last written. */
  holder: string;
  /** `stopped`: by a cancel or the job's timeout. */
  state: 'running' | 'done' | 'skipped' | 'failed' | 'stopped';
  /** Warehouse jobs that may still be running. Each is recorded before it is started. */
  queries: string[];
  failure?: Failure;
  /** The JSON of the list to fan out over, and the module that made it. */
  list?: { items: string; module: string };
}

export const runTasksPrefix = ({ pipeline, run }: RunRef): string => `task|${pipeline}|${run}|`;
export const tasksPrefix = (ref: JobRef): string => `${runTasksPrefix(ref)}${ref.job}|`;
