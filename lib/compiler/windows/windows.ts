import { isWrite } from '../../sql/effects/effect.ts';
import { shortName } from '../../sql/paths.ts';
import { NO_FACTS } from '../../sql/windows/facts.ts';
import { isOpen, isTimes, type Range, tidy } from '../../sql/windows/ranges.ts';
import type { RunSelector } from '../../time/calendar.ts';
import { isPinned } from '../jobs/parsed-job.ts';
import { asksIfIncremental } from '../jobs/sql-file.ts';
import type { JobNode, PipelineNode } from '../linking/node.ts';
import { orderOf, readsPrevious, selfRelianceOf } from '../linking/repetition.ts';
import type { Writers } from '../linking/writers.ts';
import type { Fill, Window } from '../manifest.ts';
import { inProject } from '../naming.ts';
import { prepare } from '../pinning.ts';
import type { Note } from '../problems.ts';
import { type Header, listOf } from '../schemas.ts';
import { Analyses, type PlacedRead, type Reading } from './analyses.ts';
import { LaterPeriodFinder, type LaterPeriods, type Linked } from './later-periods.ts';
import { lookbackOf, noteOnRangeDependence, orderingWindows, refuseReturningRewrites } from './lookback.ts';
import { EVERYTHING, followsRun, instantsOf, narrowest, periodsOf, reachOf } from './reach.ts';
import { type Input, Roles, runsOf } from './roles.ts';
import { startsWithin } from './samples.ts';
import { type StatedWindow, statedWindows } from './stated.ts';

/** The rows that one read covers: by an ingest's column, or else by the periods that wrote them. */
interface Covered {
  column?: string | undefined;
  ranges: Range[];
}

interface Inferred {
  windows: Window[];
  awaitsPrevious: boolean;
  later: LaterPeriods;
  /** By the table that each is about. */
  notes: Map<string, Note>;
}

function readingsOf({ pipelines }: Linked): (pipeline: PipelineNode) => Reading {
  const readings = new Map<PipelineNode, Reading>();
  for (const { pipeline, context, names } of pipelines) {
    readings.set(pipeline, {
      identify: (name) => names.identify(name, 'table'),
      pinsOf: ({ parsed }, script) =>
        prepare(script, { pinned: isPinned(parsed!.origin, context), view: parsed!.kind === 'view', buildsTable: true })
          .edits,
    });
  }
  // A manifest's SQL has the environment's names already.
  const project = pipelines[0]?.names.naming?.environment?.project;
  const deployed: Reading = { identify: (name) => inProject(name, project), pinsOf: () => [] };
  return (pipeline) => readings.get(pipeline) ?? deployed;
}

function coveredBy(read: PlacedRead, { table, by, columns }: Fill, { pipeline: { calendar } }: JobNode): Covered {
  // If a wildcard spells out part of the date, `_TABLE_SUFFIX` holds only the rest, so filters on it can't be used.
  const wanted = read.table === table ? read.columns : NO_FACTS;
  const loaded = columns.filter(({ type }) => by === 'load' && type !== 'text');
  const byRun = columns.filter((column) => !loaded.includes(column));
  const choices = loaded.map((one) => ({ column: one.name, ranges: instantsOf(wanted.get(one.name), one, calendar) }));
  return narrowest<Covered>([{ ranges: periodsOf(wanted, byRun, calendar) }, ...choices]) ?? { ranges: EVERYTHING };
}

function joined(reads: Covered[]): Covered[] {
  if (reads.some(({ ranges }) => ranges.some(isOpen))) return [{ ranges: EVERYTHING }];
  return [...new Set(reads.map(({ column }) => column))].map((column) => {
    const ranges = reads.flatMap((read) => (read.column === column ? read.ranges : []));
    return { column, ranges: tidy(ranges, 1) };
  });
}

/** Why a read had to be assumed to cover all periods. Undefined if it really does cover them all. */
function doubtAbout(read: PlacedRead, { table, by, columns }: Fill, writer: JobNode): string | undefined {
  if (read.columns === NO_FACTS) return "the query that reads it can't be seen";
  const filters = [...read.columns].flatMap(([name, value]) => (isTimes(value) ? { name, ...value } : []));
  const unsure = filters.find(({ name, isUnsure }) => isUnsure && columns.some((column) => column.name === name));
  if (unsure) return `no first period can be worked out from its filter on ${unsure.name}`;
  const dated = filters.find(({ ranges }) => followsRun(ranges));
  const isKnown = by !== 'rebuild' && columns.length > 0 && read.table === table;
  if (!dated || isKnown) return undefined;
  const advice = writer.parsed?.kind === 'code' ? ' (that job can say so with `partition_by:`)' : '';
  return `${dated.name} is not known to tell which run of ${writer.id} a row comes from${advice}`;
}

