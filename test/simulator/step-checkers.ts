import type { JobRecord } from '../../lib/engine/rules/job-record.ts';
import { Violation } from './checkers.ts';
import type { Cluster } from './cluster.ts';
import { type Activity, ITEMS, type StepWorld } from './step-world.ts';

export interface PlannedStep {
  id: string;
  kind: 'plain' | 'fan' | 'container';
  idempotent: boolean;
  parallel: number;
}

/** Guarantee 2 for steps in code, judged by what ran and not by the tasks' records. */
export class StepCheckers {
  /** How often a person has asked for something that may start a job. */
  permits = 0;
  readonly #records = new Map<string, JobRecord>();
  /** The keys of attempts that ran to their end. */
  readonly #spent = new Set<string>();
  /** By job, the keys of the attempts since then on the same inputs. */
  readonly #series = new Map<string, { inputs: string; keys: Set<string> }>();
  readonly #recordedDone = new Set<string>();
  readonly #steps: PlannedStep[];
  readonly #cluster: Cluster;
  readonly #world: StepWorld;

  constructor(cluster: Cluster, world: StepWorld, steps: PlannedStep[]) {
    [this.#cluster, this.#world, this.#steps] = [cluster, world, steps];
    world.onStart = (activity) => this.#started(activity);
    cluster.records.onPut = (before, after) => {
      cluster.trace?.(`put ${JSON.stringify({ ...after, history: undefined })}`);
      if (after.kind === 'job') this.#jobChanged(before, after);
      if (after.kind === 'task') this.#taskChanged(after);
    };
  }

  #expect(holds: unknown, promise: string, found: string) {
    if (!holds) this.#cluster.fail(new Violation(promise, found));
  }

  #of(job: string) {
    return {
      step: this.#steps.find(({ id }) => id === job)!,
      past: this.#world.activities.filter((one) => one.job === job),
    };
  }

  #started({ kind, job, attempt, key, isItem }: Activity) {
    const { step, past } = this.#of(job);
    const record = this.#records.get(job)!;
    const name = `${kind} of ${job} attempt ${attempt}`;
    this.#expect(record.live && record.attempt === attempt, 'once', `${name} started after its attempt had ended`);
    if (key === undefined) return;
    const twins = past.filter((other) => other.key === key);
    this.#expect(!twins.some((other) => other.isRunning()), 'once', `${name} ran beside itself`);
    this.#expect(!twins.some((other) => other.attempt === attempt), 'once', `${name} ran twice`);
    const items = past.filter((other) => other.isItem && other.isRunning()).length;
    this.#expect(!isItem || items < step.parallel, 'cap', `${name} is item number ${items + 1}`);
    this.#expect(!this.#spent.has(key), 'key', `${name} has the key of an attempt that succeeded`);
    const { keys } = this.#series.get(job)!;
    this.#expect(keys.add(key).size <= unitsOf(step), 'key', `${name} is a retry with a new key`);
  }

  #taskChanged({ job, series, id, state }) {
    const name = `${job} ${series} ${id}`;
    this.#expect(state !== 'running' || !this.#recordedDone.has(name), 'retry', `${name} was done, and began again`);
    if (state === 'done') this.#recordedDone.add(name);
  }

  #jobChanged(before: JobRecord | undefined, after: JobRecord) {
    const { job, attempt } = after;
    const { step, past } = this.#of(job);
    this.#records.set(job, after);
    if (after.live && !before?.live) {
      const inputs = JSON.stringify(after.consumed);
      if (this.#series.get(job)?.inputs !== inputs) this.#series.set(job, { inputs, keys: new Set() });
      this.#expect(step.idempotent || attempt <= 1 + this.permits, 'person', `${job} was repeated with nobody asking`);
    }
    if (after.live || !before?.live) return;
    const left = past.find((activity) => activity.isRunning());
    this.#expect(!left, 'once', `${job} ended attempt ${attempt} while its ${left?.kind} was running`);
    if (after.history.at(-1)!.error) return;
    const { keys } = this.#series.get(job)!;
    const finished = [...keys].filter((key) => past.some((other) => other.key === key && other.succeeded));
    this.#expect(
      finished.length === unitsOf(step),
      'true flags',
      `${job} succeeded with ${finished.length} parts done`,
    );
    for (const key of keys) this.#spent.add(key);
    this.#series.delete(job);
  }
}

export const unitsOf = ({ kind }: PlannedStep) => (kind === 'fan' ? 1 + ITEMS.length : 1);
