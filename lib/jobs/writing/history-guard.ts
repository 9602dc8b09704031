// Guarantee 12: the checks of its existing table that a SELECT or an ingest must pass before it writes.
import type { Graph } from '../../compiler/graph.ts';
import { loadCurrent } from '../../engine/catalogue.ts';
import type { Task } from '../../engine/job-kind.ts';
import type { Column, TableInfo } from '../../ports/warehouse.ts';
import {
  blockedRename,
  droppedColumns,
  nameBefore,
  planRenames,
  removedColumns,
  type Rename,
} from './changed-columns.ts';
import { misfitOf } from './changed-types.ts';
import { judgeWay } from './changed-way.ts';
import type { Check } from './checks.ts';
import { expiredTies } from './expired-ties.ts';
import { mayHaveExpired } from './expiry.ts';
import { mayName, maySet, selectsAlike } from './job-text.ts';
import { columnNamed } from './layout.ts';
import { lostPeriods } from './lost-periods.ts';
import { replacingColumn } from './merge-periods.ts';
import { allWrites, mayHaveKeptRows, type PastWrite } from './past-writes.ts';
import { retry, type PlannedTask, type Stop } from './remedies.ts';
import { findStillReplacing } from './still-replacing.ts';
import { columnsDigest, columnsLabel, isWhole, marksOf, otherWriters, placingColumns } from './ways.ts';
import { adoptedWriting, writingIn, writingOf, type Marks, type TableAction, type Writing } from './ways.ts';

type TableTask = Task<TableAction>;

/** Permission to write, with the checks, renames and labels that go with it. */
export interface Clearance {
  /** The table as it was last seen. */
  existing: TableInfo | undefined;
  /** What the table's labels are to say afterwards. */
  marks: Marks;
  /** Checks that the table's present rows must pass. */
  checks: Check[];
  renames: Rename[];
  /** See `replacingColumn`. */
  replacesBy?: Column;
}

export interface Observed {
  existing: TableInfo | undefined;
  /** The existing table's row count, if the warehouse reports one. */
  rows: number | undefined;
  /** The columns of the new rows. */
  columns: Column[];
}

/**
 * How the table was last written. This comes from its labels or, if they are absent or may be outdated, from the
 * records.
 */
export async function lastWriting(
  { ports, ref, action, manifest }: TableTask,
  existing: TableInfo,
): Promise<{ before?: Writing; past?: PastWrite[] }> {
  const { table } = action.target;
  const { way, by } = marksOf(existing);
  if (existing.kind !== 'table') return { before: { way: 'view' } };
  if (ports.settings.scratch) return { before: { way: 'table' } };
  if (way !== undefined) {
    // `modified` suggests another writer, except on a table with access rules, which its own job changes by DML in
    // every run.
    const isSuspect =
      way === 'table' &&
      existing.modified &&
      otherWriters(manifest, ref.job, table).length === 0 &&
      (!existing.protected || (await mayHaveKeptRows(ports, ref.pipeline, table)));
    if (!isSuspect) return { before: { way, by } };
  }
  const past = await allWrites(ports, ref.pipeline, table);
  return { before: past.at(-1) ?? (way ? { way, by } : adoptedWriting(manifest, table)), past };
}

