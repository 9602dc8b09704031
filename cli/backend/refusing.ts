import type { RefusableJob, Refusal } from '../../lib/compiler/checking/refusals.ts';
import { type Manifest, sqlOf } from '../../lib/compiler/manifest.ts';
import { loadRevision, readCatalogue } from '../../lib/engine/catalogue.ts';
import type { Engine, JobKind, Task } from '../../lib/engine/job-kind.ts';
import type { Progress } from '../../lib/engine/rules/job-record.ts';
import { marksOf } from '../../lib/jobs/writing/ways.ts';
import { remembered } from '../../lib/remembered.ts';
import { textOfTemplate } from '../../lib/sql/template.ts';
import { latestDue } from '../../lib/time/runs.ts';

type Refused = Refusal & { step: 'refused' };

const isRefused = (progress: Progress): progress is Refused => progress.step === 'refused';

/** A name with a dataset before a bracket. Only the warehouse can tell whether it is a function's. */
const MAY_CALL = /(?<![\w.-])[\w-]+`?(?:\.`?[\w-]+`?)+(?=\s*\()/g;

const writtenIn = remembered(({ jobs }: Manifest) => new Set(jobs.flatMap(({ writes }) => writes)));

/** Whether the job uses a view or a function that was made by hand. That is rare, so this is kept quick. */
async function usesOutsideSql({ ports: { warehouse }, manifest, job }: Task): Promise<boolean> {
  const called = (textOfTemplate(sqlOf(job)).match(MAY_CALL) ?? []).map((name) => name.replaceAll('`', ''));
  const isOutside = (name: string): boolean => !name.endsWith('*') && !writtenIn(manifest).has(name);
  const [tables, routines] = await Promise.all([
    Promise.all(job.reads.filter(isOutside).map((name) => warehouse.describe(name))),
    Promise.all([...new Set(called)].filter(isOutside).map(async (name) => warehouse.describeRoutine?.(name))),
  ]);
  return tables.some((info) => info?.query !== undefined && !marksOf(info).way) || routines.some(Boolean);
}

/** Refuses a job that reads another job's table through a view or function which no job creates, as `deploy` does. */
async function hiddenReadOf(task: Task): Promise<Refusal | undefined> {
  const { ports, manifest, job } = task;
  // A name that can't be looked up is left to the job, which fails with the warehouse's own error.
  if (!(await usesOutsideSql(task).catch(() => false))) return undefined;
  const [{ hiddenReads }, entries] = await Promise.all([import('../project/outside-views.ts'), readCatalogue(ports)]);
  const others = entries.filter(({ pipeline, retired }) => !retired && pipeline !== manifest.pipeline);
  const graphs = await Promise.all(others.map(({ pipeline, revision }) => loadRevision(ports, pipeline, revision)));
  const all = [manifest, ...graphs.map((graph) => graph.manifest)];
  const [read] = await hiddenReads(ports.warehouse, [{ ...manifest, jobs: [job] }], all);
  return read && { message: read.problem };
}

/** How long the warehouse's views are taken to stay as they are. A backfill's jobs then share one look at them. */
const CLOCKS_KNOWN_FOR_MS = 1000;
const knownClocks = new WeakMap<Manifest, { until: number; problems: Promise<Map<string, string>> }>();

/** Refuses an old period to a job whose rows a hand-made view or routine picks by the live clock. */
async function outsideClockOf({ ports, manifest, job, time }: Task): Promise<Refusal | undefined> {
  const now = ports.clock.now();
  if (time.start >= (latestDue(manifest.calendar, now)?.start ?? -Infinity)) return undefined;
  let known = knownClocks.get(manifest);
  if (!known || known.until < now) {
    // As above, a name that can't be looked up is left to the job.
    const warehouse = {
      describe: (name: string) => ports.warehouse.describe(name).catch(() => undefined),
      describeRoutine: async (name: string) => ports.warehouse.describeRoutine?.(name).catch(() => undefined),
    };
    const problems = import('../project/outside-clocks.ts').then((it) => it.outsideClocks(warehouse, manifest, []));
    knownClocks.set(manifest, (known = { until: now + CLOCKS_KNOWN_FOR_MS, problems }));
  }
  const problem = (await known.problems).get(job.id);
  return problem === undefined ? undefined : { message: `it ${problem}` };
}

function refusing(kind: JobKind): JobKind {
  return {
    ...kind,
    async begin(task) {
      const job: RefusableJob = task.job;
      const refusal = job.refusal ?? (await hiddenReadOf(task)) ?? (await outsideClockOf(task));
      return refusal ? { step: 'refused', ...refusal } : kind.begin(task);
    },
    async advance(attempt, progress) {
      if (!isRefused(progress)) return kind.advance(attempt, progress);
      return { kind: 'failed', failure: { kind: 'permanent', message: progress.message, line: progress.line } };
    },
    async tidy(attempt, progress, outcome) {
      if (!isRefused(progress)) await kind.tidy?.(attempt, progress, outcome);
    },
  };
}

/** The same kinds, except that a job which `check` refuses fails at its turn, before it reads or writes anything. */
export function refusingMistakes(kinds: Engine['kinds']): Engine['kinds'] {
  return Object.fromEntries(Object.entries(kinds).map(([name, kind]) => [name, refusing(kind)])) as Engine['kinds'];
}
