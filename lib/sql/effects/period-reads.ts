// Finds the reads that a script's filters limit to the run's period, or to the periods up to it.
import type { Scan, TableScan } from '../analysis/tree.ts';
import { tablesIn, termsOf } from '../analysis/walk.ts';
import { type Bounds, Periods } from './periods.ts';
import type { Resolved } from './resolved.ts';
import { eachStatement } from './values.ts';

const isOwnPeriod = ({ fromNow, upToNow }: Bounds): boolean => fromNow && upToNow;

/**
 * The offsets of the reads that see only the run's own rows: in an EXISTS or a COUNT, or after the script has deleted
 * those rows.
 */
export function readsOfOwnPeriod({ statements, values }: Resolved, periods: Periods): Set<number> {
  const isCount = (query: Scan): boolean =>
    values
      .originsOf(values.slot(query.columns[0]!))
      .every((one) => one.kind === 'aggregate call' && one.name === 'COUNT');
  const guards = new Set(
    values.nodes.flatMap((node) =>
      node.kind === 'subquery' && (node.as === 'exists' || isCount(node.query)) ? tablesIn(node) : [],
    ),
  );
  /** For each `table column`, the offset of the end of the first DELETE that removed the run's rows by that column. */
  const cleared = new Map<string, number>();
  for (const statement of eachStatement(statements, ({ kind }) => kind !== 'call')) {
    if (statement.kind !== 'delete') continue;
    const terms = termsOf(statement.where);
    for (const [slot, bounds] of periods.boundsOf(terms, statement.target.columns)) {
      const key = `${statement.target.table.name} ${values.storedAt(slot)!.name}`;
      if (isOwnPeriod(bounds) && !cleared.has(key)) cleared.set(key, statement.span.end);
    }
  }
  const reads = new Set<number>();
  for (const scan of values.nodes) {
    if (scan.kind !== 'table') continue;
    for (const [column, bounds] of periods.boundsOfRead(scan)) {
      const isCleared = (cleared.get(`${scan.table.name} ${column}`) ?? Infinity) <= scan.span.start;
      if (isOwnPeriod(bounds) && (guards.has(scan) || isCleared)) reads.add(scan.span.start);
    }
  }
  return reads;
}

/** The offsets of the reads that see only rows of the run's own period. */
export function readsWithinPeriod(resolved: Resolved): Set<number> {
  const periods = new Periods(resolved);
  const scans = resolved.values.nodes.filter((node) => node.kind === 'table');
  const isHeld = (scan: TableScan): boolean => [...periods.boundsOfRead(scan).values()].some(isOwnPeriod);
  return new Set(scans.filter(isHeld).map(({ span }) => span.start));
}

/** The offsets of the reads that see no row of a later period. */
export function readsUpToPeriod(resolved: Resolved): Set<number> {
  const periods = new Periods(resolved);
  periods.holdByEarlierRows();
  const scans = resolved.values.nodes.filter((node) => node.kind === 'table');
  const isBounded = (scan: TableScan): boolean => [...periods.boundsOfRead(scan).values()].some(({ above }) => above);
  return new Set(scans.filter(isBounded).map(({ span }) => span.start));
}
