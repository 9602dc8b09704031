import pMap from 'p-map';
import { isThreadReusable, type Invocation, type Thread, type ThreadResult } from '../../ports/threads.ts';
import { refuse, type Verdict } from '../../engine/rules/attempts.ts';
import { digest } from '../../digest.ts';
import { redactedLines, redactorOf, type Redact } from '../../secrets/redact.ts';
import { placeFinderOf, type PlaceFinder } from './source-map.ts';
import { MAIN_TASK, Overtaken, Tasks, type TaskRecord } from './tasks.ts';
import { UserError } from '../../user-error.ts';
import { readModule } from '../user-code/modules.ts';
import { FAN_OUT } from '../../engine/store.ts';
import { TaskHost, type Code } from './host.ts';
import { failureOfThrow, overrun, verdictOf } from './results.ts';
import { itemsOf, refuseList, type Item } from './items.ts';
import { unknownOutcome } from '../user-code/lease.ts';
import type { Attempt } from '../../engine/job-kind.ts';

/** Items start only in this first part of a call, so that each has the rest of it. */
const STARTING_SHARE = 1 / 8;

const WORKER_LOST = 'the process that ran it died or lost touch';

type Halt = 'ending' | 'lease lost';

interface Kit {
  source: string;
  secrets: Record<string, string>;
  redact: Redact;
  placesIn: PlaceFinder;
}

/** What one call does of a TypeScript step while it holds the lease. */
export class Shift {
  readonly #attempt: Attempt<Code>;
  readonly #tasks: Tasks;
  readonly #threads = new Set<Thread>();
  readonly #idle: Thread[] = [];
  #kit: Promise<Kit> | undefined;
  #items: Item[] = [];
  #startUntil: number | undefined;
  #halted: Halt | undefined;

  constructor(attempt: Attempt<Code>, holder: string) {
    this.#attempt = attempt;
    this.#tasks = new Tasks(attempt, holder);
  }

  get detail(): string | undefined {
    const ended = this.#items.filter(({ id }) => !this.#isDue(id)).map(({ id }) => this.#tasks.get(id)?.state);
    const failed = ended.filter((state) => state === 'failed').length;
    const done = ended.filter((state) => state === 'done' || state === 'skipped').length;
    const { length } = this.#items;
    return length === 0 ? undefined : `${done} of ${length} items done${failed > 0 ? `, ${failed} failed` : ''}`;
  }

