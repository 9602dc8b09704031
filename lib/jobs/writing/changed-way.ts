// Decides whether a table's rows survive a change in how it is written, such as from `merge` to `partition`.
import { addedColumns } from '../../compiler/added-columns.ts';
import type { Column, TableInfo } from '../../ports/warehouse.ts';
import { quoteName, quoteTable } from '../../sql/quote.ts';
import { timestampLiteral } from '../../sql/template.ts';
import { isDatedType } from '../../sql/types.ts';
import { planRenames } from './changed-columns.ts';
import type { Check } from './checks.ts';
import { selectsOwnTable } from './job-text.ts';
import { columnNamed, everyRow } from './layout.ts';
import type { PastWrite } from './past-writes.ts';
import {
  accept,
  rebuild,
  refreshAdvice,
  retry,
  setAside,
  spelt,
  type Command,
  type PlannedTask,
  type Stop,
} from './remedies.ts';
import { isWhole, writingOf, type TableAction, type Way, type Writing } from './ways.ts';

export interface WayChange {
  task: PlannedTask<TableAction>;
  /** The table, which has rows. */
  existing: TableInfo;
  /** Undefined if nothing knows how it was written. */
  before: Writing | undefined;
  past: PastWrite[];
  /** The columns that will say which rows a run replaces, as the table now calls them. */
  placing: string[];
  /** The columns of the new rows. */
  columns: Column[];
}

export function inWords({ way, by = '', isAdopted }: Writing): string {
  const words: Record<Way, string> = {
    table: 'replacing it whole',
    view: '`write: view`',
    partition: `\`write: partition\` on ${by}`,
    merge: `\`write: merge\` on ${by.replaceAll('-', ', ')}`,
    overwrite: '`write: overwrite`',
    append: '`write: append`',
    history: `\`write: history\` on ${by.replaceAll('-', ', ')}`,
    files: "an ingest that keeps each run's rows",
    master: 'an ingest that keeps the newest file of each key',
    script: 'a script or a step that keeps its earlier rows',
  };
  return isAdopted ? `another tool, as if by ${words[way]}` : words[way];
}

export const viewOverProtected = (table: string): string =>
  `${table} is a table, and a view in its place would drop its row policies or policy tags; write the view under another name`;

/** Stops the job, or gives the checks that the table's present rows must pass. */
export function judgeWay(change: WayChange): Stop | Check[] {
  const { task, existing, before, placing } = change;
  const { table } = task.action.target;
  const now = writingOf(task.action);
  const stop = (harm: string): Stop => {
    const was = before ? `was written by ${inWords(before)}` : 'has rows that noroshi has no record of';
    const { advice, remedy } = adviceFor(change);
    return { refusal: `${table} ${was}, and ${inWords(now)} would ${harm}. ${advice}`, remedy };
  };
  // Setting its rows aside would not help, since the table itself must stay.
  if (now.way === 'view' && existing.protected) return { refusal: viewOverProtected(table) };
  if (isWhole(now.way)) {
    if (before && isWhole(before.way)) return [];
    return before || now.way === 'view' ? stop('lose its history') : (lossChecks(change) ?? stop('lose them'));
  }
  const keptByUs = before && !isWhole(before.way) && before.way !== 'script';
  if (keptByUs || (before && now.way === 'master')) return stop('double or overwrite its rows');
  const { after } = planRenames(task.action.target, existing.columns, change.columns);
  const needed = task.action.kind === 'ingest' ? ['_file', '_run'] : placing;
  // A job that appends after reading its table sees the rows that are there, and so need not repeat them.
  const marking = now.way === 'append' && selectsOwnTable(task.job) ? [] : addedColumns(now.way);
  const absent =
    needed.find((name) => !columnNamed(existing.columns, name)) ??
    marking.find(({ name }) => !columnNamed(after, name))?.name;
  if (absent !== undefined) return stop(`double its rows, which have no column ${absent}`);
  if (placing.length === 0) return [];
  if (now.way === 'history') return versionChecks(change);

  const names = placing.map((name) => `target.${quoteName(name)}`);
  const rows = `FROM ${quoteTable(table)} AS target WHERE ${everyRow(existing)}`;
  const unplaced = `SELECT COUNT(*) ${rows} AND (${names.map((name) => `${name} IS NULL`).join(' OR ')})`;
  const repeated = `SELECT COUNT(*) FROM (SELECT 1 ${rows} GROUP BY ${names.join(', ')} HAVING COUNT(*) > 1)`;
  const list = placing.join(', ');
  return [
    guardCheck(change, unplaced, 'row', `in ${table} with no ${list}, which ${inWords(now)} would never replace`),
    ...(now.way === 'merge'
      ? [guardCheck(change, repeated, 'repeated value', `of ${list} in ${table}, whose rows a merge would overwrite`)]
      : []),
  ];
}

