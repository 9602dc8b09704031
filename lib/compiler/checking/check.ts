import { isDeepStrictEqual } from 'node:util';
import type { Catalog, Table } from '../../sql/analysis/catalog.ts';
import type { Statement } from '../../sql/analysis/statement-tree.ts';
import type { UserError } from '../../user-error.ts';
import { type Compiled, compileProject } from '../driver/compile.ts';
import type { LoadedPipeline, Project } from '../driver/project.ts';
import type { ParsedJob } from '../jobs/parsed-job.ts';
import { hidesTables } from '../jobs/uses.ts';
import { similarNameFinder } from '../linking/external-reads.ts';
import type { JobNode, PipelineNode } from '../linking/node.ts';
import { CompileError, Findings, type Note } from '../problems.ts';
import { sourceFileReader, type SourceFiles } from '../sources/source-files.ts';
import { Sources } from '../sources/sources.ts';
import { PipelineCatalog, type Written } from './catalog.ts';
import { checkJob, type JobCheck, type Lookup } from './check-job.ts';
import { hiddenReadsOf, unorderedReadsOf, unstatedWritesIn } from './hidden-reads.ts';
import { rangeProblemsOf } from './range-settings.ts';
import { waitMistakesOf } from './wait-queries.ts';

/** How much of the SQL could be checked. */
export interface Coverage {
  /** The jobs that are SQL files. */
  jobs: number;
  /** Those of them in which every name and type was checked. */
  inFull: number;
  /** The tables and routines that jobs use, and that neither a job's SQL nor a source defines. */
  lacking: string[];
}

/** The columns of everything that one pipeline can name. */
export interface Schemas {
  /** All that its `sources:` declare. */
  sources: Sources;
  /**
   * A table or view as it stands once all jobs have run. `name` is spelt as in the manifest or as in the SQL. If
   * `isOpen`, it may have more columns, and a column's type may be UNKNOWN.
   */
  table(name: string): Table | undefined;
  /** The table as `sources:` declares it, ignoring what jobs do to it. */
  declared(name: string): Table | undefined;
}

export interface Checked {
  /** The mistakes in the SQL, in headers' columns and in sources, of the pipelines that were asked for. */
  readonly problems: UserError[];
  /** The problems that belong to a job, by job. */
  mistakes: Map<JobNode, UserError[]>;
  notes: Note[];
  coverage: Coverage;
  /** By the name of a pipeline. */
  schemas: Map<string, Schemas>;
}

/** Reuse it between checks to skip the jobs whose text and inputs have not changed. */
export class CheckCache {
  readonly jobs = new WeakMap<ParsedJob, JobCheck>();
  sources = new Map<string, Sources>();
}

export interface CheckOptions {
  cache?: CheckCache | undefined;
  /** Replaces the default, which parses each pipeline's source files afresh. */
  sourcesOf?: ((files: SourceFiles) => Sources) | undefined;
  /** Also checks the jobs of sibling pipelines that no chosen pipeline reads from. */
  withSiblings?: boolean;
  /** Called with a job's resolved statements. A job may be analysed twice, and then the later call counts. */
  onAnalysed?: (node: JobNode, statements: Statement[]) => void;
}

interface PipelineState {
  loaded: LoadedPipeline;
  catalog: PipelineCatalog;
  /** Errors from reading its source files. */
  findings: Findings;
}

/** The chosen pipelines' jobs and all that they read from, in an order in which they can run. */
function jobsToCheck({ nodes }: Project, withSiblings: boolean): JobNode[] {
  const needed = new Set(nodes.filter(({ pipeline }) => withSiblings || pipeline.selected));
  if (needed.size < nodes.length) {
    for (const { upstream, waits, detached } of needed) {
      for (const other of [...upstream.keys(), ...waits.keys(), ...detached]) needed.add(other);
    }
  }
  return [...needed].filter(({ parsed }) => parsed).sort((a, b) => a.position - b.position);
}

function stillHolds(lookup: Lookup, catalog: PipelineCatalog): boolean {
  const found = lookup.kind === 'table' ? catalog.table(lookup.path) : catalog.routine(lookup.path);
  if (catalog.nameOf(lookup.path) !== lookup.name) return false;
  if (found !== lookup.found && !isDeepStrictEqual(found, lookup.found)) return false;
  // Keep the new object, so that the next comparison is by identity and needs no deep walk.
  (lookup as { found: unknown }).found = found;
  return true;
}

