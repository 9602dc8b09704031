import type { RefusableJob, Refusal } from '../../lib/compiler/checking/refusals.ts';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { loadRevision, readCatalogue } from '../../lib/engine/catalogue.ts';
import type { Engine, JobKind, Task } from '../../lib/engine/job-kind.ts';
import type { Progress } from '../../lib/engine/rules/job-record.ts';
import { marksOf } from '../../lib/jobs/writing/ways.ts';
import { remembered } from '../../lib/remembered.ts';
import { textOfTemplate } from '../../lib/sql/template.ts';

type Refused = Refusal & { step: 'refused' };

const isRefused = (progress: Progress): progress is Refused => progress.step === 'refused';

/** A name with a dataset before a bracket. Only the warehouse can tell whether it is a function's. */
const MAY_CALL = /(?<![\w.-])[\w-]+`?(?:\.`?[\w-]+`?)+(?=\s*\()/g;

const writtenIn = remembered(({ jobs }: Manifest) => new Set(jobs.flatMap(({ writes }) => writes)));

/** Whether the job uses a view or a function that was made by hand. That is rare, so this is kept quick. */
async function usesOutsideSql({ ports: { warehouse }, manifest, job, action }: Task): Promise<boolean> {
  const sql = action.kind === 'select' ? [...action.preamble, ...action.query] : action.kind === 'script' && action.sql;
  const called = (textOfTemplate(sql || []).match(MAY_CALL) ?? []).map((name) => name.replaceAll('`', ''));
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

function refusing(kind: JobKind): JobKind {
  return {
    ...kind,
    async begin(task) {
      const job: RefusableJob = task.job;
      const refusal = job.refusal ?? (await hiddenReadOf(task));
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
