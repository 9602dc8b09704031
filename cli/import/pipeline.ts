// The new pipeline's files, which are put through `check` before any is written.
import { posix } from 'node:path';
import { CheckCache, compileAndCheck } from '../../lib/compiler/checking/check.ts';
import { loadProject, type Project } from '../../lib/compiler/driver/project.ts';
import type { PipelineFiles } from '../../lib/compiler/files.ts';
import type { JobCache } from '../../lib/compiler/jobs/parse-jobs.ts';
import type { UserError } from '../../lib/user-error.ts';
import { openSeed } from '../project/read-seed.ts';
import { SCHEMA_HINT } from '../project/starter.ts';
import { type Job, textOf, unlessEmpty } from './job.ts';
import { arrange } from './order.ts';
import type { Original, Seed } from './original.ts';
import { sourcesSql } from './sources.ts';
import { nameIn, shortName } from './sql/table-name.ts';
import { yamlOf } from './yaml.ts';

const SOURCES = '../../sources';
/**
 * Checking takes several rounds: one mistake may hide another, and a job is exempted from `check` before it is
 * excluded.
 */
const MAX_ROUNDS = 6;

const asGlob = (path: string): string => `/${path}`;

export class Pipeline {
  readonly jobs: Job[];
  private readonly original: Original;
  private readonly texts = new Map<Job, string>();
  private readonly sources: string;
  private readonly cache: JobCache = new Map();
  private readonly checks = new CheckCache();

  constructor(original: Original, jobs: Job[]) {
    this.original = original;
    this.jobs = jobs;
    this.sources = sourcesSql(original, jobs);
    this.turnOff();
  }

  /**
   * In the other tools, a disabled action's dependants still run on its existing table. `enabled: false` would turn
   * them off too, so an action that is in use is excluded instead.
   */
  private turnOff(): void {
    const disabled = this.jobs.filter(({ action }) => action.isDisabled);
    const others = disabled.length === 0 ? [] : this.jobs.filter(({ action }) => !action.isDisabled);
    const inUse = others.map((job) => [textOf(job), ...job.files.values()].join('\n')).join('\n');
    const excluded = new Set(
      disabled
        .filter(({ isScript, action }) => isScript || inUse.includes(action.table.name))
        .map(({ action }) => action),
    );
    for (const job of disabled) {
      if (excluded.has(job.action)) job.isExcluded = true;
      else job.settings.enabled = false;
    }
  }

  private nameOf({ action: { table } }: Job): string {
    return nameIn(this.original.project, table);
  }

  private settings(): Map<string, string> {
    const { tool, project } = this.original;
    const adopts = this.jobs.flatMap((job) => (job.adopts ? [[this.nameOf(job), job.adopts]] : []));
    const seeds = this.jobs.filter(({ sql, isExcluded }) => sql === undefined && !isExcluded);
    const excluded = this.jobs.filter(({ sql, isExcluded }) => sql !== undefined && isExcluded);
    const own = {
      include: adopts.length > 0 ? 'adopted.yaml' : undefined,
      project,
      timezone: 'UTC',
      sources: [SOURCES],
      exclude: unlessEmpty(excluded.map(({ path }) => asGlob(path))),
      seeds: unlessEmpty(Object.fromEntries(seeds.map((job) => [this.nameOf(job), job.settings]))),
    };
    const comments = {
      exclude: `Disabled in ${tool}, or listed in IMPORT.md. Other jobs read their tables as they stand.`,
    };
    const schedule = `# ${tool} kept no schedule here. Give it one when you switch over:\n# schedule: '0 6 * * *'\n`;
    const files = new Map([['pipeline.yaml', SCHEMA_HINT + yamlOf(own, comments) + schedule]]);
    const why = `How ${tool} wrote each table, so that a job takes it over and no edit loses its rows. Keep it until all have run.`;
    if (adopts.length > 0) files.set('adopted.yaml', yamlOf({ adopts: Object.fromEntries(adopts) }, { adopts: why }));
    return files;
  }

