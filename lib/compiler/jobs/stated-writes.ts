// Matches the SQL in a job's strings, which may put names together, with the tables that the job is known to write.
import { UNKNOWN_PART } from '../../sql/effects/dynamic.ts';
import { isWrite } from '../../sql/effects/effect.ts';
import { readsUpToPeriod, readsWithinPeriod } from '../../sql/effects/period-reads.ts';
import { resolve } from '../../sql/effects/resolved.ts';
import { referencesOf, type Script } from '../../sql/effects/script.ts';
import { lastName, mayBeSameName } from '../../sql/paths.ts';
import { plainUse } from './parsed-job.ts';
import type { Use } from './uses.ts';

/** Whether a name, of which parts may be unknown, may be this table's. */
export function mayBeSpeltAs(name: string, table: string): boolean {
  if (!name.includes(UNKNOWN_PART)) return mayBeSameName(name, table);
  const parts = lastName(name).split(UNKNOWN_PART);
  return !table.endsWith('*') && lastName(table).startsWith(parts[0]!) && table.endsWith(parts.at(-1)!);
}

/** The uses of tables whose names are written out whole. */
export const spelledOut = (uses: Use[]): Use[] =>
  uses.filter(({ kind, name }) => kind === 'table' && name.includes('.') && !name.includes(UNKNOWN_PART));

/** The reads by which other runs' rows of the job's own table may decide what it writes there, as a watermark does. */
export function readsBack(script: Script, write: Use): Use[] {
  const own = referencesOf(script).filter(({ name, effect }) => mayBeSameName(name, write.name) && effect !== 'ensure');
  const replaced = own.findIndex(({ effect }) => effect === 'replace');
  const reads = own
    .slice(0, replaced === -1 ? own.findLastIndex(isWrite) + 1 : replaced)
    .filter((one) => !isWrite(one) && !one.isSchemaOnly);
  if (reads.length === 0) return [];
  const [within, bounded] = [readsWithinPeriod(resolve(script)), readsUpToPeriod(resolve(script))];
  return reads
    .filter(({ start }) => !within.has(start))
    .map(({ start }) => ({ ...plainUse(write.name, 'read', write.place), endsAtPeriod: () => bounded.has(start) }));
}