class ProjectChecker {
  readonly states = new Map<PipelineNode, PipelineState>();
  readonly checks = new Map<JobNode, JobCheck>();
  private readonly written: Written;
  private readonly options: CheckOptions;

  constructor({ pipelines, writers }: Project, options: CheckOptions) {
    this.options = options;
    this.written = { tables: new Map(), routines: new Map(), writers };
    // Pipelines often share their sources.
    const shared = new Map<string, Sources>();
    const readFiles = sourceFileReader();
    const { sourcesOf = ({ texts, home }) => new Sources(texts, home) } = options;
    for (const loaded of pipelines) {
      const files = readFiles(loaded.context);
      const { name, findings } = files;
      const sources = shared.get(name) ?? options.cache?.sources.get(name) ?? sourcesOf(files);
      shared.set(name, sources);
      const catalog = new PipelineCatalog(this.written, sources, loaded.names.identify);
      this.states.set(loaded.pipeline, { loaded, catalog, findings });
    }
    if (options.cache) options.cache.sources = shared;
  }

  private analyse(node: JobNode, catalog: Catalog = this.states.get(node.pipeline)!.catalog): JobCheck {
    const { context } = this.states.get(node.pipeline)!.loaded;
    const { onAnalysed } = this.options;
    const check = checkJob(node.parsed!, context, catalog, onAnalysed && ((tree) => onAnalysed(node, tree)));
    this.checks.set(node, check);
    return check;
  }

  private cached(node: JobNode): JobCheck | undefined {
    const { catalog } = this.states.get(node.pipeline)!;
    const check = this.options.cache?.jobs.get(node.parsed!);
    const keepsNames = (names: string[]): boolean => names.every((name) => node.writes.has(name));
    return check &&
      keepsNames([...check.tables.keys(), ...check.routines.keys()]) &&
      check.lookups.every((one) => stillHolds(one, catalog))
      ? check
      : undefined;
  }

  private apply(node: JobNode, { tables, routines }: JobCheck): void {
    const { written } = this;
    // Code, dynamic SQL and a job with a mistake may leave their tables in any shape.
    const isUnseen = !node.parsed!.script || node.hidden.some(hidesTables);
    for (const name of isUnseen ? node.writes.keys() : []) {
      const table = written.tables.get(name);
      if (table || node.parsed!.kind === 'broken')
        written.tables.set(name, { name, columns: [], ...table, isOpen: true });
    }
    for (const [name, table] of tables) {
      if (table) written.tables.set(name, table);
      else written.tables.delete(name);
    }
    for (const [name, routine] of routines) if (routine) written.routines.set(name, routine);
  }

  /**
   * Checks a job again if a table that it lacked is known by now. Other tables are as they were when the job was first
   * checked. `isLast` means that all jobs have been applied, so the tables are as the next run will find them.
   */
  private recheck(node: JobNode, isLast: boolean): JobCheck | undefined {
    const { unknown, lookups, madeInBranches } = this.checks.get(node)!;
    if (unknown.length === 0) return undefined;
    // A script that recreates a table can't assume that it finds the same columns as it leaves, unless the CREATE is in
    // a branch.
    const isOwn = (name: string): boolean =>
      node.parsed!.kind === 'script' && node.writes.has(name) && !(isLast && madeInBranches?.has(name));
    const learnt = unknown.filter((name) => this.written.tables.has(name) && !isOwn(name));
    if (learnt.length === 0) return undefined;
    const { catalog } = this.states.get(node.pipeline)!;
    const before = new Map(lookups.flatMap((lookup) => (lookup.kind === 'table' ? [[lookup.name, lookup.found]] : [])));
    for (const name of learnt) before.delete(name);
    return this.analyse(node, {
      nameOf: (path) => catalog.nameOf(path),
      table: (path) => (before.has(catalog.nameOf(path)) ? before.get(catalog.nameOf(path)) : catalog.table(path)),
      routine: (path) => catalog.routine(path),
    });
  }

