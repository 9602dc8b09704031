import { isWrite } from '../../sql/effects/effect.ts';
import type { RunSelector } from '../../time/calendar.ts';
import { marksRows } from '../added-columns.ts';
import type { IngestSpec } from '../ingest/spec.ts';
import { partitionOf } from '../jobs/target.ts';
import type { Use } from '../jobs/uses.ts';
import { onlyDefines } from '../linking/inheritance.ts';
import { allUses, type JobNode, mayReplace } from '../linking/node.ts';
import type { Writers } from '../linking/writers.ts';
import type { Action, Fill, Job } from '../manifest.ts';
import { Findings } from '../problems.ts';
import type { Header } from '../schemas.ts';

/** A job's read of a table, with one of that table's writers. */
export interface Input {
  use: Use;
  table: string;
  writer: JobNode;
}

function allInputsOf(node: JobNode, writers: Writers): Input[] {
  const inputs: Input[] = [];
  for (const use of onlyDefines(node) ? [] : allUses(node)) {
    for (const table of use.effect === 'read' && !use.isGuest ? writers.tablesFor(use.name) : []) {
      for (const writer of writers.seenBy(node, table)) inputs.push({ use, table, writer });
    }
  }
  return inputs;
}

/** The reads that its rows come from, which those of its checks are not. */
export const rowInputsOf = (node: JobNode, writers: Writers): Input[] =>
  allInputsOf(node, writers).filter(({ use }) => !use.check);

/** The writer's runs that a job waits for in any case. Undefined where its header has said which those are. */
export function runsOf(node: JobNode, writer: JobNode): RunSelector | undefined {
  const runs = node.waits.get(writer)?.runs ?? 'overlap';
  return node.detached.includes(writer) || typeof runs === 'object' ? undefined : runs;
}

/** The column that a SELECT or a step with `write: partition` keeps its period in, in lower case. */
export function partitionColumnOf({ parsed }: Pick<JobNode, 'parsed'>): string | undefined {
  const { write, partition_by: layout } = (parsed?.origin.settings ?? {}) as Header;
  if (write !== 'partition' || layout === undefined) return undefined;
  // A mistake in it has been reported already.
  return new Findings().attempt(() => partitionOf(layout, parsed!.origin.placeOf).column.toLowerCase());
}

export function ingestOf({ parsed }: JobNode): IngestSpec {
  return (parsed!.action((name) => name, '') as Extract<Action, { kind: 'ingest' }>).spec;
}

/** A master file replaces all that came before it, so the table holds no periods. */
function fillOfIngest({ write, key }: IngestSpec): Fill['by'] | undefined {
  return write === 'rows' ? 'load' : key === undefined ? undefined : 'period';
}

/** A revision of 0.1.0 does not say how it fills its tables, but its actions show enough. */
export function fillsOfDeployed({ fills, windows, action, writes, takesTurn }: Job): Fill[] {
  if (windows) return fills ?? [];
  const byRun = (column?: string): Fill[] =>
    writes.map((table) => ({ table, by: 'period', columns: column ? [{ name: column.toLowerCase() }] : [] }));
  if (action.kind === 'ingest') return fillOfIngest(action.spec) ? byRun() : [];
  if (action.kind !== 'select') return takesTurn ? [] : byRun();
  const { mode } = action.write;
  return mode === 'partition' ? byRun(action.target.partitionBy!.column) : mode === 'merge' ? byRun() : [];
}

const changesRows = (use: Use): boolean => isWrite(use) && use.effect !== 'ensure' && use.effect !== 'define';

/** What part each job plays in windows, as far as that can be told without analysing its SQL. */
export class Roles {
  private readonly writers: Writers;
  private readonly filled = new Map<JobNode, Map<string, Fill['by']>>();
  private hasFills = false;
  private readonly keepers = new Set<JobNode>();
  private readonly aboveKeepers = new Set<JobNode>();

