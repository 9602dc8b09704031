// A rerun or a parallel backfill finds later periods in its inputs, which a run in order never does. A read that would
// let them through gets a cutoff. Where it can have none, and their rows would be added up or written out, the job
// refuses such a period.
import { enclosing } from '../../sql/effects/scopes.ts';
import { isTimes } from '../../sql/windows/ranges.ts';
import type { RunSelector } from '../../time/calendar.ts';
import type { Names } from '../jobs/home-projects.ts';
import { type Context, isPinned } from '../jobs/parsed-job.ts';
import type { JobNode, PipelineNode } from '../linking/node.ts';
import type { Writers } from '../linking/writers.ts';
import type { Overtaker, PeriodColumn } from '../manifest.ts';
import type { Note } from '../problems.ts';
import type { Header } from '../schemas.ts';
import type { Edit, PlacedScript, Renamer } from '../sql-text.ts';
import type { Analyses, PlacedRead, Reading } from './analyses.ts';
import { type Cutoff, editsOf, type Rewrite, tablesInFrom } from './cutoffs.ts';
import { inputsFirst } from './inputs-first.ts';
import { noteOnCutoff, noteOnLookAhead, noteOnRisk } from './later-notes.ts';
import { lookbackOf } from './lookback.ts';
import { type OpenPlace as ReadsAtPlace, OpenReads } from './open-reads.ts';
import { isInStep } from './rebuilds.ts';
import { type Input, type Roles, rowInputsOf, runsOf } from './roles.ts';
import { endOf, endOfAll, runsOnwards } from './upper-bounds.ts';

/** How one job is kept from later periods. */
export interface LaterPeriods {
  /** They put its cutoffs into its SQL. */
  edits: (rename: Renamer) => Edit[];
  overtakers: Overtaker[];
  /** It shares the turn with an overtaker, so that a backfill runs it before that job's next period. */
  takesTurn: boolean;
  /** What it sees of its inputs depends on the run, so no run may write another's period for it. */
  isByRun: boolean;
  notes: Note[];
}

const NOT_AT_RISK: LaterPeriods = { edits: () => [], overtakers: [], takesTurn: false, isByRun: false, notes: [] };

export interface Linked {
  pipelines: { pipeline: PipelineNode; context: Context; names: Names }[];
  nodes: JobNode[];
  writers: Writers;
  noCutoffs?: boolean | undefined;
}

/** What is known of a job before its windows are. */
interface Settled {
  /** By the tables under its `windows:`. */
  stated: ReadonlyMap<string, unknown> | undefined;
  /** The tables for whose sake its periods must come in order. */
  orderedTables: () => string[];
}

interface OpenPlace extends ReadsAtPlace {
  cutoff?: Cutoff | undefined;
  isCut?: true;
}

const startOf = ({ span, inView }: PlacedRead): number | undefined => (span ?? inView?.span)?.start;

/** The last runs of the writer that the job is to see. A `wait` for earlier runs does not ask for later ones. */
function runsSeen(node: JobNode, writer: JobNode): RunSelector | undefined {
  const stated = node.waits.get(writer)?.runs;
  return typeof stated === 'object' && stated.to <= 0 ? 'overlap' : runsOf(node, writer);
}

/**
 * A later file may bring rows of the run's period, and a job that goes by their time is to see them. Where no filter
 * reaches the table and the read is not exposed, one may be out of sight, on any column that the SQL names.
 */
function columnsOfLateRows(
  timed: PeriodColumn[],
  reads: PlacedRead[],
  sql: string,
  isExposed: () => boolean,
): PeriodColumn[] {
  const filtered = timed.filter(({ name }) => reads.some(({ columns }) => isTimes(columns.get(name))));
  if (filtered.length > 0) return filtered;
  const words = new Set(sql.toLowerCase().match(/[\p{L}\p{N}_]+/gu));
  const named = timed.filter(({ name }) => words.has(name));
  return named.length === 0 || isExposed() ? [] : named;
}

export class LaterPeriodFinder {
  private readonly project: Linked;
  private readonly roles: Roles;
  private readonly analyses: Analyses;
  private readonly openReads: OpenReads;
  private readonly readingOf: (pipeline: PipelineNode) => Reading;
  private readonly settledOf: (node: JobNode) => Settled;
  private readonly found = new Map<JobNode, LaterPeriods>();

  constructor(
    project: Linked,
    roles: Roles,
    analyses: Analyses,
    readingOf: LaterPeriodFinder['readingOf'],
    settledOf: LaterPeriodFinder['settledOf'],
  ) {
    this.project = project;
    this.roles = roles;
    this.analyses = analyses;
    this.readingOf = readingOf;
    this.settledOf = settledOf;
    this.openReads = new OpenReads(project.nodes, project.writers, roles, analyses);
  }

