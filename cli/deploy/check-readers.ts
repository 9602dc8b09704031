import { posix } from 'node:path';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import { UnsafeEditError } from '../../lib/compiler/edits/error.ts';
import { commandLine, type CommandContext } from '../../lib/frontends/remedies.ts';
import type { Warehouse } from '../../lib/ports/warehouse.ts';
import { Links } from '../project/links.ts';
import { hiddenReads } from '../project/outside-views.ts';
import { folderOf } from '../project/read-pipelines.ts';
import { outdatedReaders, type OutdatedReader, type Release } from './outdated-readers.ts';

const PROBLEMS_SHOWN = 10;

/** The jobs that stay as they are, and read through an outside view what a changing pipeline begins to write. */
async function readersThroughViews(
  warehouse: Warehouse,
  { before, after, changing }: Release,
): Promise<OutdatedReader[]> {
  const was = new Links(before);
  const isNew = (table: string): boolean => was.writersOf(table).length === 0;
  if (!after.some(({ jobs }) => jobs.some(({ writes }) => writes.some(isNew)))) return [];
  const staying = after.filter(({ pipeline }) => !changing.has(pipeline));
  return (await hiddenReads(warehouse, staying, after)).flatMap(({ pipeline, job, writer, problem }) =>
    isNew(writer.table) ? { pipeline, problem: `${pipeline}/${job.id}: ${problem}` } : [],
  );
}

/**
 * Throws if a deploy would leave other pipelines reading its tables out of order. Another repository's can only be
 * deployed afterwards, so `force` lets it through, and the result is notes that say so.
 */
export async function checkReaders(
  warehouse: Warehouse,
  release: Release,
  compiled: Compiled | undefined,
  context: CommandContext & { force?: boolean },
): Promise<string[]> {
  const readers = [
    ...outdatedReaders(release, () => compiled?.siblings ?? []),
    ...(await readersThroughViews(warehouse, release)),
  ];
  const pipelines = [...new Set(readers.map(({ pipeline }) => pipeline))];
  if (context.force || readers.length === 0)
    return pipelines.map((pipeline) => `deploy ${pipeline} again, so that it waits for what it reads`);
  const problems = readers.slice(0, PROBLEMS_SHOWN).map(({ problem }) => problem);
  if (readers.length > PROBLEMS_SHOWN) problems.push(`and ${readers.length - PROBLEMS_SHOWN} more`);
  const folders = pipelines.map((pipeline) => folderOf(pipeline, compiled?.project));
  const advice = folders.every((folder) => folder !== undefined)
    ? `Deploy them together:\n  ${commandLine(['deploy', posix.dirname(folders[0]!)], context)}`
    : `Add --force, and straight afterwards deploy ${pipelines.join(', ')} again.`;
  throw new UnsafeEditError(`This would leave deployed jobs with old rows:\n  ${problems.join('\n  ')}\n${advice}`);
}