  /** By their paths from the pipeline's folder. Seeds are not among them. */
  files(): Map<string, string> {
    const files = this.settings().set(`${SOURCES}/${this.original.name}.sql`, this.sources);
    for (const job of this.jobs) {
      if (job.sql !== undefined && !this.texts.has(job)) this.texts.set(job, textOf(job));
      if (job.sql !== undefined) files.set(job.path, this.texts.get(job)!);
      for (const [path, text] of job.files) files.set(path, text);
    }
    return files;
  }

  private load(): Project {
    const { name } = this.original;
    const texts = this.files();
    const seeds = new Map(this.jobs.map(({ path, action }) => [path, (action as Seed).path]));
    const files: PipelineFiles = {
      name,
      folder: `pipelines/${name}`,
      configured: true,
      files: this.jobs.flatMap(({ path, sql }) => (sql === undefined ? [] : path)),
      read: (path) => texts.get(path),
      list: () => [`${SOURCES}/${name}.sql`],
      bundle: () => {
        throw new Error('An import has no TypeScript');
      },
      seed: (path, namedAt) => openSeed(seeds.get(path)!, namedAt),
    };
    return loadProject([files], [], { cache: this.cache });
  }

  /** The job that a problem belongs to. A seed's problem points into its file, or at its entry in pipeline.yaml. */
  private blamed({ place }: UserError, { pipelines }: Project, byFile: Map<string, Job>): Job | undefined {
    const { files, config } = pipelines[0]!.context;
    const path = posix.relative(files.folder, place?.file ?? '');
    if (path !== 'pipeline.yaml') return byFile.get(path) ?? byFile.get(place?.file ?? '');
    const starts = (job: Job): boolean => config.placeOf('seeds', this.nameOf(job)).line! <= place!.line!;
    return this.jobs.findLast((job) => job.sql === undefined && !job.isExcluded && starts(job));
  }

  /** Exempts from `check`, or else excludes, each job that has a problem. Returns whether any was changed. */
  private setAsideRefused(problems: UserError[], project: Project): boolean {
    const pathsOf = ({ path, files, action }: Job): string[] => [
      path,
      ...files.keys(),
      ...(action.kind === 'seed' ? [action.path] : []),
    ];
    const byFile = new Map(this.jobs.toReversed().flatMap((job) => pathsOf(job).map((path) => [path, job] as const)));
    const first = new Map(problems.toReversed().map((problem) => [this.blamed(problem, project, byFile), problem]));
    first.delete(undefined);
    for (const [job, { problem }] of first as Map<Job, UserError>) {
      // To dbt every row of a seed is data, also one that looks like a total or a footnote.
      if (job.sql === undefined && problem.includes('keep_rows') && !('keep_rows' in job.settings)) {
        Object.assign(job.settings, { keep_rows: ['totals', 'notes'] });
        continue;
      }
      const isBroken = project.pipelines[0]!.pipeline.nodes.get(job.id)?.parsed?.kind === 'broken';
      const says = `\`check\` says of ${job.path}: ${problem.split('\n')[0]!.replace(/[^.?]$/, '$&.')}`;
      let advice = 'It has `check_sql: false`, and is sent as it is. Fix it, and take that line out.';
      if (job.sql !== undefined && !isBroken && job.settings.check_sql !== false) job.settings.check_sql = false;
      else {
        job.isExcluded = job.isRefused = true;
        advice =
          job.sql === undefined
            ? 'Its table stays as it is. Fix the file and add it under `seeds:`, or load it with an `ingest:`.'
            : 'It is under `exclude:` in pipeline.yaml. Fix it, and take it out of there.';
      }
      this.original.left.push({ name: shortName(job.action.table), reason: `${says} ${advice}` });
      this.texts.delete(job);
    }
    return first.size > 0;
  }

  /** Orders the jobs, and sets aside what `check` would refuse. Gives the mistakes that remain. */
  settle(): UserError[] {
    for (let round = 1; ; round++) {
      let project = this.load();
      const changed = arrange(this.jobs, this.original.actions, project);
      for (const job of changed) this.texts.delete(job);
      if (changed.length > 0) project = this.load();
      const { problems } = compileAndCheck(project, this.checks);
      if (problems.length === 0 || round === MAX_ROUNDS || !this.setAsideRefused(problems, project)) return problems;
    }
  }
}
