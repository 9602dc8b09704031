import type { TableColumn } from '../../sql/analysis/catalog.ts';
import { resolve } from '../../sql/effects/resolved.ts';
import { sameName, type Type } from '../../sql/types.ts';
import { anchored, coarseGrainOf, isMidnight } from '../../sql/windows/bounds.ts';
import { clockOf } from '../../sql/windows/conversions.ts';
import type { Facts } from '../../sql/windows/facts.ts';
import { hullOf, isPoint, isTimes, type Value } from '../../sql/windows/ranges.ts';
import type { Change } from '../../sql/windows/script.ts';
import type { Calendar } from '../../time/calendar.ts';
import type { Bound } from '../../time/windows.ts';
import type { JobNode } from '../linking/node.ts';
import type { PeriodColumn } from '../manifest.ts';
import { type Header, listOf } from '../schemas.ts';
import { daysLater, instantsOfGrains, reachOf, writtenAt } from './reach.ts';
import { ingestOf, partitionColumnOf } from './roles.ts';
import { endsWithin, isOrdered, startsWithin } from './samples.ts';

// Finds the columns of a table that tell which run wrote a row.

type Rows = Omit<Change, 'table'>;

/** What a job's SQL shows of one table that it writes. */
interface Written {
  columns: readonly TableColumn[];
  /** What holds of a SELECT's rows. */
  result: Facts;
  /** The rows that a script changes. */
  changes: Rows[];
}

const holdsDays = (value: Value | undefined): boolean =>
  isTimes(value) && value.ranges.length > 0 && value.ranges.every((one) => isPoint(one) && isMidnight(one.low!));

/** Without declared sources a column's type is often unknown, and is then inferred from the filters on it. */
export function periodColumn(given: string, type: Type | undefined, value?: Value): PeriodColumn {
  const name = given.toLowerCase();
  const clock = (type && clockOf(type)) ?? (isTimes(value) ? value.clock : undefined);
  const isDate = type?.kind === 'DATE' || (clock === 'wall' && type?.kind !== 'DATETIME' && holdsDays(value));
  return isDate ? { name, type: 'date' } : { name, ...(clock && { type: clock }) };
}

const typeIn = (columns: Written['columns'], name: string): Type | undefined =>
  columns.find((column) => sameName(column.name, name))?.type;

const hasEnd = (value: Value | undefined): boolean => isTimes(value) && hullOf(value.ranges).high !== undefined;

const MAX_DAYS_BEHIND = 62;

/** How far `to` lies before the end of the period, in every run. */
function lagOf(to: Bound, calendar: Calendar): Pick<PeriodColumn, 'daysBehind' | 'isPeriodBehind'> {
  let days = 0;
  while (days < MAX_DAYS_BEHIND && endsWithin(daysLater(to, days + 1, calendar), calendar)) days++;
  const isStartEarlier = !isOrdered(daysLater(anchored('end'), -days, calendar), anchored('start'), calendar);
  if (isStartEarlier && isOrdered(to, anchored('start'), calendar)) return { isPeriodBehind: true };
  return days > 0 ? { daysBehind: days } : {};
}

/** Whether an update gives the column a new value. Each update has two changes: its rows before, and after. */
function isMoved(changes: Rows[], name: string): boolean {
  const values = changes.filter(({ how }) => how === 'updates').map(({ columns }) => columns.get(name));
  return values.some((value, at) => at % 2 === 1 && value !== values[at - 1]);
}

