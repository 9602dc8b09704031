// Judges each read that lets later periods through and has no cutoff: do their rows show in what a job keeps?
import type { TableScan } from '../../sql/analysis/tree.ts';
import {
  BOUND_TABLE,
  exposedReads,
  exposedTable,
  type Exposure,
  listsIn,
  openTable,
  overrun,
  OUTSIDE_TABLE,
  readsLeftIn,
  withTotalsOf,
} from '../../sql/windows/exposure.ts';
import type { JobNode } from '../linking/node.ts';
import type { Writers } from '../linking/writers.ts';
import type { Overtaker } from '../manifest.ts';
import type { Analyses, PlacedRead } from './analyses.ts';
import { inputsFirst } from './inputs-first.ts';
import { Overtakers } from './overtakers.ts';
import { type Input, type Roles, rowInputsOf } from './roles.ts';
import type { End } from './upper-bounds.ts';

/** The reads at one place of the job's text or of a view's, which let later periods through. */
export interface OpenPlace {
  input: Input;
  reads: PlacedRead[];
  end: End;
}

/** A read through which the later runs of `overtakers` would show. */
export interface Risk {
  input: Input;
  read: PlacedRead | undefined;
  /** The table that has the later rows. It is not the input's if that only passes them on. */
  source: string;
  /** Where the filters of the read end, if they have been looked at. */
  end: End | undefined;
  overtakers: Map<JobNode, Overtaker>;
}

/** Whether it is the read that `scan` makes. One in a routine has no place of its own, and stands for all those. */
const isAt = ({ span, inView }: PlacedRead, scan: TableScan | undefined): boolean =>
  (span ?? inView?.span) === scan?.span;

/** A master file's list is meant as it stands now, as an outside table's is. */
const growsByPeriod = (read: object): boolean =>
  (read as Risk[]).some(({ overtakers }) => [...overtakers.values()].some(({ isMaster }) => !isMaster));

export class OpenReads {
  private readonly writers: Writers;
  private readonly roles: Roles;
  private readonly analyses: Analyses;
  private readonly overtakers: Overtakers;
  /** The tables that hold one period and have rows from an open read. Their readers decide what comes of those. */
  private readonly held = new Map<string, Exposure>();
  /** The whole tables that are made from tables filled by period, as far as they have been read. */
  private readonly rebuilt = new Map<string, Exposure>();
  /** What `labelsIn` has worked out. */
  private readonly labels = new Map<string, Exposure>();

  constructor(nodes: JobNode[], writers: Writers, roles: Roles, analyses: Analyses) {
    this.writers = writers;
    this.roles = roles;
    this.analyses = analyses;
    this.overtakers = new Overtakers(nodes, writers, roles);
  }

  /** Whether later periods may reach the job other than through a table that is filled by period. */
  mayReach(node: JobNode, inputs: Input[]): boolean {
    return inputs.some((input) => this.heldIn(node, input) || this.mastersBehind(node, input).size > 0);
  }

  /** The places among `open` whose later rows would show in the job's tables, if it were sent as it is written. */
  exposedAsWritten(node: JobNode, inputs: Input[], open: OpenPlace[]): Set<OpenPlace> {
    const tables = this.analyses.exposuresOf(node, (scan) => {
      const place = this.placeAt(node, scan, open);
      return place ? openTable(place) : this.closedTable(inputs, scan.table.name);
    });
    const exposed = new Set([...tables.values()].flatMap((rows) => [...exposedReads(rows)]));
    return new Set(open.filter((place) => exposed.has(place)));
  }

  /**
   * The risks to the rows that the job keeps from each run. `open` are its places with no cutoff. The writers of its
   * inputs that hold one period must have been followed first.
   */
  follow(node: JobNode, inputs: Input[], open: OpenPlace[], isKeptByKey: (table: string) => boolean): Risk[] {
    if (!this.roles.keepsRuns(node) || (open.length === 0 && !this.mayReach(node, inputs))) return [];
    // Each open read is known by its risks, of which there is one for each of the table's writers.
    const own = new Set<Risk[]>();
    const tables = this.analyses.exposuresOf(node, (scan) => {
      const { name } = scan.table;
      const input = inputs.find(({ use }) => use.name === name);
      const held = input && this.heldIn(node, input);
      if (held) return held;
      const place = this.placeAt(node, scan, open);
      const risks = this.risksAt(node, scan, inputs, place);
      if (risks.length === 0) return place ? OUTSIDE_TABLE : this.closedTable(inputs, name);
      own.add(risks);
      // Such a bound asks for the table as of some time, as a join to a history does. A lookup has to get that too.
      const isAsOf = place?.end === 'over' && this.analyses.fillOf(input!.writer, input!.table)?.columns.length;
      const rows = isAsOf ? exposedTable(risks) : this.wholeTable(node, input!, risks);
      return place && place.end !== 'open' ? overrun(rows) : rows;
    });
    const found = new Set<object>();
    for (const [table, rows] of tables) {
      const isKept = this.roles.fillOf(node, table) === 'period' && !isKeptByKey(table);
      if (isKept)
        for (const read of [...exposedReads(rows), ...[...listsIn(rows)].filter(growsByPeriod)]) found.add(read);
      else if (this.isSoleHolder(node, table) && readsLeftIn(rows).size > 0) this.held.set(table, rows);
    }
    return ([...found] as Risk[][]).flatMap((risks) => (own.has(risks) ? risks : this.passedOn(node, risks, inputs)));
  }

