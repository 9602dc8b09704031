// Stops a script, a step or a container whose table was dropped or emptied. It would otherwise go on with one period's
// rows in place of the whole history.
import { Graph } from '../../compiler/graph.ts';
import type { KeptTable } from '../../compiler/manifest.ts';
import type { Task } from '../../engine/job-kind.ts';
import type { Trace } from '../../engine/rules/job-record.ts';
import type { TableInfo } from '../../ports/warehouse.ts';
import { everyRow } from '../writing/layout.ts';
import { lostPeriods } from '../writing/lost-periods.ts';
import { writesBy } from '../writing/past-writes.ts';
import { accept, spelt, tableName, type Command, type Stop } from '../writing/remedies.ts';
import { marksOf } from '../writing/ways.ts';

/** A test's tables start empty, and it keeps no records. */
const keptBy = ({ ports, job }: Task): KeptTable[] => (ports.settings.scratch ? [] : (job.keeps ?? []));

const countsOf = (task: Task): Promise<(number | undefined)[]> =>
  Promise.all(keptBy(task).map(({ table }) => task.ports.warehouse.countRows(table)));

/** Those of the script's tables that are absent or have no rows. */
export async function emptyTables(task: Task): Promise<KeptTable[]> {
  const counts = await countsOf(task);
  return keptBy(task).filter((_, at) => !counts[at]);
}

/**
 * Records which kept tables have rows once the script has ended. A table that the script itself left empty is not
 * reported as lost.
 */
export async function traceTables(task: Task): Promise<Trace | undefined> {
  const counts = await countsOf(task);
  return counts.length > 0 ? { filled: keptBy(task).flatMap(({ table }, at) => (counts[at] ? table : [])) } : undefined;
}

/**
 * The commands that rebuild the table. `rerun --force` is offered only if it would repeat no other write that is unsafe
 * to repeat.
 */
function rebuildCommands(
  { job, manifest }: Task,
  table: string,
  existing: TableInfo | undefined,
  rerun: Command,
): Command[] {
  if (job.repeatable || rerun[0] !== 'rerun') return [rerun];
  const below = new Graph(manifest).withDescendants([job.id]);
  const isSafe = manifest.jobs.every(({ id, repeatable }) => repeatable || id === job.id || !below.has(id));
  if (!isSafe || job.writes.length > 1) return [['backfill', 'PATH', ...rerun.slice(3)]];
  // Some runs may have filled it again by the time that a person follows this.
  const name = tableName(table);
  const empty = existing ? `DELETE ${name} AS target WHERE ${everyRow(existing)}` : `DROP TABLE IF EXISTS ${name}`;
  const isMadeAgain = existing !== undefined || job.keeps?.some((kept) => kept.table === table && kept.isCreated);
  return [...(isMadeAgain ? [['query', empty]] : []), [...rerun, '--force']];
}

async function findLoss(task: Task, { table, isCreated }: KeptTable): Promise<Stop | undefined> {
  const { ports, ref } = task;
  const existing = await ports.warehouse.describe(table);
  // A table that we may not read is described with no columns. Let the script fail with the warehouse's own error.
  if (existing?.columns.length === 0) return undefined;
  if (marksOf(existing).accept === 'empty' || existing?.options?.partitionExpiryDays !== undefined) return undefined;
  const writes = await writesBy(ports, ref.pipeline, table);
  // Skip attempts that were stopped before their SQL ran, since they recorded nothing about the table.
  const last = writes.findLast(({ trace, hasFailed }) => trace?.filled || !hasFailed);
  // An attempt by 0.1.0 left no trace. Then the table counts as lost only if the attempt reported rows, or must have
  // created it.
  const hadRows = last?.trace?.filled?.includes(table) ?? (last?.rows ? true : !existing && isCreated);
  if (!last || !hadRows) return undefined;
  const { stop } = await lostPeriods(task, table, { adapt: (rerun) => rebuildCommands(task, table, existing, rerun) });
  // Another run may have given it its first rows meanwhile.
  if (!stop || (await ports.warehouse.countRows(table))) return undefined;
  const afresh = existing
    ? `label it: ${spelt(accept(table, existing, 'empty'))}`
    : `create it empty, with OPTIONS (labels = [("noroshi_accept", "empty")])`;
  return { ...stop, refusal: `${stop.refusal}. To start it afresh, first ${afresh}` };
}

export async function findLostTable(task: Task): Promise<Stop | undefined> {
  for (const kept of await emptyTables(task)) {
    const stop = await findLoss(task, kept);
    if (stop) return stop;
  }
  return undefined;
}