/** Stops a write that would lose, double, mix or orphan rows of the table. */
export async function guardHistory(task: TableTask, observed: Observed): Promise<Clearance | Stop> {
  const { ports, action } = task;
  const { existing, columns } = observed;
  const now = writingOf(action);
  const old = marksOf(existing);
  const table = existing?.kind === 'table' ? existing : undefined;
  const { renames } = renamesDue(action, existing, columns);
  const clearance: Clearance = {
    existing,
    marks: {
      ...now,
      ...(keepsColumns(action, existing) && { columns: columnsDigest(columns) }),
      ...((old.accept === 'empty' || old.accept === 'withdrawn') && { accept: old.accept }),
    },
    checks: [],
    renames,
    replacesBy: replacingColumn(task, columns, old),
  };
  // A table that we may not read is described with no columns. Let the write fail with the warehouse's own error.
  if (ports.settings.scratch || existing?.columns.length === 0) return clearance;

  const { before, past } = existing ? await lastWriting(task, existing) : {};
  if (existing && !table && now.way !== 'view' && old.way === undefined) {
    const name = action.target.table;
    if ((await allWrites(ports, task.ref.pipeline, name)).at(-1)?.way !== 'view')
      return { refusal: `${name} is a view that noroshi has no record of; drop it, or write to another table` };
  }
  if (table) {
    const verdict = await guardEdit(task, columns, {
      existing: table,
      before,
      past,
      current: () => loadCurrent(ports, task.ref.pipeline),
      rows: async () => observed.rows ?? ports.warehouse.countRows(action.target.table),
      writes: async () => past ?? allWrites(ports, task.ref.pipeline, action.target.table),
    });
    if ('refusal' in verdict) return verdict;
    clearance.checks = [...verdict.checks, ...(await expiredTies(task, columns, table, renames))];
    if (verdict.isOutdated) clearance.marks.columns = old.columns;
  }
  if (isWhole(now.way) || now.way === 'master') return clearance;
  const overlap = before && isWhole(before.way) ? await findStillReplacing(task, action.target.table) : undefined;
  if (overlap) return overlap;
  const loss = await guardPeriods(task, observed, before);
  if (loss === undefined) return guardHistory(task, await observe(task, columns));
  return 'refusal' in loss ? loss : { ...clearance, marks: { ...clearance.marks, ...loss } };
}

async function observe({ ports: { warehouse }, action }: TableTask, columns: Column[]): Promise<Observed> {
  const { table } = action.target;
  const [existing, rows] = await Promise.all([warehouse.describe(table), warehouse.countRows(table)]);
  return { existing, rows, columns };
}

/** What is known of an existing table. The functions cost calls, and are used only if the job has been edited. */
export interface Known {
  existing: TableInfo;
  before: Writing | undefined;
  /** The past writes, if they have already been read. */
  past?: PastWrite[] | undefined;
  /** The pipeline's current revision. */
  current(): Promise<Graph | undefined>;
  rows(): Promise<number | undefined>;
  writes(): Promise<PastWrite[]>;
}

/**
 * Whether the write keeps the table's columns. It does unless it replaces the table, and one with access rules is never
 * replaced.
 */
export function keepsColumns(action: TableAction, existing: TableInfo | undefined): boolean {
  const { way } = writingOf(action);
  return !isWhole(way) || (way === 'table' && existing?.protected === true);
}

function renamesDue(
  action: TableAction,
  existing: TableInfo | undefined,
  columns: Column[],
): ReturnType<typeof planRenames> {
  const present = existing?.kind === 'table' && keepsColumns(action, existing) ? existing.columns : [];
  return planRenames(action.target, present, columns);
}

/**
 * The part of the guard that depends on how the job was edited. `plan` calls it too. `columns` are those of the new
 * rows.
 */
export async function guardEdit(
  task: PlannedTask<TableAction>,
  columns: Column[],
  known: Known,
): Promise<Stop | { checks: Check[]; renames: Rename[]; isOutdated: boolean }> {
  const { renames, after } = renamesDue(task.action, known.existing, columns);
  const checks = await guardWay(task, columns, known, renames);
  if ('refusal' in checks) return checks;
  const verdict =
    keepsColumns(task.action, known.existing) && (await guardColumns(task, { ...known, renames, after }, columns));
  return verdict && verdict !== 'outdated' ? verdict : { checks, renames, isOutdated: verdict === 'outdated' };
}

const outdated = (task: PlannedTask, what: string): Stop => ({
  refusal: `this run is on an older revision of the pipeline, and ${what}. A retry moves it to the current one`,
  remedy: [retry(task)],
});

async function guardWay(
  task: PlannedTask<TableAction>,
  columns: Column[],
  known: Known,
  renames: Rename[],
): Promise<Stop | Check[]> {
  const { action } = task;
  const { existing, before } = known;
  const { table } = action.target;
  const { way, by } = writingOf(action);
  const placing = placingColumns(action).map((name) => nameBefore(renames, name));
  if (before?.way === way && (before.by === by || before.by === columnsLabel(placing))) return [];
  if (before && isWhole(before.way) && isWhole(way)) return [];

  const current = await known.current();
  const meant = current && writingIn(current.manifest, table);
  if (before && current && (meant?.way !== way || meant.by !== by))
    return outdated(task, `${table} is now written in another way`);
  if (marksOf(existing).accept === way || (await known.rows()) === 0) return [];
  return judgeWay({ task, existing, before, past: await known.writes(), placing, columns });
}