  run(nodes: JobNode[]): void {
    for (const node of nodes) {
      const check = this.cached(node) ?? this.analyse(node);
      this.checks.set(node, check);
      this.options.cache?.jobs.set(node.parsed!, check);
      this.apply(node, check);
      // A SELECT that reads its own table finds there the columns that it writes.
      const again = this.recheck(node, false);
      if (again) this.apply(node, again);
    }
    // A job that reads the previous run's rows may come before their writer.
    for (const node of nodes) this.recheck(node, true);
  }
}

function schemasOf({ catalog }: PipelineState): Schemas {
  return {
    sources: catalog.sources,
    table: (name) => catalog.table(name.split('.')),
    declared: (name) => catalog.sources.tables(name).at(-1),
  };
}

/** Works through the jobs in order, each against the columns that the jobs before it and the sources give. */
export function checkProject(project: Project, options: CheckOptions = {}): Checked {
  const checker = new ProjectChecker(project, options);
  checker.run(jobsToCheck(project, options.withSiblings === true));
  const mistakes = new Map<JobNode, UserError[]>();
  const notes: Note[] = [];
  const unstatedWrites = unstatedWritesIn(project);
  const lacking = new Set<string>();
  let [jobs, inFull] = [0, 0];
  // Without its settings, a pipeline's vars and sources would all seem to be missing.
  const chosen = [...checker.states].filter(([{ selected, broken }]) => selected && !broken);
  for (const [pipeline, { catalog, loaded }] of chosen) {
    for (const node of pipeline.nodes.values()) {
      const check = checker.checks.get(node)!;
      const problems = [
        ...rangeProblemsOf(node, loaded.context, project.writers),
        ...check.findings.problems,
        ...hiddenReadsOf(node, catalog, project.writers),
        ...unorderedReadsOf(node, unstatedWrites),
        ...waitMistakesOf(node, loaded.context, catalog),
      ];
      if (problems.length > 0) mistakes.set(node, problems);
      for (const note of check.findings.notes) notes.push({ ...note, pipeline: pipeline.name });
      for (const name of check.unknown) lacking.add(name);
      if (node.parsed!.script) jobs++;
      if (node.parsed!.script && check.isComplete) inFull++;
    }
  }
  const schemas = new Map(Array.from(checker.states, ([{ name }, state]) => [name, schemasOf(state)]));
  return {
    // A getter, because it is the only result that needs the unused sources to be analysed.
    get problems() {
      return chosen.flatMap(([{ nodes }, { catalog, findings }]) => [
        ...findings.problems,
        ...catalog.sources.problems,
        ...[...nodes.values()].flatMap((node) => mistakes.get(node) ?? []),
      ]);
    },
    mistakes,
    notes,
    coverage: { jobs, inFull, lacking: [...lacking].sort() },
    schemas,
  };
}

/**
 * Drops "no job writes this" notes on declared sources, and suggests a source where a name looks like a typo for one.
 */
function notesGivenSources(notes: Note[], { schemas }: Checked): Note[] {
  const finders = new Map<Schemas, ReturnType<typeof similarNameFinder>>();
  return notes.flatMap((note) => {
    if (note.table === undefined) return note;
    const known = schemas.get(note.pipeline!)!;
    if (known.declared(note.table)) return [];
    if (!finders.has(known)) finders.set(known, similarNameFinder(known.sources.names));
    const meant = note.kind === 'external' ? finders.get(known)!(note.table) : undefined;
    if (meant === undefined) return note;
    return meant === note.table
      ? []
      : {
          ...note,
          kind: 'near-miss',
          message: `No job writes ${note.table}, and no source declares it. Did you mean ${meant}?`,
        };
  });
}

export interface Verdict extends Pick<Checked, 'problems' | 'notes' | 'coverage'> {
  /** Absent if a mistake keeps the jobs from being put in order. */
  compiled: Compiled | undefined;
}

/** All that `check` finds: the mistakes of compiling and those in the SQL, at once. */
export function compileAndCheck(project: Project, cache?: CheckCache): Verdict {
  const checked = checkProject(project, { cache });
  const findings = new Findings();
  const compiled = findings.attempt(() => compileProject(project));
  const { problems } = new CompileError([...findings.problems, ...checked.problems]);
  const notes = [...notesGivenSources(compiled?.notes ?? [], checked), ...checked.notes];
  return { compiled, problems, notes, coverage: checked.coverage };
}
