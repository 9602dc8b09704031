import { isWrite } from '../../sql/effects/effect.ts';
import { isNameOfLogger } from '../../sql/effects/logging.ts';
import { hidesTables, type Use } from '../jobs/uses.ts';
import { onlyDefines } from './inheritance.ts';
import { fullId, type JobNode, mayReplace } from './node.ts';
import type { Writers } from './writers.ts';

/** Visits each use through which a job sees another job's rows. Writing a table counts, unless the job replaces it. */
function forEachInput(
  node: JobNode,
  writers: Writers,
  visit: (writer: JobNode, table: string, use: Use) => void,
): void {
  if (onlyDefines(node)) return;
  for (const uses of [node.uses, node.indirect]) {
    for (const use of uses) {
      for (const table of isWrite(use) ? [use.name] : writers.tablesFor(use.name)) {
        if (isWrite(use) && (use.effect === 'ensure' || node.writes.get(table) === 'replaces')) continue;
        for (const writer of writers.seenBy(node, table)) {
          if (writer !== node && !node.detached.includes(writer)) visit(writer, table, use);
        }
      }
    }
  }
}

const callsUnseen = ({ hidden, uses, parsed }: JobNode): boolean =>
  uses.some(({ effect, name }) => effect === 'call' && !isNameOfLogger(name)) &&
  hidden.some((one) => hidesTables(one) && !parsed!.hidden.includes(one));

/**
 * Marks the readers of a table that is rebuilt in several steps. Between a TRUNCATE and its INSERT, or two writers, no
 * other run may read it.
 */
function markRebuilding(own: JobNode[], writers: Writers): void {
  const inSteps = new Set<string>();
  for (const node of own) {
    // A procedure that can't be seen may delete and insert the rows of other runs.
    const isUnseen = node.writes.size > 0 && node.parsed!.usesTime && callsUnseen(node);
    node.seesRebuilding = isUnseen || node.uses.some(({ change }) => change?.needsTurn);
    for (const table of node.writes.keys())
      if ((!node.parsed!.atomic || writers.of(table).length > 1) && mayReplace(node, table)) inSteps.add(table);
  }
  if (inSteps.size === 0) return;
  for (const node of own)
    forEachInput(
      node,
      writers,
      (writer, table) => (node.seesRebuilding ||= writer.pipeline === node.pipeline && inSteps.has(table)),
    );
}

/** Finds the tables that are replaced whole and hold one period's rows, and who depends on them. */
export function markPeriodTables(ordered: JobNode[], writers: Writers): void {
  const held = new Set(ordered.flatMap(({ periodTables }) => periodTables));
  const own = ordered.filter(({ parsed }) => parsed);
  markRebuilding(own, writers);
  for (const node of own) {
    let dependent = node.parsed!.usesTime;
    if (!dependent && held.size > 0) forEachInput(node, writers, (_, table) => (dependent ||= held.has(table)));
    if (!dependent) continue;
    for (const table of node.writes.keys()) {
      const isReplaced = (writer: JobNode): boolean =>
        writer.pipeline === node.pipeline && writer.position <= node.position && mayReplace(writer, table);
      if (writers.of(table).some(isReplaced)) held.add(table);
    }
  }
  if (held.size === 0) return;
  for (const node of own) node.periodTables = [...node.writes.keys()].filter((table) => held.has(table));
  for (const node of own) noteEmptying(node);
  for (const node of own) {
    const inputs = new Set<JobNode>();
    forEachInput(node, writers, (writer, table, use) => {
      if (!held.has(table)) return;
      if (writer.pipeline !== node.pipeline) refuseSiblingPeriod(node, writer, table, use);
      else if (writer.position < node.position) {
        inputs.add(writer);
        if (!node.upstream.has(writer)) node.upstream.set(writer, use.place);
      }
    });
    node.periodInputs = [...inputs];
  }
}

function noteEmptying({ uses, periodTables, pipeline, parsed }: JobNode): void {
  const use = uses.find(
    ({ name, effect, change }) => effect === 'replace' && change?.mayEmpty && periodTables.includes(name),
  );
  if (!use || parsed!.kind !== 'script' || parsed!.repeatable) return;
  const message = `This may delete every period's rows, so ${use.name} is taken to hold one period's, and runs take turns at it.`;
  const advice = "Write `idempotent: true` if it does, or `write: partition` if it keeps other periods' rows.";
  pipeline.findings.note('assumed', `${message} ${advice}`, use.place());
}

function refuseSiblingPeriod(node: JobNode, writer: JobNode, table: string, use: Use): void {
  const problem = `${table} holds one period's rows, and each run of ${fullId(writer)} replaces it whole, so this job could read another period's.`;
  node.pipeline.findings.refuse(
    `${problem} Give that job \`write: partition\`, or move this one into its pipeline.`,
    use.place(),
  );
}
