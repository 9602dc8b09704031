import pMap from 'p-map';
import type { Attempt } from '../../engine/job-kind.ts';
import type { Failure, Totals } from '../../engine/rules/job-record.ts';
import { RECORD_FORMAT, type JobRef, type RunRef, type Stamped } from '../../engine/rules/records.ts';
import { FAN_OUT, list, writersOf } from '../../engine/store.ts';
import type { Entry } from '../../ports/records.ts';
import { SECOND } from '../../time/duration.ts';

/** The id of the task that is a step's default export. An item's is a hash of its value. */
export const MAIN_TASK = 'main';

/** One call of a TypeScript step's code: its default export, or `each` for one item. */
export interface TaskRecord extends JobRef, Stamped, Totals {
  kind: 'task';
  id: string;
  /** The job's series of attempts that it ran in. A record from an earlier series is ignored. */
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

/** How long one call waits for a query to stop, which it may do after its own time is up. */
const STOP_WAIT_MS = 20 * SECOND;

/** Task records need no index, since they are found through their job. */
const { save, change } = writersOf<TaskRecord>(() => ({}));

/** Another call has written a task's record since this one read it. */
export class Superseded extends Error {}

/** A step's task records, as the holder of its lease knows them. */
export class TaskStore {
  readonly #attempt: Attempt;
  readonly #holder: string;
  readonly #entries = new Map<string, Entry<TaskRecord>>();

  constructor(attempt: Attempt, holder: string) {
    this.#attempt = attempt;
    this.#holder = holder;
  }

  /** Loads all task records of the job, and resolves to those of this attempt. */
  async read(): Promise<TaskRecord[]> {
    const { ports, ref, number } = this.#attempt;
    const entries = await list<TaskRecord>(ports, { prefix: tasksPrefix(ref) });
    if (entries.some(({ value }) => value.attempt > number)) throw new Superseded();
    for (const entry of entries) this.#entries.set(entry.value.id, entry);
    return entries.map(({ value }) => value).filter(({ attempt }) => attempt === number);
  }

  get(id: string): TaskRecord | undefined {
    const task = this.#entries.get(id)?.value;
    return task?.series === this.#attempt.series ? task : undefined;
  }

  async begin(id: string): Promise<void> {
    const { ref, series, number } = this.#attempt;
    const own = { id, series, attempt: number, holder: this.#holder };
    await this.#write({ format: RECORD_FORMAT, kind: 'task', ...ref, ...own, state: 'running', queries: [] });
  }

  update(id: string, patch: Partial<TaskRecord>): Promise<void> {
    return this.#write({ ...this.#entries.get(id)!.value, ...patch, holder: this.#holder });
  }

  /** Stops the queries that a task has left. Resolves to whether all have ended. */
  async stopQueries(id: string): Promise<boolean> {
    const { warehouse } = this.#attempt.ports;
    const open = this.get(id)?.queries ?? [];
    if (open.length === 0) return true;
    const isRunning = async (query: string): Promise<boolean> =>
      (await warehouse.stop(query)).state === 'running' &&
      (await warehouse.wait(query, STOP_WAIT_MS)).state === 'running';
    const running = await pMap(open, isRunning, FAN_OUT);
    await this.update(id, { queries: open.filter((_, at) => running[at]) });
    return !running.includes(true);
  }

  async #write(task: TaskRecord): Promise<void> {
    const { ports } = this.#attempt;
    const seen = this.#entries.get(task.id);
    let entry = await save(ports, task, seen);
    // The write may have been refused only because an earlier write of ours landed and its reply was lost.
    entry ??= (
      await change<TaskRecord>(ports, tasksPrefix(task) + task.id, (found) =>
        found?.holder === this.#holder ? task : undefined,
      )
    ).entry;
    if (entry?.value.holder !== this.#holder) throw new Superseded();
    this.#entries.set(task.id, entry);
  }
}