  of(root: JobNode): LaterPeriods {
    // An input that holds one period passes on what it has read, so it comes first.
    inputsFirst(
      root,
      (node) => this.found.has(node),
      (node) => node.periodInputs.filter(({ parsed }) => parsed),
      (node) => this.found.set(node, this.workOut(node)),
    );
    return this.found.get(root)!;
  }

  private workOut(node: JobNode): LaterPeriods {
    if (this.project.noCutoffs || !this.hasPeriodRows(node)) return NOT_AT_RISK;
    const { stated, orderedTables } = this.settledOf(node);
    const inputs = rowInputsOf(node, this.project.writers).filter(
      ({ use, table, writer }) => !stated?.has(use.name) && !node.writes.has(table) && runsSeen(node, writer),
    );
    const places = this.placesPastPeriod(node, inputs);
    if (places.length === 0 && !this.openReads.mayReach(node, inputs)) return NOT_AT_RISK;
    const ordered = orderedTables();
    if (this.replacesLaterRows(node, ordered.length > 0)) return NOT_AT_RISK;

    const { script } = node.parsed!;
    const open = places.filter(({ end }) => end !== 'ahead');
    let exposed: Set<ReadsAtPlace> | undefined;
    for (const place of open.filter(({ end }) => end !== 'unclear'))
      place.cutoff = this.cutoffOf(node, place, () =>
        (exposed ??= this.openReads.exposedAsWritten(node, inputs, open)).has(place),
      );
    const rewrite = script && open.length > 0 ? this.rewriteOf(node, script, undefined, open) : undefined;
    const notes = new Map<string, Note>();
    for (const place of open.filter(({ isCut }) => isCut)) {
      const { name } = place.input.use;
      if (!notes.has(name) || place.end === 'over') notes.set(name, noteOnCutoff(node, place));
    }

    const uncut = open.filter(({ isCut }) => !isCut);
    const risks = this.openReads
      .follow(node, inputs, uncut, (table) => this.isKeptByKey(node, table, ordered))
      .filter(({ source }) => !stated?.has(source));
    const found = new Map(risks.flatMap(({ overtakers }) => [...overtakers]));
    for (const risk of risks) notes.set(risk.source, noteOnRisk(risk));
    const isByRun = notes.size > 0;
    for (const place of places.filter(({ end }) => end === 'ahead'))
      if (!notes.has(place.input.use.name)) notes.set(place.input.use.name, noteOnLookAhead(node, place));
    return {
      edits: (rename) => (rewrite ? editsOf(rewrite, rename) : []),
      overtakers: [...found.values()],
      takesTurn: [...found.keys()].some(({ pipeline, parsed }) => pipeline === node.pipeline && parsed!.serial),
      isByRun,
      notes: [...notes.values()],
    };
  }

  /** A job that goes by the live clock means the present. */
  private hasPeriodRows(node: JobNode): boolean {
    const { kind, origin } = node.parsed!;
    if (!this.roles.keepsRuns(node) && node.periodTables.length === 0) return false;
    const { context } = this.project.pipelines.find(({ pipeline }) => pipeline === node.pipeline)!;
    return kind !== 'ingest' && !node.picksByClock && isPinned(origin, context);
  }

  /** A job that takes away later periods' rows has to see those periods, or it could not put them back. */
  private replacesLaterRows(node: JobNode, isOrdered: boolean): boolean {
    const { changes, fills, reads = [] } = this.analyses.of(node);
    const isWriting = (node.parsed!.origin.settings as Header).write === 'overwrite';
    if (isWriting) return reads.some(({ table, columns }) => table === 'this' && runsOnwards(columns));
    return changes.some(({ table, how, columns }) => {
      const fill = how === 'inserts' ? undefined : fills.find((one) => one.table === table);
      return fill?.columns.length === 0 && (!isOrdered || runsOnwards(columns));
    });
  }

  /** Such a table ends with the latest rows in any case. */
  private isKeptByKey(node: JobNode, table: string, ordered: string[]): boolean {
    const isChanged =
      (node.parsed!.origin.settings as Header).write === 'merge' ||
      this.analyses.of(node).changes.some((change) => change.table === table && change.how !== 'inserts');
    return ordered.includes(table) || (isChanged && !this.analyses.fillOf(node, table)?.columns.length);
  }

  /** The places whose filters do not end with the run's period. */
  private placesPastPeriod(node: JobNode, inputs: Input[]): OpenPlace[] {
    const filled = inputs.filter(({ writer, table }) => this.roles.fillOf(writer, table));
    const byName = new Map(filled.map((input) => [input.use.name, input]));
    return [...byName.values()].flatMap((input) => {
      const fill = this.analyses.fillOf(input.writer, input.table)!;
      const places = new Map<string, PlacedRead[]>();
      for (const read of this.analyses.of(node).reads ?? []) {
        if (read.table !== input.use.name || read.isOfSetting) continue;
        const key = `${read.inView?.name} ${startOf(read)}`;
        places.set(key, [...(places.get(key) ?? []), read]);
      }
      const calendars = { reader: node.pipeline.calendar, writer: input.writer.pipeline.calendar };
      const source = { fill, runs: runsSeen(node, input.writer)!, calendars, lookback: lookbackOf(node) };
      return [...places.values()].flatMap((reads) => {
        const end = endOfAll(reads.map(({ columns }) => endOf(columns, source)));
        return end === 'within' ? [] : { input, reads, end };
      });
    });
  }