/** The columns whose values, in every row that the job changes, lie in or before the run's period. */
function columnsOfChanges(changes: Rows[], columns: Written['columns'], calendar: Calendar): PeriodColumn[] {
  const names = new Set(changes.flatMap((change) => [...change.columns.keys()]));
  return [...names].sort().flatMap((name) => {
    // If a script first deletes some days, assume that it inserts only those days. Otherwise a second attempt would
    // double rows.
    const clearsFirst = changes[0]!.how === 'deletes' && hasEnd(changes[0]!.columns.get(name));
    const values = changes
      .filter((change) => !clearsFirst || change.how !== 'inserts' || hasEnd(change.columns.get(name)))
      .map((change) => change.columns.get(name));
    if (!values.every(hasEnd)) return [];
    const kinds = values.map((value) => periodColumn(name, typeIn(columns, name), value));
    const column = kinds.find(({ type }) => type !== 'date') ?? kinds[0]!;
    const { from, to } = reachOf(hullOf(values.flatMap((value) => writtenAt(value, column, calendar))));
    if (!endsWithin(to, calendar)) return [];
    const isOwn = startsWithin(from, 'overlap', { reader: calendar, writer: calendar });
    if (isOwn) return column;
    const grain = values.every(holdsDays) ? coarseGrainOf(to) : undefined;
    if (grain && !endsWithin(reachOf(hullOf(instantsOfGrains(values[0], grain, calendar))).to, calendar))
      return { ...column, reachesBack: true, noCutoff: true, grain };
    if (isMoved(changes, name)) return { ...column, reachesBack: true, noCutoff: true };
    return { ...column, reachesBack: true, ...(column.type !== 'text' && lagOf(to!, calendar)) };
  });
}

function columnsOfSelect(node: JobNode, { columns, result }: Written): PeriodColumn[] {
  const stated = partitionColumnOf(node);
  const { write, key } = node.parsed!.origin.settings as Header;
  // A later run may end any version, and a key that it does not give is ended whatever the key holds.
  if (write === 'history') return [{ name: 'valid_from', type: 'instant', reachesBack: true, noCutoff: true }];
  // A merge changes the rows that have its keys, whatever their other columns held.
  const isKey = (name: string): boolean => listOf(key).some((one) => sameName(one, name));
  const counts = (name: string): boolean =>
    write === 'append' ? name !== '_run' : stated ? name !== stated : isKey(name);
  const rows: Rows = { how: 'inserts', columns: new Map([...result].filter(([name]) => counts(name))) };
  const others = columnsOfChanges([rows], columns, node.pipeline.calendar);
  if (write === 'append') return [...others, { name: '_run', type: 'text' }];
  return stated ? [periodColumn(stated, typeIn(columns, stated), result.get(stated)), ...others] : others;
}

/** The period columns of a table in which the job keeps other periods' rows. */
export function periodColumnsOf(node: JobNode, table: string, written: Written): PeriodColumn[] {
  const { kind, origin, allQueries } = node.parsed!;
  if (table.endsWith('*')) return [{ name: '_table_suffix', type: 'text' }];
  if (kind === 'ingest') {
    const timed = written.columns.filter(({ type }) => clockOf(type)).map(({ name, type }) => periodColumn(name, type));
    // A file that replaces its key's rows in every run may change any of them.
    return ingestOf(node).write === 'table' ? [] : [...timed, { name: '_run', type: 'text' }];
  }
  if (allQueries && !partitionColumnOf(node))
    return columnsOfChanges(written.changes, written.columns, node.pipeline.calendar);
  if (kind !== 'script') return columnsOfSelect(node, written);
  const isUnseen = origin.settings.writes !== undefined && node.hidden.length > 0;
  return isUnseen ? [] : columnsOfChanges(written.changes, written.columns, node.pipeline.calendar);
}

/** The columns that a merge computes by MAX. One like `created_at` is the same in all of a key's rows. */
export function latestColumnsOf({ parsed }: JobNode): string[] {
  const { script, origin } = parsed!;
  if (!script || (origin.settings as Header).write !== 'merge' || !/\bMAX\s*\(/i.test(script.sql)) return [];
  const { statements, values } = resolve(script);
  const last = statements.at(-1);
  return (last?.kind === 'query' ? last.query.columns : []).flatMap((column) => {
    const origins = values.originsOf(values.slot(column));
    const isGreatest = origins.some((one) => one.kind === 'aggregate call' && one.name === 'MAX');
    return isGreatest && column.name && !/creat|first/i.test(column.name) ? column.name.toLowerCase() : [];
  });
}
