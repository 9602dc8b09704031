import { isDeepStrictEqual } from 'node:util';
import type { Statement } from '../../sql/analysis/statement-tree.ts';
import type { Scan } from '../../sql/analysis/tree.ts';
import { sameName } from '../../sql/types.ts';
import { anchored, coarseGrainOf, plus, withStep } from '../../sql/windows/bounds.ts';
import { clockOf, zoneSteps } from '../../sql/windows/conversions.ts';
import type { Facts } from '../../sql/windows/facts.ts';
import { hullOf, type Range, type Times } from '../../sql/windows/ranges.ts';
import { type Circumstances, readsBehind, resultOf } from '../../sql/windows/script.ts';
import type { Calendar } from '../../time/calendar.ts';
import { DAY } from '../../time/duration.ts';
import type { Reach } from '../../time/windows.ts';
import type { JobNode } from '../linking/node.ts';
import type { Fill, PeriodColumn } from '../manifest.ts';
import { periodColumn } from './fills.ts';
import { EVERYTHING, periodsOf, reachOf, writtenAt } from './reach.ts';
import { endsWithin, startsWithin } from './samples.ts';

// A table that is computed whole from tables filled by period is rebuilt in each corrected run. If its rows can be
// traced back to their periods, its readers can have windows on it too.

/** The query that makes all of a table, if that is all that the job does. */
export function soleQueryOf(node: JobNode, table: string, tree: Statement[] | undefined): Scan | undefined {
  const last = tree?.at(-1);
  if (node.writes.get(table) !== 'replaces' || node.parsed!.origin.settings.reads !== undefined) return undefined;
  if (last?.kind === 'query') {
    const isAlone = tree!.every((statement) => statement === last || statement.kind.endsWith('function'));
    return node.parsed!.kind === 'select' && isAlone ? last.query : undefined;
  }
  const hasQuerysColumns = last?.kind === 'create table' && tree!.length === 1 && !last.syntax.columns?.length;
  return hasQuerysColumns ? last.query : undefined;
}

/** Whether each run of `node` follows the run of `writer` that has the same period. */
export function isInStep(node: JobNode, writer: JobNode): boolean {
  const [own, other] = [node.pipeline.calendar, writer.pipeline.calendar];
  if (writer.position >= node.position || node.detached.includes(writer)) return false;
  if ((node.waits.get(writer)?.runs ?? 'overlap') !== 'overlap') return false;
  // Two weekly calendars may start their weeks on different days.
  const isCutAlike = own.timezone === other.timezone && isDeepStrictEqual(own.period, other.period);
  return own.period.unit !== 'since_last' && (own === other || (isCutAlike && own.period.unit !== 'week'));
}

/** A run's period, as values of a column. */
function ownPeriod({ type }: PeriodColumn, { period, timezone }: Calendar): Range {
  if (type !== 'instant' && period.unit === 'day')
    return { low: anchored('date'), high: plus(anchored('date'), DAY - 1) };
  const steps = type === 'instant' ? [] : zoneSteps(timezone, 'wall')!;
  return { low: steps.reduce(withStep, anchored('start')), high: steps.reduce(withStep, plus(anchored('end'), -1)) };
}

/** What holds of the rows of `query` while its inputs have no later period than the run's. */
function rowsInOrder(query: Scan, inputs: Fill[], calendar: Calendar, circumstances: Circumstances): Facts {
  const soFar = (column: PeriodColumn): [string, Times] => [
    column.name,
    { ranges: [{ high: ownPeriod(column, calendar).high }], clock: column.type === 'instant' ? 'instant' : 'wall' },
  ];
  const contentsOf = (table: string): Facts | undefined => {
    const columns = inputs.find((fill) => fill.table === table)?.columns;
    return columns && new Map(columns.filter(({ type, noCutoff }) => type && type !== 'text' && !noCutoff).map(soFar));
  };
  return resultOf(query, { ...circumstances, contentsOf });
}

/** The columns of `query` for which a row uses no input from a period earlier than the column's value. */
export function columnsOfRebuilt(
  query: Scan,
  inputs: Fill[],
  calendar: Calendar,
  circumstances: Circumstances,
): PeriodColumn[] {
  if (inputs.some(({ by }) => by === 'load')) return [];
  const reachBehind = ({ name, type }: PeriodColumn, range: Range): Reach => {
    const wanted = new Map([[name, { ranges: [range], clock: type === 'instant' ? type : ('wall' as const) }]]);
    const reads = readsBehind(query, wanted, circumstances) ?? [];
    const periods = inputs.flatMap(({ table, columns }) => {
      const ofTable = reads.filter((read) => read.table === table);
      return ofTable.length === 0 ? EVERYTHING : ofTable.flatMap((read) => periodsOf(read.columns, columns, calendar));
    });
    return reachOf(hullOf(periods));
  };
  const inOrder = rowsInOrder(query, inputs, calendar, circumstances);
  const inherited = inputs.flatMap(({ columns }) => columns);
  return query.columns.flatMap(({ name, type }) => {
    const found = clockOf(type) ? periodColumn(name!, type) : inherited.find((one) => sameName(one.name, name));
    if (found?.type === undefined || found.type === 'text') return [];
    const column = { name: found.name, type: found.type };
    const { low, high } = ownPeriod(column, calendar);
    if (!startsWithin(reachBehind(column, { low }).from, 'overlap', { reader: calendar, writer: calendar })) return [];
    const { to: last } = reachBehind(column, { high });
    if (!endsWithin(last, calendar)) {
      const grain = column.type === 'instant' ? undefined : coarseGrainOf(last);
      // It is as far behind as the column that it is made from.
      const source = inherited.find((one) => one.name === column.name);
      return { ...source, ...column, reachesBack: true, noCutoff: true, ...(grain && { grain }) };
    }
    // It may also have rows of days to come, as from a calendar or a budget.
    const { to } = reachOf(hullOf(writtenAt(inOrder.get(column.name), column, calendar)));
    return endsWithin(to, calendar) ? column : { ...column, noCutoff: true };
  });
}