  private heldIn(node: JobNode, { table, writer }: Input): Exposure | undefined {
    return node.periodInputs.includes(writer) ? this.held.get(table) : undefined;
  }

  private isSoleHolder(node: JobNode, table: string): boolean {
    return node.periodTables.includes(table) && this.writers.of(table).length === 1;
  }

  /** The risks of an earlier job's read, as those of the input that brings its rows. */
  private passedOn(node: JobNode, risks: Risk[], inputs: Input[]): Risk[] {
    const input = inputs.find((one) => readsLeftIn(this.heldIn(node, one) ?? BOUND_TABLE).has(risks));
    return input ? risks.map((risk) => ({ ...risk, input, read: undefined })) : [];
  }

  /** What `read` finds in a table, with the totals that the table's job has stored if it builds that whole. */
  private wholeTable(node: JobNode, input: Input, read: object): Exposure {
    if (!this.isRebuiltBeside(node, input)) return openTable(read);
    inputsFirst(
      input,
      ({ table }) => this.rebuilt.has(table),
      ({ writer }) => rowInputsOf(writer, this.writers).filter((one) => this.isRebuiltBeside(writer, one)),
      ({ writer, table }) => this.rebuilt.set(table, this.rowsOfRebuilt(writer, table)),
    );
    return withTotalsOf(this.rebuilt.get(input.table)!, read);
  }

  /** Another pipeline's SQL is not looked into, since it may be known only by its manifest. */
  private isRebuiltBeside(node: JobNode, { writer, table }: Input): boolean {
    const isBefore = writer.pipeline === node.pipeline && writer.position < node.position;
    return isBefore && this.roles.fillOf(writer, table) === 'rebuild' && this.writers.of(table).length === 1;
  }

  private rowsOfRebuilt(writer: JobNode, table: string): Exposure {
    const inputs = rowInputsOf(writer, this.writers);
    const tables = this.analyses.exposuresOf(writer, (scan) => {
      const input = inputs.find(({ use }) => use.name === scan.table.name);
      if (!input || !this.roles.fillOf(input.writer, input.table)) return OUTSIDE_TABLE;
      const rows = this.rebuilt.get(input.table);
      return rows ? withTotalsOf(rows, input) : openTable(input);
    });
    return tables.get(table) ?? OUTSIDE_TABLE;
  }

  private placeAt(node: JobNode, scan: TableScan, open: OpenPlace[]): OpenPlace | undefined {
    const ofTable = open.filter(({ input }) => input.use.name === scan.table.name);
    const isPlaced = ofTable.length > 0 && this.analyses.of(node).reads!.some((read) => isAt(read, scan));
    return ofTable.find(({ reads }) => isAt(reads[0]!, isPlaced ? scan : undefined));
  }

  private risksAt(node: JobNode, scan: TableScan, inputs: Input[], place: OpenPlace | undefined): Risk[] {
    return inputs
      .filter(({ use }) => use.name === scan.table.name)
      .map((input) => ({
        input,
        read: place?.reads[0] ?? this.analyses.of(node).reads!.find((read) => isAt(read, scan)),
        source: input.use.name,
        end: place?.end,
        overtakers: place ? this.overtakers.behind(node, input) : this.mastersBehind(node, input),
      }))
      .filter(({ overtakers }) => overtakers.size > 0);
  }

  /** A master file is not filled by period, so no read of it has been looked at for a cutoff. */
  private mastersBehind(node: JobNode, input: Input): Map<JobNode, Overtaker> {
    if (!this.overtakers.hasDatedMasters || this.roles.fillOf(input.writer, input.table)) return new Map();
    return new Map([...this.overtakers.behind(node, input)].filter(([, { isMaster }]) => isMaster));
  }

  /** What a read finds that lets no later period through. */
  private closedTable(inputs: Input[], name: string): Exposure {
    const writers = this.writers.of(name);
    const holder = writers.find(({ periodTables }) => periodTables.includes(name));
    if (holder) return this.labelsIn(holder, name) ?? BOUND_TABLE;
    const isFilled = inputs.some(({ use, table, writer }) => use.name === name && this.roles.fillOf(writer, table));
    return isFilled ? BOUND_TABLE : OUTSIDE_TABLE;
  }

  /** A table of parameters, which is made from the run's time alone, picks no rows until it is compared with some. */
  private labelsIn(writer: JobNode, table: string): Exposure | undefined {
    const isAlone = writer.parsed?.kind === 'select' && !writer.uses.some(({ effect }) => effect === 'read');
    if (!isAlone || !this.isSoleHolder(writer, table)) return undefined;
    if (!this.labels.has(table))
      this.labels.set(table, this.analyses.exposuresOf(writer, () => BOUND_TABLE).get(table) ?? BOUND_TABLE);
    return this.labels.get(table);
  }
}