/** `outdated` lets a run of an older revision write, though the table has columns that it does not know. */
async function guardColumns(
  task: PlannedTask<TableAction>,
  known: Known & { renames: Rename[]; after: Column[] },
  columns: Column[],
): Promise<Stop | 'outdated' | undefined> {
  const { ref, action, manifest } = task;
  const { existing, before, past, renames, after } = known;
  const { table } = action.target;
  const given = marksOf(existing).columns;
  const blocked = blockedRename(task, existing, renames);
  const added = columns.filter(({ name }) => !columnNamed(after, name));
  // The job gives the same columns as before, so any extra ones in the table were added by someone else.
  if (blocked || (given === columnsDigest(columns) && added.length === 0)) return blocked;

  const asBefore = columns.flatMap((column) =>
    added.includes(column) ? [] : { ...column, name: nameBefore(renames, column.name) },
  );
  const absent = after.filter(({ name }) => !columnNamed(columns, name));
  const dropped = droppedColumns(given, asBefore, absent);
  const writers = otherWriters(manifest, ref.job, table);
  // A default does not stand in for the job's own values: a merge would keep the old ones.
  const isFilled = (column: Column): boolean =>
    dropped.includes(column)
      ? writers.some((job) => maySet(job, column.name))
      : !!existing.defaulted?.includes(column.name) || writers.some((job) => mayName(job, column.name));
  const removed = absent.filter((column) => !isFilled(column));
  if (removed.length + added.length === 0) return undefined;

  const latest = (await known.current())?.job(ref.job);
  if (latest && given !== undefined && !selectsAlike(latest.action, action)) {
    // A merge or a history would leave a newer column's old value beside its own new ones.
    const isByKey = before?.way === 'merge' || before?.way === 'history';
    const isHarmless = (removed.length === 0 || !isByKey) && removed.length * added.length === 0;
    if (isHarmless && [...removed, ...added].every(({ name }) => mayName(latest, name)))
      return removed.length > 0 ? 'outdated' : undefined;
    return outdated(task, `the columns of ${table} have changed since`);
  }
  // A changed type is reported later, when the commit is planned.
  if (removed.length === 0 || misfitOf(after, columns)) return undefined;

  if (given === columnsDigest(asBefore)) return undefined;
  // 0.1.0 left removed columns in the table. Allow those, unless another job reads them.
  const last = given === undefined ? past?.at(-1) : undefined;
  const readers = manifest.jobs.filter(({ id, reads }) => id !== ref.job && reads.includes(table));
  const isRead = removed.some(({ name }) => readers.some((job) => mayName(job, name)));
  if (last && selectsAlike(last.job.action, action) && added.length === 0 && !isRead) return undefined;
  return removedColumns(task, removed, added);
}

/**
 * Stops a write to a table that has lost its earlier periods, or gives its new labels. Undefined if another run changed
 * the table meanwhile.
 */
async function guardPeriods(
  task: TableTask,
  { existing, rows, columns }: Observed,
  before: Writing | undefined,
): Promise<Stop | Marks | undefined> {
  const { ports, ref, action, manifest } = task;
  const { since, rebuilding, accept, way } = marksOf(existing);
  const emptiesItself =
    accept === 'empty' ||
    mayHaveExpired(task.job, ref.run, action.target.table, existing, ports.clock.now()) ||
    otherWriters(manifest, ref.job, action.target.table).length > 0;
  const isAnew = !existing || (rows === 0 && !emptiesItself) || (before !== undefined && isWhole(before.way));
  if (!isAnew && (!rebuilding || accept === 'empty')) return { since };

  const foundAt = ports.clock.now();
  const { stop, hadRows, isRebuilding } = await lostPeriods(task, action.target.table, {
    since: isAnew ? undefined : Number(since),
    existing,
  });
  if (isAnew && hadRows) {
    const again = await observe(task, columns);
    const hasChanged = !existing !== !again.existing || (rows === 0 && again.rows !== 0);
    if (hasChanged || marksOf(again.existing).way !== way) return undefined;
  }
  return stop ?? { since: isAnew && hadRows ? String(foundAt) : since, rebuilding: isRebuilding ? 'yes' : undefined };
}
