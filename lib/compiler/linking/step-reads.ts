// Orders a step, or a script with dynamic SQL, after the tables that its strings read and its header leaves out.
import { reach } from '../graph.ts';
import type { Names } from '../jobs/home-projects.ts';
import { plainUse } from '../jobs/parsed-job.ts';
import { linkRead } from './edges.ts';
import { passOnViews } from './inheritance.ts';
import type { JobNode } from './node.ts';
import type { Writers } from './writers.ts';

/**
 * Whether the step can wait for this writer. It can't if the writer comes after it, as when a step asks a later table
 * how far it has got. Nor does it if the pipeline states which of the writer's runs it needs.
 */
function mayFollow(node: JobNode, writer: JobNode): boolean {
  if (reach([writer], ({ upstream, waits }) => [...upstream.keys(), ...waits.keys()]).has(node)) return false;
  const statesRuns = ({ detached, waits }: JobNode): boolean =>
    detached.includes(writer) || (waits.get(writer)?.runs ?? 'overlap') !== 'overlap';
  return writer.pipeline === node.pipeline || statesRuns(node) || ![...node.pipeline.nodes.values()].some(statesRuns);
}

/** Call it once every pipeline's stated order is known. */
export function linkStepReads(node: JobNode, { identify }: Names, writers: Writers): void {
  const writersOf = (name: string): JobNode[] => writers.tablesFor(name).flatMap((table) => writers.of(table));
  const known = node.uses.length;
  for (const { name, effect, place } of node.parsed!.queryUses) {
    if (effect !== 'read') continue;
    const use = plainUse(identify(name, 'table'), 'read', place);
    if (node.uses.some((one) => one.name === use.name)) continue;
    if (!writersOf(use.name).every((writer) => mayFollow(node, writer))) continue;
    node.uses.push(use);
    linkRead(node, use, true, writers, []);
  }
  if (node.uses.length === known) return;
  node.indirect = [];
  passOnViews(node, {
    get: (name) =>
      writersOf(name)
        .flatMap(({ definitions }) => definitions)
        .find((one) => one.name === name),
  });
  for (const use of node.indirect) if (!use.check) linkRead(node, use, false, writers, []);
}