function noteOn({ use }: Input, read: PlacedRead, doubt: string): Note {
  const { file, line } = (read.place ?? use.place)();
  const message =
    `This is taken to read all periods of ${use.name} so far, since ${doubt}. So a correction runs all its later ` +
    `runs again. If it reads less, say \`windows: {${use.name}: own}\`, or give offsets such as -6..0.`;
  return { kind: 'assumed', message, file, line };
}

/** The window that a SELECT has on its own table because of how it writes, whatever its SQL reads. */
function ownWindowOf(node: JobNode): Window | undefined {
  const { parsed, pipeline, id, writes, periodInputs } = node;
  if (parsed!.kind !== 'select') return undefined;
  const { write } = parsed!.origin.settings as Header;
  const [table] = writes.keys();
  const all: Window = { pipeline: pipeline.name, job: id, calendar: pipeline.calendar, table: table!, runs: 'overlap' };
  // The oldest run is the first build, which may hold rows of any period. If an even older run comes, that becomes the
  // first build.
  if (write === 'append') return asksIfIncremental(parsed!.script!) ? all : undefined;
  // A history ignores a period that comes after a later one, so keep them in order. That is needless if every run sees
  // the same rows.
  const hasPeriods = parsed!.usesTime || periodInputs.length > 0;
  return write === 'history' && hasPeriods ? { ...all, onlyOrders: true } : undefined;
}

/** Works out, when first asked, which earlier periods each job reads. */
export class Windows {
  private readonly writers: Writers;
  private readonly roles: Roles;
  private readonly analyses: Analyses;
  private readonly readingOf: (pipeline: PipelineNode) => Reading;
  private readonly stated = new Map<JobNode, Map<string, StatedWindow>>();
  private readonly laterPeriods: LaterPeriodFinder;
  private readonly inferred = new Map<JobNode, Inferred>();

  /** Mistakes in `windows:` and `lookback` go to the pipelines' findings. */
  constructor(project: Linked) {
    this.writers = project.writers;
    this.readingOf = readingsOf(project);
    this.roles = new Roles(project.nodes, project.writers);
    this.analyses = new Analyses(this.roles, project.writers, this.readingOf);
    this.laterPeriods = new LaterPeriodFinder(project, this.roles, this.analyses, this.readingOf, (node) => ({
      stated: this.stated.get(node),
      orderedTables: () => orderOf(node, selfRelianceOf(node, this.writers), this.writers)?.tables ?? [],
    }));
    for (const node of project.nodes) {
      if (node.parsed?.origin.settings.windows)
        this.stated.set(node, statedWindows(node, this.readingOf(node.pipeline).identify));
    }
    // Windows can be worked out only for jobs that have been put in order.
    const isSound = ({ findings }: PipelineNode): boolean => findings.problems.length === 0;
    if (project.pipelines.every(({ pipeline }) => !pipeline.selected || isSound(pipeline)))
      refuseReturningRewrites(project.nodes, (node) => (isSound(node.pipeline) ? this.of(node) : []));
  }

  /** Whether each run of the job waits for the one before. */
  awaitsPrevious(node: JobNode): boolean {
    return this.infer(node).awaitsPrevious;
  }

  of(node: JobNode): Window[] {
    return this.infer(node).windows;
  }

  notesOn(node: JobNode): Note[] {
    const { notes, later } = this.infer(node);
    return [...notes.values(), ...later.notes];
  }

  laterPeriodsOf(node: JobNode): LaterPeriods {
    return this.infer(node).later;
  }

  fillsOf(node: JobNode): Fill[] {
    return this.roles.fills(node).size === 0 ? [] : this.analyses.of(node).fills;
  }

  private statedRanges(node: JobNode, name: string): Range[] | undefined {
    const stated = this.stated.get(node)?.get(name);
    return stated === 'present' ? undefined : stated;
  }

  private mayHaveWindow(node: JobNode, { use, table, writer }: Input): boolean {
    if (this.statedRanges(node, use.name)) return true;
    const by = this.roles.fillOf(writer, table);
    if (!by || (writer === node && (use.incidental || by === 'rebuild'))) return false;
    // This job is rebuilt anyway in the corrected run. Rerunning its newest run too would only rerun the downstream
    // jobs for nothing.
    const isRebuiltAnyway =
      writer.pipeline === node.pipeline && writer.position < node.position && !this.roles.followsPeriod(node);
    return !(isRebuiltAnyway && this.roles.feedsKeeper(node));
  }