/** The checks for a table that becomes a history, after another tool or a script has kept its versions. */
function versionChecks(change: WayChange): Check[] {
  const { task, existing, placing, columns } = change;
  const { target } = task.action;
  const { renames } = planRenames(target, existing.columns, columns);
  const end = `target.${quoteName(renames.find(({ to }) => to === 'valid_to')?.from ?? 'valid_to')}`;
  const key = placing.map((name) => `target.${quoteName(name)}`).join(', ');
  const rows = `FROM ${quoteTable(target.table)} AS target WHERE ${everyRow(existing)}`;
  const unended = `SELECT COUNT(*) ${rows} AND CAST(${end} AS TIMESTAMP) > ${timestampLiteral(task.time.start)}`;
  const repeated = `SELECT COUNT(*) FROM (SELECT 1 ${rows} AND ${end} IS NULL GROUP BY ${key} HAVING COUNT(*) > 1)`;
  return [
    guardCheck(
      change,
      unended,
      'version',
      `in ${target.table} with a later valid_to than this period's start. A current version must have NULL there`,
    ),
    guardCheck(
      change,
      repeated,
      'repeated value',
      `of ${placing.join(', ')} among the current versions in ${target.table}`,
    ),
  ];
}

/**
 * For a table that noroshi has no record of: checks that replacing it loses no day, by its partition column or else by
 * each time column. Undefined if that can't be checked, and the table may hold history.
 */
function lossChecks(change: WayChange): Check[] | undefined {
  const { task, existing, columns } = change;
  const { table } = task.action.target;
  const givesOnePeriod = task.job.holdsPeriod || task.action.kind === 'ingest';
  const isTime = ({ type }: Column): boolean => isDatedType(type);
  const times = existing.columns.filter(isTime);
  const partition = columnNamed(times, existing.partitionedBy ?? '');
  if (!partition && (existing.partitionedBy !== undefined || (givesOnePeriod && times.length === 0))) return undefined;
  return (partition ? [partition] : times).map(({ name }) => {
    const day = (alias: string): string => `CAST(${alias}.${quoteName(name)} AS DATE)`;
    const isKept = columnNamed(columns.filter(isTime), name)
      ? `${day('target')} IN (SELECT ${day('this')} FROM this WHERE ${day('this')} IS NOT NULL)`
      : 'FALSE';
    const lost = `SELECT COUNT(DISTINCT ${day('target')}) FROM ${quoteTable(table)} AS target WHERE ${everyRow(existing)} AND NOT (${isKept})`;
    const ending = `of ${name} that the new rows lack, and that replacing ${table} would lose. noroshi has no record of that table`;
    // Allow one lost day, since a column may just say when the table was built.
    return { ...guardCheck(change, lost, 'day', ending), max: partition || givesOnePeriod ? 0 : 1 };
  });
}

function guardCheck(change: WayChange, query: string, noun: string, ending: string): Check {
  return { query, max: 0, noun, ending: ` ${ending}`, ...adviceFor(change) };
}

function adviceFor({ task, existing, before, past }: WayChange): { advice: string; remedy: Command[] } {
  const { table } = task.action.target;
  const { way } = writingOf(task.action);
  const aside = setAside(task, table, existing);
  const again = isWhole(way) ? retry(task) : rebuild(task, past);
  const undo = before
    ? 'If the edit is a mistake, undo it'
    : 'If they are history, give the job a `write` that keeps them';
  const meant = `Otherwise set the rows aside with ${spelt(aside)}, and then ${isWhole(way) ? 'retry' : 'run its periods again'}.`;
  const asItIs = isWhole(way) ? '' : ` To go on with the rows as they are: ${spelt(accept(table, existing, way))}`;
  return { advice: `${undo} and retry. ${meant}${refreshAdvice(task, past)}${asItIs}`, remedy: [aside, again] };
}
