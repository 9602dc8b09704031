import { analyseOutput, analyseScript } from '../../sql/analysis/index.ts';
import type { Statement } from '../../sql/analysis/statement-tree.ts';
import type { TableScan } from '../../sql/analysis/tree.ts';
import { typeOfAnyParameter, typeOfParameter } from '../../sql/parameter-types.ts';
import { objectionTo } from '../../sql/ranges/index.ts';
import type * as ast from '../../sql/syntax/ast.ts';
import { parseScript } from '../../sql/syntax/parse.ts';
import { textOfTemplate } from '../../sql/template.ts';
import type { Exposure } from '../../sql/windows/exposure.ts';
import { type Facts, NO_FACTS } from '../../sql/windows/facts.ts';
import { ownDayQueryOf } from '../../sql/windows/own-day.ts';
import { parametersOf } from '../../sql/windows/parameters.ts';
import { isOpen, isTimes } from '../../sql/windows/ranges.ts';
import type { Read } from '../../sql/windows/reads.ts';
import { exposuresOf } from '../../sql/windows/script-exposure.ts';
import { type Change, type Circumstances, coverageOf } from '../../sql/windows/script.ts';
import type { Place } from '../../user-error.ts';
import { withAddedColumns } from '../added-columns.ts';
import { allUses, type JobNode, type PipelineNode } from '../linking/node.ts';
import type { Writers } from '../linking/writers.ts';
import type { Fill, Job, PeriodColumn } from '../manifest.ts';
import type { Header } from '../schemas.ts';
import type { PlacedScript } from '../sql-text.ts';
import { JobCatalog, type Made, viewOf } from './catalog.ts';
import { latestColumnsOf, periodColumnsOf } from './fills.ts';
import { inputsFirst } from './inputs-first.ts';
import { questionOf, rangeKeyOf } from './range-question.ts';
import { columnsOfRebuilt, isInStep, soleQueryOf } from './rebuilds.ts';
import { fillsOfDeployed, partitionColumnOf, type Roles } from './roles.ts';

/** How one pipeline's SQL is read. */
export interface Reading {
  identify: (name: string) => string;
  /** The parts of a job's SQL that are sent as the run's time. */
  pinsOf: (node: JobNode, script: PlacedScript) => ast.Span[];
}

export interface PlacedRead extends Read {
  place: (() => Place) | undefined;
  /** It is in a check, or in other SQL of the header. */
  isOfSetting?: boolean;
}

/** What is kept of a job's analysis. */
interface Analysed extends Made {
  /** Undefined if its SQL has a mistake, or is too involved to follow. */
  reads: PlacedRead[] | undefined;
  /** What holds of the rows of a SELECT. */
  result: Facts;
  /** For a job with `lookback`: the place where a period's rows may come to depend on the range that is written. */
  rangeDependence?: Place | undefined;
  /** The rows that its statements change. */
  changes: Change[];
}

/** A job that is being analysed. */
interface Work {
  node: JobNode;
  catalog: JobCatalog;
  found: Analysed;
  /** Of the scripts that have been followed. */
  trees: Map<PlacedScript, Statement[] | undefined>;
}

/** `batch` requires that rows do not depend on the range, so its test serves here too. */
function rangeDependenceOf({ parsed, pipeline }: JobNode, tree: Statement[] | undefined): Place | undefined {
  if (!tree?.length) return parsed!.origin.placeOf('lookback');
  const objection = objectionTo(tree, questionOf(parsed!, pipeline.calendar, 'batch'));
  return objection && parsed!.script!.placeOf(objection.span);
}

const writeOf = ({ parsed }: JobNode): Header['write'] => (parsed?.origin.settings as Header | undefined)?.write;

function fillWith(node: JobNode, table: string, by: Fill['by'], columns: PeriodColumn[]): Fill {
  const latest = columns.length === 0 ? latestColumnsOf(node) : [];
  return { table, by, columns, ...(latest.length > 0 && { latest }) };
}

/** Analyses the jobs that matter for windows. Each is analysed once, against the results of the jobs before it. */
export class Analyses {
  private readonly done = new Map<JobNode, Analysed>();
  /** Trees are large, so they are kept only for the jobs whose exposures are likely to be asked for, and until then. */
  private readonly kept = new Map<JobNode, Work>();
  private readonly roles: Roles;
  private readonly writers: Writers;
  private readonly readingOf: (pipeline: PipelineNode) => Reading;

  constructor(roles: Roles, writers: Writers, readingOf: Analyses['readingOf']) {
    this.roles = roles;
    this.writers = writers;
    this.readingOf = readingOf;
  }

  of(root: JobNode): Analysed {
    if (!this.done.has(root)) {
      inputsFirst(
        root,
        (node) => this.done.has(node),
        (node) => {
          this.takeAsOwnDay(node);
          return this.done.has(node) ? [] : this.sourcesOf(node);
        },
        (node) => this.done.set(node, this.analyse(node)),
      );
    }
    return this.done.get(root)!;
  }