  constructor(nodes: JobNode[], writers: Writers) {
    this.writers = writers;
    const ordered = nodes.toSorted((a, b) => a.position - b.position);
    for (const node of ordered) {
      const filled = this.classify(node);
      this.filled.set(node, filled);
      this.hasFills ||= filled.size > 0;
    }
    for (const node of ordered.toReversed()) {
      if (node.parsed && this.keepsOwnWork(node)) this.keepers.add(node);
      if (this.keepers.has(node)) for (const input of node.periodInputs) this.keepers.add(input);
      if (this.keepers.has(node) || this.aboveKeepers.has(node))
        for (const parent of node.upstream.keys()) this.aboveKeepers.add(parent);
    }
  }

  /**
   * The job's reads with their writers. Empty if none can have a window: no job fills a table by period, and the header
   * states none.
   */
  inputsOf(node: JobNode): Input[] {
    return this.hasFills || node.parsed?.origin.settings.windows ? allInputsOf(node, this.writers) : [];
  }

  /**
   * The tables whose rows a script may update or delete after another job has written them: earlier in the run, or
   * later in the runs before.
   */
  amendedBy(node: JobNode): Input[] {
    const changes = node.parsed!.kind === 'script' ? node.uses.filter(changesRows) : [];
    return changes.flatMap((use) =>
      this.writers
        .seenBy(node, use.name)
        .filter((writer) => writer.position < node.position || (writer !== node && use.change?.isRefilledLater))
        .filter((writer) => this.fillOf(writer, use.name) !== 'rebuild')
        .map((writer) => ({ use, table: use.name, writer })),
    );
  }

  /** How a job fills a table. Undefined if what a reader finds there does not depend on the job's other runs. */
  fillOf(writer: JobNode, table: string): Fill['by'] | undefined {
    return this.filled.get(writer)?.get(table);
  }

  fills(node: JobNode): ReadonlyMap<string, Fill['by']> {
    return this.filled.get(node)!;
  }

  /** Whether each run's output lasts, in the job's own tables or in those of a downstream job. */
  keepsRuns(node: JobNode): boolean {
    return this.keepers.has(node);
  }

  /** Whether some downstream job keeps each run's output. */
  feedsKeeper(node: JobNode): boolean {
    return this.aboveKeepers.has(node);
  }

  followsPeriod({ parsed, periodInputs }: JobNode): boolean {
    const { kind, usesTime, origin } = parsed!;
    const { write } = origin.settings as Header;
    const isByPeriod = write === 'partition' || marksRows(write);
    return usesTime || isByPeriod || kind === 'code' || kind === 'ingest' || periodInputs.length > 0;
  }

  private isWhole(node: JobNode, table: string): boolean {
    return this.writers.of(table).some((writer) => writer.pipeline === node.pipeline && mayReplace(writer, table));
  }

  private keepsOwnWork(node: JobNode): boolean {
    if (!this.followsPeriod(node)) return false;
    const changed = this.changedBy(node);
    return changed.length === 0 || node.hidden.length > 0 || changed.some((table) => !this.isWhole(node, table));
  }

  private changedBy({ uses }: JobNode): string[] {
    return [...new Set(uses.filter(changesRows).map(({ name }) => name))];
  }

  private classify(node: JobNode): Map<string, Fill['by']> {
    const { parsed, deployed } = node;
    if (!parsed) return new Map(fillsOfDeployed(deployed!).map(({ table, by }) => [table, by]));
    const filled = new Map<string, Fill['by']>();
    if (parsed.kind === 'ingest') {
      const by = fillOfIngest(ingestOf(node));
      return by ? filled.set([...node.writes.keys()][0]!, by) : filled;
    }
    const isFed = ({ writer, table }: Pick<Input, 'writer' | 'table'>): boolean =>
      this.fillOf(writer, table) !== undefined;
    for (const table of this.changedBy(node)) {
      if (node.periodTables.includes(table)) continue;
      if (this.followsPeriod(node) && !this.isWhole(node, table)) filled.set(table, 'period');
      else if (
        this.inputsOf(node).some(isFed) ||
        this.writers.of(table).some((writer) => this.fillOf(writer, table) === 'rebuild')
      )
        filled.set(table, 'rebuild');
    }
    return filled;
  }
}
