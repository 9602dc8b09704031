import { isWrite } from '../../sql/effects/effect.ts';
import type { Place } from '../../user-error.ts';
import { type Context, isPinned } from '../jobs/parsed-job.ts';
import type { Use } from '../jobs/uses.ts';
import { isCheckRead, placeChecks } from './checks.ts';
import type { JobNode, PipelineNode } from './node.ts';
import { applyAfter, applyWait, type StatedWait, statedWaits } from './stated-waits.ts';
import type { Writers } from './writers.ts';

/** An edge that is added only if it makes no cycle. */
interface Preference {
  node: JobNode;
  writer: JobNode;
  place: () => Place;
}

function reads(node: JobNode, table: string): boolean {
  return node.uses.some((use) => use.name === table && !isWrite(use));
}

export function linkRead(node: JobNode, use: Use, direct: boolean, writers: Writers, preferences: Preference[]): void {
  for (const table of writers.tablesFor(use.name)) {
    for (const writer of writers.seenBy(node, table)) {
      if (writer === node || node.detached.includes(writer)) continue;
      if (writer.pipeline !== node.pipeline) {
        if (!node.waits.has(writer)) node.waits.set(writer, { runs: 'overlap', place: use.place });
      } else if (node.writes.has(table)) {
        // Of two jobs that both read and write a table, only `after:` can say which is first.
        if (!reads(writer, table)) preferences.push({ node, writer, place: use.place });
      } else if (!node.upstream.has(writer)) {
        // A read through a view needs no edge, because the view's job already follows the writer. That may not hold if
        // the job has waits.
        if (direct || node.waits.size > 0 || node.detached.length > 0) node.upstream.set(writer, use.place);
      }
    }
  }
}

function dependsOn(node: JobNode, ancestor: JobNode): boolean {
  const seen = new Set([node]);
  for (const next of seen) {
    if (next.upstream.has(ancestor)) return true;
    for (const parent of next.upstream.keys()) seen.add(parent);
  }
  return false;
}

/**
 * A wait in pipeline.yaml applies to the jobs that read the awaited job's tables or, if there are none, to the root
 * jobs.
 */
function applyPipelineWait(
  nodes: JobNode[],
  wait: StatedWait,
  isStated: (node: JobNode, job: JobNode) => boolean,
): void {
  if (!('job' in wait)) {
    for (const node of nodes) if (node.upstream.size === 0) applyWait(node, wait);
    return;
  }
  if (wait.job.pipeline === nodes[0]?.pipeline) {
    wait.job.pipeline.findings.refuse(
      "In pipeline.yaml a wait names another pipeline's job. Move this one to the header of the job that waits.",
      wait.place(),
    );
    return;
  }
  const readers = nodes.filter(({ waits }) => waits.has(wait.job));
  const waiting = readers.length > 0 ? readers : nodes.filter(({ upstream }) => upstream.size === 0);
  for (const node of waiting) if (!isStated(node, wait.job)) applyWait(node, wait);
}

/** Gives a pipeline's jobs their edges and waits. */
export function linkPipeline(
  pipeline: PipelineNode,
  context: Context,
  pipelines: Map<string, PipelineNode>,
  writers: Writers,
): void {
  const nodes = [...pipeline.nodes.values()];
  const preferences: Preference[] = [];
  const stated = new Map<JobNode, StatedWait[]>();
  for (const node of nodes) {
    const { origin } = node.parsed!;
    const { settings, placeOf, file } = origin;
    if (settings.after !== undefined) applyAfter(node, pipelines);
    if (settings.wait) {
      const where = { placeOf, file, pinned: isPinned(origin, context), context };
      stated.set(node, statedWaits(settings.wait, where, pipeline, pipelines));
    }
    for (const wait of stated.get(node) ?? []) applyWait(node, wait);
    for (const use of node.uses)
      if (!isWrite(use) && !isCheckRead(use, node)) linkRead(node, use, true, writers, preferences);
    for (const use of node.indirect) if (!isCheckRead(use, node)) linkRead(node, use, false, writers, preferences);
    for (const { name, place } of node.mentions) {
      for (const writer of writers.of(name))
        if (writer.pipeline === pipeline && writer !== node) preferences.push({ node, writer, place });
    }
  }
  for (const { node, writer, place } of preferences) {
    if (!node.upstream.has(writer) && !dependsOn(writer, node)) node.upstream.set(writer, place);
  }
  placeChecks(nodes, writers, (node, use) => {
    const known = new Set(node.waits.keys());
    linkRead(node, use, node.uses.includes(use), writers, []);
    for (const job of node.waits.keys()) if (!known.has(job)) node.checkWaits.add(job);
  });
  const isStated = (node: JobNode, job: JobNode): boolean =>
    stated.get(node)?.some((wait) => 'job' in wait && wait.job === job) ?? false;
  for (const { settings, placeOf, path } of context.config.layers) {
    const where = { placeOf, file: path, pinned: context.config.settings.clock !== 'wall', context };
    for (const wait of statedWaits(settings.wait, where, pipeline, pipelines)) applyPipelineWait(nodes, wait, isStated);
  }
}