  /** Undefined if no column tells a row's period, whichever job wrote it. */
  private cutoffOf(node: JobNode, { input, reads }: OpenPlace, isExposed: () => boolean): Cutoff | undefined {
    const { use, table, writer } = input;
    const writers = this.project.writers.of(table).filter((one) => this.roles.fillOf(one, table));
    if (use.name.endsWith('*') || table !== use.name || writers.some(({ pipeline }) => pipeline !== writer.pipeline))
      return undefined;
    const texts = [node.parsed!.script, ...reads.map(({ inView }) => inView && this.viewNamed(node, inView.name))];
    const sql = texts.map((script) => script?.sql).join(' ');
    // A subquery has no pseudocolumns.
    if (/\b_PARTITION(?:TIME|DATE)\b/i.test(sql) && this.isLoadedOrScripted(writer)) return undefined;

    const fills = writers.map((one) => this.analyses.fillOf(one, table)!);
    const shared = fills[0]!.columns.flatMap((column) => {
      const all = fills.map(({ columns }) => columns.find(({ name, noCutoff }) => name === column.name && !noCutoff));
      const daysBehind = Math.min(...all.map((one) => one?.daysBehind ?? 0));
      const isPeriodBehind = all.every((one) => one?.isPeriodBehind) || undefined;
      return all.includes(undefined) ? [] : { ...column, daysBehind, isPeriodBehind };
    });
    const byRun = shared.find(({ name }) => name === '_run');
    const column = byRun ?? shared.find(({ reachesBack }) => !reachesBack) ?? shared[0];
    if (!column) return undefined;
    const others = byRun ? shared.filter((one) => one !== byRun) : [];
    const late = fills[0]!.by === 'load' ? columnsOfLateRows(others, reads, sql, isExposed) : [];
    const { calendar } = writer.pipeline;
    const isOwn = writer.pipeline === node.pipeline || isInStep(node, writer);
    return {
      columns: [column, ...late],
      calendar,
      of: isOwn ? undefined : { calendar, runs: runsSeen(node, writer)! },
    };
  }

  private isLoadedOrScripted({ parsed, deployed }: JobNode): boolean {
    return (parsed?.kind ?? deployed!.action.kind) !== 'select';
  }

  /** The SQL of a `write: view` of the job's own pipeline. Another pipeline's may change while this revision runs. */
  private viewNamed(node: JobNode, name: string): PlacedScript | undefined {
    const [writer, other] = this.project.writers.of(name);
    return !other && writer?.pipeline === node.pipeline && writer.parsed!.kind === 'view'
      ? writer.parsed!.script
      : undefined;
  }

  /** Of the job's own text, or of the view that is named. Undefined if nothing in it or behind it gets a cutoff. */
  private rewriteOf(
    node: JobNode,
    script: PlacedScript,
    view: string | undefined,
    open: OpenPlace[],
    known = new Map<string, Rewrite | undefined>(),
  ): Rewrite | undefined {
    const rewrite: Rewrite = { script, cutoffs: new Map(), views: new Map() };
    const tables = tablesInFrom(script);
    for (const place of open) {
      const [read] = place.reads as [PlacedRead];
      if (!place.cutoff || read.inView?.name !== view || !tables.has(startOf(read)!)) continue;
      rewrite.cutoffs.set(startOf(read)!, place.cutoff);
      place.isCut = true;
    }
    const { identify } = this.readingOf(node.pipeline);
    // A view or a routine that a script creates outlives the run, so it can't take the run's time.
    const sentNow = script.steps.filter(({ stores, scope }) => !stores && !enclosing(scope, 'procedure'));
    for (const { name: written, start } of sentNow.flatMap(({ references }) => references)) {
      const { table, whole } = tables.get(start) ?? {};
      const name = table && table === whole && !table.asOf ? identify(written) : undefined;
      const inner = name === undefined ? undefined : this.viewNamed(node, name);
      if (!inner) continue;
      if (!known.has(name!)) {
        known.set(name!, undefined);
        known.set(name!, this.rewriteOf(node, inner, name, open, known));
      }
      if (known.get(name!)) rewrite.views.set(start, known.get(name!)!);
    }
    return rewrite.cutoffs.size + rewrite.views.size > 0 ? rewrite : undefined;
  }
}
