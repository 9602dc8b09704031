// Stops a script or a step from replacing a table in which an earlier version of the job kept each run's rows.
import type { Job } from '../../compiler/manifest.ts';
import type { Task } from '../../engine/job-kind.ts';
import type { TableInfo } from '../../ports/warehouse.ts';
import { inWords } from '../writing/changed-way.ts';
import { allWrites, mayHaveKeptRows } from '../writing/past-writes.ts';
import { retry, setAside, spelt, type PlannedTask, type Stop } from '../writing/remedies.ts';
import { adoptedWriting, isWhole, marksOf, writingIn, writingOf, type Writing } from '../writing/ways.ts';

/** The tables that the job starts afresh, and that no other job of its pipeline is meant to keep. */
export const replacedTables = (task: Task): string[] => (task.ports.settings.scratch ? [] : tablesStartedAfresh(task));

export function tablesStartedAfresh({ job, manifest }: Pick<Task, 'job' | 'manifest'>): string[] {
  const hasOwner = (table: string): boolean =>
    manifest.jobs.some(
      ({ id, action, keeps }) =>
        ('target' in action && action.target.table === table) ||
        (id !== job.id && keeps?.some((kept) => kept.table === table)),
    );
  const carriesRowsOver = (table: string): boolean =>
    !!job.ordered && (job.reads.includes(table) || !!job.keeps?.some((kept) => kept.table === table));
  const holdsOnePeriod = (table: string): boolean =>
    !!job.holdsPeriod && !carriesRowsOver(table) && !job.fills?.some((fill) => fill.table === table);
  return job.writes.filter(
    (table) =>
      !table.endsWith('*') && !hasOwner(table) && (holdsOnePeriod(table) || isWhole(writingIn(manifest, table)!.way)),
  );
}

/** Whether it may hold the rows of many runs. A table of 0.1.0 or of a script has no labels to say so. */
export async function mayHoldHistory(
  { ports, ref, manifest }: Task,
  table: string,
  info?: TableInfo,
): Promise<boolean> {
  const { way } = marksOf(info);
  if (way !== undefined) return !isWhole(way);
  if (info?.kind !== 'table') return false;
  return (
    !isWhole(adoptedWriting(manifest, table)?.way ?? 'table') || mayHaveKeptRows(ports, ref.pipeline, table, keepsRows)
  );
}

/** Whether the job keeps many runs' rows in the table. For a script or a step, only if its SQL showed that. */
function keepsRows(job: Job, table: string): boolean {
  const { action, fills, keeps } = job;
  if ('target' in action) return action.target.table === table && !isWhole(writingOf(action).way);
  if (keeps?.some((kept) => kept.table === table)) return true;
  return !!fills?.some((fill) => fill.table === table && fill.by === 'period' && fill.columns.length > 0);
}

/** Decides whether the job may replace a table that has rows. `last` is the job that last wrote it, and how. */
export function judgeReplacement(
  task: PlannedTask,
  table: string,
  existing: TableInfo,
  last: (Writing & { job: Job }) | undefined,
): Stop | undefined {
  // Don't go by the labels here: TRUNCATE and INSERT leave old ones in place, even though the table is now replaced.
  const wasReplaced = last && tablesStartedAfresh({ ...task, job: last.job }).includes(table);
  if (wasReplaced && !('target' in last.job.action) && !keepsRows(last.job, table)) return undefined;
  const { way, by } = marksOf(existing);
  const recorded = last && keepsRows(last.job, table) ? last : undefined;
  const before = way === undefined ? (recorded ?? adoptedWriting(task.manifest, table)) : { way, by };
  if (!before || (before.isAdopted && isWhole(before.way))) return undefined;
  const aside = setAside(task, table, existing);
  const harm = `${table} was written by ${inWords(before)}, and replacing it whole would lose its history`;
  const advice = `If the edit is a mistake, undo it and retry. Otherwise set the rows aside with ${spelt(aside)}, and retry`;
  return { refusal: `${harm}. ${advice}`, remedy: [aside, retry(task)] };
}

export async function findHistoryAtStake(task: Task): Promise<Stop | undefined> {
  const { ports, ref } = task;
  for (const table of replacedTables(task)) {
    const existing = await ports.warehouse.describe(table);
    if (!existing || !(await mayHoldHistory(task, table, existing))) continue;
    if ((await ports.warehouse.countRows(table)) === 0) continue;
    // Skip failed attempts. They are listed as possible writes, and include those that this guard stopped.
    const last = (await allWrites(ports, ref.pipeline, table)).findLast(({ hasFailed }) => !hasFailed);
    const stop = judgeReplacement(task, table, existing, last);
    if (stop) return stop;
  }
  return undefined;
}