  /** Whether code, or SQL that is put together as the job runs, may read the table. */
  private isReadUnseen(node: JobNode, name: string): boolean {
    const { origin, strings, allQueries } = node.parsed!;
    if (allQueries) return false;
    const { identify } = this.readingOf(node.pipeline);
    const short = shortName(name);
    return (
      listOf(origin.settings.reads).some((table) => identify(table.replaceAll('`', '')) === name) ||
      strings.some(({ text }) => text.includes(short))
    );
  }

  private readsOf(node: JobNode, { use, writer }: Input): PlacedRead[] {
    const all = this.analyses.of(node).reads;
    // Skip a job's reads of its own target rows. Those decide the order of its runs, and not a window.
    const found = all?.filter(({ table, isTarget }) => table === use.name && !(isTarget && writer === node)) ?? [];
    if (all && (isWrite(use) || found.length > 0) && !this.isReadUnseen(node, use.name)) return found;
    return [...found, { table: use.name, span: undefined, place: undefined, columns: NO_FACTS }];
  }

  private cover(node: JobNode, input: Input, notes: Inferred['notes']): Covered[] {
    const { use, table, writer } = input;
    const stated = this.statedRanges(node, use.name);
    if (stated) return [{ ranges: stated }];
    const fill = this.analyses.fillOf(writer, table)!;
    // Add no note if the SQL has a mistake, which gets its own error, or if a correction reruns only the newest run.
    const isMistaken = this.analyses.of(node).reads === undefined && node.parsed!.kind !== 'code';
    const isNoted = !isMistaken && this.roles.keepsRuns(node);
    const reads = this.readsOf(node, input).map((read) => {
      const covered = coveredBy(read, fill, writer);
      const doubt = isNoted && covered.ranges.some(({ low }) => !low) && doubtAbout(read, fill, writer);
      if (doubt && !notes.has(use.name)) notes.set(use.name, noteOn(input, read, doubt));
      return covered;
    });
    return joined(reads);
  }

  private windowsOn(node: JobNode, { table, writer }: Input, runs: RunSelector, covered: Covered[]): Window[] {
    const { name: pipeline, calendar } = writer.pipeline;
    const calendars = { reader: node.pipeline.calendar, writer: calendar };
    const source = { pipeline, job: writer.id, calendar, table, runs };
    const limited = !this.roles.keepsRuns(node) && { newestOnly: true as const };
    return covered.flatMap(({ column, ranges }) =>
      ranges
        .filter(({ low }) => column !== undefined || !startsWithin(low, runs, calendars))
        .map((range) => ({ ...source, ...reachOf(range), ...(column !== undefined && { column }), ...limited })),
    );
  }

  private infer(node: JobNode): Inferred {
    let inferred = this.inferred.get(node);
    if (inferred) return inferred;
    const notes: Inferred['notes'] = new Map();
    const windows = new Map<string, Window[]>();
    // If an ordered job overwrites rows, a window on its own table reruns the later periods after an old one. If it
    // builds on them, nothing can repair it.
    const reliance = selfRelianceOf(node, this.writers);
    const ordered = orderOf(node, reliance, this.writers);
    if (ordered?.how === 'overwrites') {
      const { name: pipeline, calendar } = node.pipeline;
      windows.set('', [{ pipeline, job: node.id, calendar, table: ordered.tables[0]!, runs: 'overlap' }]);
    }
    const later = this.laterPeriods.of(node);
    let awaitsPrevious = ordered !== undefined || readsPrevious(node, reliance, this.writers);
    if (!awaitsPrevious && lookbackOf(node) > 0) {
      // A period keeps the rows of the last run to write it. If those depend on the run's range, runs must keep order.
      const place = node.detached.includes(node)
        ? undefined
        : (this.analyses.of(node).rangeDependence ?? (later.isByRun ? later.notes[0] : undefined));
      awaitsPrevious = place !== undefined;
      if (place) notes.set('', noteOnRangeDependence(place));
      else windows.set('', orderingWindows(node));
    }
    const own = ownWindowOf(node);
    if (own) windows.set('|', [own]);
    for (const input of [...this.roles.inputsOf(node), ...this.roles.amendedBy(node)]) {
      const { use, table, writer } = input;
      if ((ordered || (own && !own.onlyOrders)) && writer === node) continue;
      const runs = this.mayHaveWindow(node, input) && runsOf(node, writer);
      if (!runs) continue;
      const key = [writer.pipeline.name, writer.id, table, use.name].join('|');
      if (!windows.has(key)) windows.set(key, this.windowsOn(node, input, runs, this.cover(node, input, notes)));
    }
    inferred = {
      windows: [...windows.keys()].sort().flatMap((key) => windows.get(key)!),
      awaitsPrevious,
      later,
      notes,
    };
    this.inferred.set(node, inferred);
    return inferred;
  }
}