  fillOf(writer: JobNode, table: string): Fill | undefined {
    return this.roles.fillOf(writer, table) && this.of(writer).fills.find((fill) => fill.table === table);
  }

  /**
   * What the rows that the job puts in each table are exposed to, given what each read finds. Empty if its SQL can't be
   * followed.
   */
  exposuresOf(node: JobNode, table: (scan: TableScan) => Exposure): Map<string, Exposure> {
    const { reads } = this.of(node);
    const { kind, script, allQueries = [] } = node.parsed!;
    if (!reads) return new Map();
    const work = this.kept.get(node) ?? this.workOn(node);
    this.kept.delete(node);
    const scripts = [...(script ? [script] : []), ...allQueries].map((one) => ({
      statements: work.trees.get(one) ?? this.resolve(work, one) ?? [],
      circumstances: this.circumstancesOf(node, one),
    }));
    const times = new Set<string>();
    for (const [name, value] of reads.flatMap(({ columns }) => [...columns]))
      if (isTimes(value) && !value.ranges.some(isOpen)) times.add(name);
    const { tables = new Map<string, Exposure>(), result } = exposuresOf(scripts, { table, times }) ?? {};
    // A step's code may go on to filter what a query gives it.
    return kind === 'select' && result ? tables.set([...node.writes.keys()][0]!, result) : tables;
  }

  /**
   * A shortcut for a simple SELECT that reads and writes only its own day. It records the result without a full
   * analysis.
   */
  private takeAsOwnDay(node: JobNode): void {
    const { parsed, uses, indirect, writes } = node;
    if (parsed?.kind !== 'select' || parsed.settingScripts.length + indirect.length > 0) return;
    // To a shorter period, the run's day holds later periods too.
    if (!['day', 'week', 'month'].includes(node.pipeline.calendar.period.unit)) return;
    const query = ownDayQueryOf(parsed.script!);
    const stated = partitionColumnOf(node);
    if (!query || query.result.size === 0 || (stated !== undefined && !query.result.has(stated))) return;
    const { wanted, result, columns } = query;
    const [name] = writes.keys();
    const fills = Array.from(this.roles.fills(node), ([table, by]) =>
      fillWith(node, table, by, periodColumnsOf(node, table, { columns, result, changes: [] })),
    );
    const reads = uses
      .filter(({ effect }) => effect === 'read')
      .map(({ name: table, place }) => ({ table, span: undefined, place, columns: wanted }));
    const tables = new Map([[name!, { name: name!, columns: withAddedColumns(writeOf(node), columns) }]]);
    this.done.set(node, { reads, fills, tables, routines: new Map(), result, changes: [] });
  }

  /** The earlier writers of a table or routine, if their analysis says something of use about it. */
  private makersOf(node: JobNode, name: string): JobNode[] {
    const all = this.writers.seenBy(node, name);
    const isFilled = all.some((writer) => this.roles.fillOf(writer, name));
    return all.filter(
      (writer) =>
        writer.position < node.position &&
        (isFilled || writer.definitions.length + writer.periodTables.length > 0) &&
        !node.detached.includes(writer),
    );
  }

  private sourcesOf(node: JobNode): JobNode[] {
    const uses = node.parsed ? allUses(node) : node.definitions.flatMap((one) => one.uses);
    return uses.flatMap(({ name }) => this.writers.tablesFor(name).flatMap((table) => this.makersOf(node, table)));
  }

  private circumstancesOf(node: JobNode, script: PlacedScript, lookback = 0): Circumstances {
    let pins: ast.Span[] | undefined;
    return {
      parameters: parametersOf(node.pipeline.calendar, lookback),
      isPinned: ({ start }) => {
        pins ??= this.readingOf(node.pipeline).pinsOf(node, script);
        return pins.some((pin) => pin.start <= start && start < pin.end);
      },
      // An input that holds one period has this run's rows, so what is known of its writer's result applies.
      contentsOf: (table) => {
        const [writer, other] = this.writers.of(table);
        return writer && !other && node.periodInputs.includes(writer) ? this.done.get(writer)?.result : undefined;
      },
    };
  }

  /**
   * Resolves the statements, and records what they define. Undefined if they have a mistake, or use a view or routine
   * that has one.
   */
  private resolve({ node, catalog, found }: Work, script: ast.Script): Statement[] | undefined {
    // A step's code passes parameters of its own.
    const parameter = node.parsed?.kind === 'code' ? typeOfAnyParameter : typeOfParameter;
    const analysis = analyseScript(script.statements, { catalog, parameter });
    const isDefined = (name: string): boolean =>
      this.writers.of(name).some(({ definitions }) => definitions.some((one) => one.name === name));
    if (script.errors.length + analysis.problems.length > 0 || analysis.unknown.some(isDefined)) return undefined;
    for (const [name, table] of analysis.tables) found.tables.set(name, table);
    for (const [name, routine] of analysis.routines) found.routines.set(name, routine);
    return analysis.tree;
  }

