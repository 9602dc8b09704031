// Finds the tables that build up from run to run whatever the period, as dbt's incremental models do, and whose older
// rows would stay as the old SQL made them. One run from an empty table gives all their rows.
import { type Job, usesIncremental } from '../../lib/compiler/manifest.ts';
import type { PlannedJob, PlannedTable } from '../../lib/compiler/plan/plan.ts';
import { isRefreshable } from '../../lib/engine/rules/refresh.ts';
import { isIncrementalScript } from '../../lib/frontends/full-refresh.ts';

/** A column that is only dropped or renamed leaves the others' history right. */
export function outdatesRows({ rows, columns, removed, moved }: PlannedTable): boolean {
  const harmless = new Set([...removed, ...moved].map((name) => name.toLowerCase()));
  return rows || [...columns].some((column) => !harmless.has(column));
}

/** Whether its next run would leave some of the table's rows as they are. */
function leavesRows(job: Job, table: PlannedTable): boolean {
  if (!isRefreshable(job) && !job.noRefresh) return isIncrementalScript(job);
  // A merge that gives all its rows each time updates their columns, but takes no row back.
  return table.rows || job.reads.includes(table.name) || (job.action.kind === 'select' && usesIncremental(job.action));
}

/** `kept` are the tables whose rows belong to periods, which take a backfill of those periods. */
export function builtUpTables({ job, change, tables }: PlannedJob, kept: ReadonlySet<string>): string[] {
  if (change === 'added') return [];
  return tables.flatMap((one) => (!kept.has(one.name) && outdatesRows(one) && leavesRows(job, one) ? one.name : []));
}
