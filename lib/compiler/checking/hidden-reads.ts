import { indexBy } from '../../index-by.ts';
import { isWrite } from '../../sql/effects/effect.ts';
import { UserError } from '../../user-error.ts';
import type { Project } from '../driver/project.ts';
import { reach } from '../graph.ts';
import type { Use } from '../jobs/uses.ts';
import { onlyDefines } from '../linking/inheritance.ts';
import { allUses, fullId, type JobNode } from '../linking/node.ts';
import type { Writers } from '../linking/writers.ts';
import type { PipelineCatalog } from './catalog.ts';

/** `written` is the table's name as a file should have it. */
export const hiddenReadMessage = (view: string, table: string, writer: string, written = table): string =>
  `${view} reads ${table}, which ${writer} writes, and this job would not wait for that. Add \`reads: [${written}]\` to its header.`;

/**
 * Reports a job's table that is read only through a view declared under `sources:`. Sources are not part of a revision,
 * so the reader would not wait for that table.
 */
export function hiddenReadsOf(node: JobNode, catalog: PipelineCatalog, writers: Writers): UserError[] {
  if (onlyDefines(node)) return [];
  const uses = allUses(node);
  const problems = new Map<string, UserError>();
  for (const use of uses) {
    if (isWrite(use) || writers.of(use.name).length > 0) continue;
    for (const input of catalog.sources.inputsOf(use.name)) {
      const table = catalog.nameOf(input.split('.'));
      const [writer] = writers.tablesFor(table).flatMap((name) => writers.of(name));
      if (!writer || uses.some(({ name }) => name === table)) continue;
      problems.set(table, new UserError(hiddenReadMessage(use.name, table, fullId(writer)), use.place()));
    }
  }
  return [...problems.values()];
}

interface UnstatedWrite {
  writer: JobNode;
  use: Use;
  table: string;
}

/** By table, the writes that only the strings of a step or of dynamic SQL show. */
export function unstatedWritesIn({ pipelines, writers }: Project): (table: string) => UnstatedWrite[] {
  const all = pipelines.flatMap(({ pipeline, names }) =>
    [...pipeline.nodes.values()].flatMap((writer) =>
      (writer.parsed?.queryUses ?? [])
        .filter(isWrite)
        .map((use) => ({ writer, use, table: names.identify(use.name, 'table') })),
    ),
  );
  return indexBy(all, ({ table }) => (writers.tablesFor(table).length === 0 ? [table] : []));
}

/**
 * Reports a read of a table that one job writes without saying so, unless the two are in order all the same. A table
 * that several write like that is taken for a log, which is read as it stands.
 */
export function unorderedReadsOf(node: JobNode, writesOf: (table: string) => UnstatedWrite[]): UserError[] {
  if (onlyDefines(node)) return [];
  const ancestorsOf = (job: JobNode): Set<JobNode> =>
    reach([job], ({ upstream, waits, detached }) => [...upstream.keys(), ...waits.keys(), ...detached]);
  const reads = new Map(allUses(node).flatMap((use) => (use.effect === 'read' ? [[use.name, use] as const] : [])));
  return [...reads].flatMap(([table, { place }]) => {
    const writes = writesOf(table);
    const [first] = writes;
    if (!first || writes.some(({ writer }) => writer !== first.writer) || ancestorsOf(first.writer).has(node))
      return [];
    // A table that is replaced needs turns too, which `after` does not give.
    const isReplaced = writes.some(({ use }) => use.effect === 'replace') && !node.detached.includes(first.writer);
    if (!isReplaced && ancestorsOf(node).has(first.writer)) return [];
    const problem = `${fullId(first.writer)} writes ${table} without saying so, so this job could read another period's rows.`;
    return new UserError(
      `${problem} Add \`writes: [${first.use.name}]\` to the header of ${first.writer.place().file}.`,
      place(),
    );
  });
}