  /** Records the columns of the table that a SELECT writes. */
  private keepOutput({ node, catalog, found }: Work, tree: Statement[] | undefined): void {
    const last = tree?.at(-1);
    if (last?.kind !== 'query') return;
    const [name] = node.writes.keys();
    const { tree: table, problems } = analyseOutput(name!, last.query, { catalog });
    if (problems.length > 0) return;
    const columns = withAddedColumns(writeOf(node), table.columns);
    found.tables.set(name!, node.definitions.length > 0 ? viewOf(table, last.query) : { ...table, columns });
  }

  private follow(work: Work, script: PlacedScript): { tree: Statement[] | undefined; result: Facts } {
    const { node, found } = work;
    const tree = this.resolve(work, script);
    work.trees.set(script, tree);
    const isOfSetting = node.parsed!.settingScripts.includes(script);
    const coverage = tree && coverageOf(tree, this.circumstancesOf(node, script));
    const placed = (read: Read): PlacedRead => ({
      ...read,
      isOfSetting,
      place: read.span && (() => script.placeOf(read.span!)),
    });
    // `lookback` widens only the reads. The engine treats each period that it rewrites as a correction of that period.
    const { lookback } = node.parsed!.origin.settings;
    const { reads } =
      (tree && lookback ? coverageOf(tree, this.circumstancesOf(node, script, lookback)) : coverage) ?? {};
    found.reads = reads && found.reads?.concat(reads.map(placed));
    for (const change of coverage?.changes ?? []) found.changes.push(change);
    return { tree, result: coverage?.result ?? NO_FACTS };
  }

  private analyseDeployed(work: Work, job: Job): void {
    const { action } = job;
    work.found.fills = fillsOfDeployed(job);
    const template = action.kind === 'select' ? action.query : action.kind === 'script' ? action.sql : undefined;
    if (!template || work.node.definitions.length === 0) return;
    const tree = this.resolve(work, parseScript(textOfTemplate(template)));
    if (action.kind === 'select') this.keepOutput(work, tree);
  }

  private analyseParsed(work: Work): void {
    const { node, catalog, found } = work;
    const { table: written, columns: loaded, script, settingScripts, allQueries = [] } = node.parsed!;
    const { tree, result = NO_FACTS } = script ? this.follow(work, script) : {};
    if (script && rangeKeyOf(node.parsed!) === 'lookback') found.rangeDependence = rangeDependenceOf(node, tree);
    if (written !== undefined) {
      const name = catalog.nameOf([written]);
      if (loaded) found.tables.set(name, { name, columns: loaded });
      else this.keepOutput(work, tree);
      found.result = result;
      catalog.newRows = { columns: [], isOpen: !found.tables.has(name), ...found.tables.get(name), name: 'this' };
    }
    if (node.parsed!.checks.length > 0) catalog.newRows ??= { name: 'this', columns: [], isOpen: true };
    for (const other of [...allQueries, ...settingScripts]) this.follow(work, other);
    for (const [table, by] of this.roles.fills(node)) {
      const { columns = [] } = found.tables.get(table) ?? catalog.named(table) ?? {};
      const ofTable = found.reads ? found.changes.filter((change) => change.table === table) : [];
      const timed =
        by === 'rebuild'
          ? this.tracedColumns(node, table, tree)
          : periodColumnsOf(node, table, { columns, result, changes: ofTable });
      found.fills.push(fillWith(node, table, by, timed));
    }
  }

  private workOn(node: JobNode): Work {
    const found: Analysed = {
      reads: [],
      fills: [],
      tables: new Map(),
      routines: new Map(),
      result: NO_FACTS,
      changes: [],
    };
    const catalog = new JobCatalog(node, this.readingOf(node.pipeline).identify, (name) =>
      this.makersOf(node, name).map((maker) => [maker, this.of(maker)]),
    );
    return { node, catalog, found, trees: new Map() };
  }

  private analyse(node: JobNode): Analysed {
    const work = this.workOn(node);
    if (node.deployed) this.analyseDeployed(work, node.deployed);
    else this.analyseParsed(work);
    const hasNoTime = ({ table, columns }: Read): boolean => columns.size === 0 && this.writers.of(table).length > 0;
    if (this.roles.keepsRuns(node) && work.found.reads?.some(hasNoTime)) this.kept.set(node, work);
    return work.found;
  }

  private tracedColumns(node: JobNode, table: string, tree: Statement[] | undefined): PeriodColumn[] {
    const query = this.writers.of(table).length === 1 ? soleQueryOf(node, table, tree) : undefined;
    const inputs = this.roles.inputsOf(node).filter((input) => this.roles.fillOf(input.writer, input.table));
    if (!query || !inputs.every(({ writer }) => isInStep(node, writer))) return [];
    const fills = inputs.map((input) => this.fillOf(input.writer, input.table)!);
    return columnsOfRebuilt(query, fills, node.pipeline.calendar, this.circumstancesOf(node, node.parsed!.script!));
  }
}