  halt(why: Halt): void {
    this.#halted ??= why;
    for (const thread of this.#threads) void thread.stop();
  }

  /** Resolves to undefined when another call must carry on. However it settles, its threads have ended. */
  async work(): Promise<Verdict | undefined> {
    try {
      return await this.#carryOn();
    } catch (error) {
      if (error instanceof Overtaken) return undefined;
      if (error instanceof UserError) return refuse(error.message);
      throw error;
    } finally {
      await Promise.all(Array.from(this.#threads, (thread) => thread.stop()));
    }
  }

  async #carryOn(): Promise<Verdict | undefined> {
    const { action, ending } = this.#attempt;
    const tasks = this.#tasks;
    const ended = await pMap(await tasks.read(), (task) => this.#endLeftover(task), FAN_OUT);
    if (ended.includes(false)) return undefined;

    if (!ending && this.#isDue(MAIN_TASK)) await this.#run();
    const list = tasks.get(MAIN_TASK)?.list;
    if (list?.module === action.module) this.#items = itemsOf(list.items);
    if (!ending) await this.#fanOut();

    const ids = [MAIN_TASK, ...this.#items.map(({ id }) => id)];
    if (ids.some((id) => !this.#isDue(id) && tasks.get(id)!.queries.length > 0)) return undefined;
    if (ids.some((id) => this.#isDue(id) || tasks.get(id)?.state === 'stopped')) {
      return ending ? refuse('stopped') : undefined;
    }
    const items = this.#items.map(({ id, label }) => ({ label, task: tasks.get(id)! }));
    return verdictOf(tasks.get(MAIN_TASK)!, items);
  }

  /** An attempt runs a task at most once, and keeps what earlier ones of its series finished. New code lists anew. */
  #isDue(id: string): boolean {
    const { number, action } = this.#attempt;
    const task = this.#tasks.get(id);
    if (!task || task.attempt === number) return !task;
    return (
      (task.state !== 'done' && task.state !== 'skipped') || (task.list?.module ?? action.module) !== action.module
    );
  }

  /** Whoever held the lease before is gone, and its threads with it. Its queries may not be. */
  async #endLeftover({ id, state }: TaskRecord): Promise<boolean> {
    if (state === 'running') {
      const failure = unknownOutcome(this.#attempt.job, WORKER_LOST);
      await this.#tasks.update(id, { state: 'failed', failure });
    }
    return this.#tasks.stopQueries(id);
  }

  async #fanOut(): Promise<void> {
    const { ports, action } = this.#attempt;
    const errors: unknown[] = [];
    const mayStart = (): boolean => errors.length === 0 && ports.clock.now() <= (this.#startUntil ?? Infinity);
    const runs: Promise<unknown>[] = [];
    const start = (item: Item, makeRoom: () => void): void => {
      // An error ends the shift, but only once the items that are under way have ended.
      const run = this.#run(item, makeRoom).catch((error: unknown) => errors.push(error));
      runs.push(run.then(makeRoom));
    };
    await pMap(
      this.#items.filter(({ id }) => this.#isDue(id)),
      async (item) => mayStart() && new Promise<void>((makeRoom) => start(item, makeRoom)),
      { concurrency: action.parallel },
    );
    await Promise.all(runs);
    if (errors.length > 0) throw errors[0];
  }

  /** `makeRoom` lets the next item begin while this one's end is recorded, so that the two writes share a wait. */
  async #run(item?: Item, makeRoom?: () => void): Promise<void> {
    const attempt = this.#attempt;
    const { ports, ref, number, waitUntil } = attempt;
    const id = item?.id ?? MAIN_TASK;
    const kit = await (this.#kit ??= kitOf(attempt));
    const hasTime = (): boolean => !this.#halted && ports.clock.now() < waitUntil;
    if (!hasTime()) return;
    this.#startUntil ??= ports.clock.now() + ports.settings.callBudgetMs * STARTING_SHARE;
    await this.#tasks.begin(id);

    const name = item ? `${ref.job} ${item.label}` : ref.job;
    const output = redactedLines(kit.redact, (line) =>
      ports.log({ severity: 'INFO', ...ref, attempt: number, message: `${name}: ${line}` }),
    );
    const host = new TaskHost(attempt, this.#tasks, { id, print: output.write, secrets: Object.values(kit.secrets) });
    const result: ThreadResult = hasTime()
      ? await this.#inThread(kit.source, invocationOf(attempt, kit, item), host)
      : { kind: 'stopped' };
    if (result.kind === 'skipped' && result.reason) output.write(`\nskipped: ${result.reason}`);
    output.end();
    await host.close();
    if (result.kind === 'returned') makeRoom?.();
    try {
      await this.#tasks.update(id, { ...this.#endOf(result, kit, item), ...host.totals, queries: [...host.open] });
      await this.#tasks.stopQueries(id);
    } finally {
      await host.idle();
    }
  }

  async #inThread(source: string, invocation: Invocation, host: TaskHost): Promise<ThreadResult> {
    const { ports, waitUntil } = this.#attempt;
    const thread = this.#idle.pop() ?? ports.threads.open(source);
    this.#threads.add(thread);
    const result = await thread.run(invocation, host, waitUntil - ports.clock.now());
    if (isThreadReusable(result)) this.#idle.push(thread);
    else this.#threads.delete(thread);
    // At the deadline the context refuses calls, which the code may throw for a moment before it is stopped.
    return result.kind === 'threw' && ports.clock.now() >= waitUntil ? { kind: 'stopped' } : result;
  }

  #endOf(result: ThreadResult, kit: Kit, item: Item | undefined): Partial<TaskRecord> {
    const attempt = this.#attempt;
    switch (result.kind) {
      case 'skipped':
        return { state: 'skipped' };
      case 'threw':
        return { state: 'failed', failure: failureOfThrow(attempt, result, kit) };
      case 'stopped': {
        // The attempt goes on under another call, which would wait for ever for a stopped task.
        if (this.#halted === 'lease lost')
          return { state: 'failed', failure: unknownOutcome(attempt.job, WORKER_LOST) };
        const isTimeout = attempt.waitUntil >= attempt.startedAt + attempt.job.timeoutMs;
        if (this.#halted || isTimeout) return { state: 'stopped' };
        return { state: 'failed', failure: overrun(attempt, item !== undefined) };
      }
      case 'returned': {
        if (result.items === undefined) return { state: 'done' };
        const failure = refuseList(result.items, Object.values(kit.secrets));
        if (failure) return { state: 'failed', failure };
        return { state: 'done', list: { items: result.items, module: attempt.action.module } };
      }
    }
  }
}

async function kitOf({ ports, action }: Attempt<Code>): Promise<Kit> {
  const [source, named] = await Promise.all([
    readModule(ports, action.module),
    pMap(Object.entries(action.secrets), async ([name, secret]) => [name, await ports.secrets.read(secret)] as const),
  ]);
  const secrets = Object.fromEntries(named);
  return { source, secrets, redact: redactorOf(Object.values(secrets)), placesIn: placeFinderOf(source) };
}

function invocationOf({ ports, ref, time, number, series }: Attempt, { secrets }: Kit, item?: Item): Invocation {
  const { pipeline, job } = ref;
  const { names } = ports.objects;
  const times = { start: new Date(time.start), end: new Date(time.end), due: new Date(time.due) };
  const run = { ...time, ...times, pipeline, job, attempt: number, environment: ports.settings.environment };
  return {
    item: item && { value: item.value },
    context: { run, secrets, idempotencyKey: digest(pipeline, time.id, job, series, item?.id ?? MAIN_TASK) },
    buckets: { raw: `gs://${names.raw}`, work: `gs://${names.work}` },
  };
}
