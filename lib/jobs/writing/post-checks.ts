// The checks that come after a job of any kind has written, and before its flag.
import type { PostCheck } from '../../compiler/manifest.ts';
import type { Attempt, JobKind } from '../../engine/job-kind.ts';
import { refuse, type Outcome, type Pending, type Verdict } from '../../engine/rules/attempts.ts';
import type { Progress } from '../../engine/rules/job-record.ts';
import type { TableInfo } from '../../ports/warehouse.ts';
import { quoteTable } from '../../sql/quote.ts';
import { periodsIn } from '../../time/runs.ts';
import { type Check, checkOf, describeChecks, failedChecks } from './checks.ts';
import { declaredChecks } from './declared-checks.ts';
import { anyPartition, columnNamed } from './layout.ts';
import { type PeriodSplit, splitByRun, splitByTime } from './period-rows.ts';
import { runChecks } from './run-checks.ts';
import { type TableAction, writingOf } from './ways.ts';

/**
 * The progress of the checks. It keeps the wrapped kind's last progress and verdict, for when the checks have ended.
 */
interface Verifying extends Progress {
  step: 'verify';
  last: Progress;
  done: Extract<Verdict, { kind: 'done' }>;
}

const isVerifying = (progress: Progress): progress is Verifying => progress.step === 'verify';

/** A test skips warnings. A full refresh runs these checks only after the swap, since they read the real table. */
const postChecksOf = ({ job, ports, aside }: Attempt): PostCheck[] =>
  (aside && aside.work !== 'check' ? [] : (job.postChecks ?? [])).filter(
    ({ warns }) => !(warns && ports.settings.scratch),
  );

export type JobAtTime = Pick<Attempt, 'manifest' | 'job' | 'time'>;

/** Undefined where the rows that a run wrote can't be told from the others, or are all that the table has. */
function splitOf({ manifest, job }: JobAtTime, { rows, owner }: PostCheck, table?: TableInfo): PeriodSplit | undefined {
  if (rows === 'all') return undefined;
  const action = (manifest.jobs.find(({ id }) => id === owner) ?? job).action as TableAction;
  const { way } = writingOf(action);
  if (way === 'files' || way === 'append') return splitByRun;
  const column = way === 'partition' && columnNamed(table?.columns ?? [], action.target.partitionBy!.column);
  return column ? splitByTime(column, manifest.calendar.timezone) : undefined;
}

export function checksOf(attempt: JobAtTime, group: PostCheck, tables: Map<string, TableInfo | undefined>): Check[] {
  const { job, time } = attempt;
  const { table, owner, needs = [] } = group;
  const info = table === undefined ? undefined : tables.get(table);
  const split = splitOf(attempt, group, info);
  const filter = info?.requiredFilter === undefined ? '' : ` AS target WHERE ${anyPartition(info.requiredFilter)}`;
  const isOwn = table === undefined || (job.writes.length === 1 && job.writes[0] === table);
  const whose = owner === undefined ? (isOwn ? '' : ` in ${table}`) : `, a check of ${owner}`;
  return declaredChecks(group, time, split).map((declared) => {
    const check = { ...declared, ending: declared.ending + whose };
    // Keep a skipped check's column: a later call may find the table, and still read this query's result by position.
    if (needs.some((name) => !tables.get(name))) return { ...check, query: 'SELECT NULL' };
    if (table === undefined) return check;
    const ofPeriods = split ? checkOf(`SELECT * FROM this WHERE ${split.within(periodsIn(time))}`, check) : check;
    return checkOf(`SELECT * FROM ${quoteTable(table)}${filter}`, ofPeriods);
  });
}

/** Runs checks of tables as they stand. */
export async function checkTables(attempt: Attempt, step: string, groups: PostCheck[]): Promise<Verdict | Pending> {
  const names = [...new Set(groups.flatMap(({ table, needs = [] }) => [table ?? [], needs].flat()))];
  const described = await Promise.all(names.map((name) => attempt.ports.warehouse.describe(name)));
  const tables = new Map(names.map((name, at) => [name, described[at]]));
  const checks = groups.flatMap((group) => checksOf(attempt, group, tables));
  const outcome = await runChecks(attempt, step, { checks, maxBytes: attempt.job.maxBytes });
  if (outcome.kind === 'pending') return outcome;
  if (outcome.kind === 'failed')
    return { ...outcome, failure: { ...outcome.failure, message: `in its checks: ${outcome.failure.message}` } };
  const { bytes, warehouseJob } = outcome;
  if (outcome.failed.length === 0) return { kind: 'done', bytes, warehouseJob, warnings: failedChecks(outcome.warned) };
  const failed = failedChecks(outcome.failed);
  const message = `checks failed after it had written, so its flag stays down: ${describeChecks(failed)}`;
  return { ...refuse(message, undefined, failed), warehouseJob };
}

async function verify(attempt: Attempt, { done, warnings = [] }: Verifying): Promise<Outcome> {
  const outcome = await checkTables(attempt, 'verify', postChecksOf(attempt));
  if (outcome.kind !== 'done') return outcome;
  const bytes = (done.bytes ?? 0) + (outcome.bytes ?? 0) || undefined;
  return { ...done, bytes, warnings: [...warnings, ...outcome.warnings!] };
}

/** The same kind, with one more step for the jobs that have such checks. */
export function withPostChecks(kind: JobKind): JobKind {
  return {
    ...kind,
    async advance(attempt, progress) {
      if (isVerifying(progress)) return verify(attempt, progress);
      const done = await kind.advance(attempt, progress);
      if (done.kind !== 'done' || done.skipped) return done;
      const groups = postChecksOf(attempt);
      if (groups.every(({ warns }) => warns && attempt.ending)) return done;
      const { trace = progress.trace } = done;
      const { warnings } = progress;
      const next: Verifying = { step: 'verify', hasWritten: true, last: progress, done, trace, warnings };
      return { kind: 'next', progress: next };
    },
    async tidy(attempt, progress, outcome) {
      await (isVerifying(progress)
        ? kind.tidy?.(attempt, progress.last, progress.done)
        : kind.tidy?.(attempt, progress, outcome));
    },
  };
}
