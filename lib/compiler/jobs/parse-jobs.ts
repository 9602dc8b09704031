import { posix } from 'node:path';
import picomatch from 'picomatch';
import { UserError } from '../../user-error.ts';
import { shownPath, textOf } from '../files.ts';
import { DEFAULT_LIMITS, limitsOf } from '../job-limits.ts';
import { describePlace, Findings } from '../problems.ts';
import { type JobSettings, listOf } from '../schemas.ts';
import { withChecks } from './checks.ts';
import { type FileHeader, headerReader, noHeader } from './header.ts';
import { ingestJob } from './ingest-job.ts';
import { type Context, type ParsedJob, newJob, type FileOrigin, type Origin, plainUse } from './parsed-job.ts';
import { seedJob } from './seed-job.ts';
import { parseSqlJob } from './sql-job.ts';
import { codeJob, containerJob } from './step-job.ts';
import { idOfTable } from './target.ts';

const CODE_FILE = /\.job\.ts$/i;

/** The dataset that a file's folder stands for. Spaces and dashes, which a dataset can't hold, become `_`. */
function folderDataset(path: string, { files, findings }: Context, known: Map<string, string>): string {
  const folder = path.slice(0, Math.max(0, path.lastIndexOf('/')));
  let dataset = known.get(folder);
  if (dataset !== undefined) return dataset;
  const name = folder === '' ? files.name : posix.basename(folder);
  const place = { file: shownPath(files, path), line: 1 };
  if (/\P{ASCII}/u.test(name)) {
    throw new UserError(
      `A dataset can't be called \`${name}\`. Rename the folder, or set \`dataset:\` or --dataset.`,
      place,
    );
  }
  dataset = name.replace(/\W/g, '_');
  if (dataset !== name)
    findings.note('renamed', `A dataset can't be called \`${name}\`, so these jobs are in \`${dataset}\`.`, place);
  known.set(folder, dataset);
  return dataset;
}

function fileOrigin(path: string, { settings, placeOf }: FileHeader, defaultDataset: () => string): FileOrigin {
  // macOS stores names decomposed.
  const name = path
    .slice(path.lastIndexOf('/') + 1)
    .replace(/\.(sql|job\.ts)$/i, '')
    .normalize();
  const stated = settings.table?.replaceAll('`', '');
  const table = stated?.includes('.')
    ? stated
    : `${settings.dataset ?? defaultDataset()}.${stated ?? name.replace(/[.:|]/g, '_')}`;
  return { id: table, table, file: path, settings, placeOf };
}

function brokenJob(origin: Origin): ParsedJob {
  const job = newJob({ ...origin, settings: {} }, 'broken');
  job.uses.push(plainUse(origin.id, 'ensure', origin.placeOf));
  return job;
}

/** As in .gitignore, a glob with no slash before its end matches at any depth, and a folder takes its files with it. */
function excluding(written: string[]): (path: string) => boolean {
  const globs = written.flatMap((glob) => {
    const bare = glob.replace(/^\.?\/|\/$/g, '');
    const anchored = glob.slice(0, -1).includes('/') ? bare : `**/${bare}`;
    return bare === '' ? [] : [anchored, `${anchored}/**`];
  });
  return globs.length > 0 ? picomatch(globs) : () => false;
}

/** What parsing one file gave. */
interface ParsedFile {
  text: string;
  job: ParsedJob | undefined;
  findings: Findings;
  /** Its dataset is named after its folder. */
  isInFolderDataset: boolean;
}

/**
 * By pipeline folder. `settings` covers all that a file's meaning depends on besides its text, and `files` is by path.
 */
export type JobCache = Map<string, { settings: string; files: Map<string, ParsedFile> }>;

function fileJobs(context: Context, cache: JobCache | undefined): ParsedJob[] {
  const { files, config, findings, sourceFiles } = context;
  const isExcluded = excluding(listOf(config.settings.exclude));
  const readHeader = headerReader();
  const datasets = new Map<string, string>();
  const datasetOf = (path: string): string => context.dataset ?? folderDataset(path, context, datasets);
  const prefix = shownPath(files, '_').slice(0, -1);

  const parseFile = (path: string, text: string): ParsedFile => {
    const file = prefix + path;
    const parsed: ParsedFile = { text, job: undefined, findings: new Findings(), isInFolderDataset: false };
    const own = { ...context, findings: parsed.findings };
    parsed.job = parsed.findings.attempt(() => {
      const origin = fileOrigin(path, readHeader(text, file), () => {
        parsed.isInFolderDataset = true;
        return datasetOf(path);
      });
      return withChecks(CODE_FILE.test(path) ? codeJob(text, origin, own) : parseSqlJob(text, file, origin, own), own);
    });
    return parsed;
  };
  const readFile = (path: string): string => {
    const text = textOf(files, path);
    if (text !== undefined) return text;
    throw new UserError('This file is gone, or is a link to nothing. Delete or fix it.', { file: prefix + path });
  };

  const settings = JSON.stringify([
    config.settings,
    [...context.vars],
    context.dataset,
    context.environment,
    cache && context.structs?.version(),
  ]);
  const earlier = cache?.get(files.folder)?.settings === settings ? cache.get(files.folder)!.files : undefined;
  const kept = new Map<string, ParsedFile>();
  cache?.set(files.folder, { settings, files: kept });
  const jobs: ParsedJob[] = [];
  for (const path of files.files.toSorted()) {
    if (isExcluded(path) || sourceFiles.has(path)) continue;
    const text = findings.attempt(() => readFile(path));
    let parsed = earlier?.get(path);
    if (parsed?.text !== text) parsed = text === undefined ? undefined : parseFile(path, text);
    else if (parsed?.job && parsed.isInFolderDataset) datasetOf(path);
    if (parsed) findings.add(parsed.findings);
    // The cache compares only the file's own text, so don't cache a job that uses other files, or that failed and might
    // have.
    const isAlone = parsed?.job !== undefined && !parsed.job.hasOtherFiles;
    if (parsed && cache && isAlone) kept.set(path, parsed);
    const standIn = (): ParsedJob => brokenJob(fileOrigin(path, noHeader(prefix + path), () => datasetOf(path)));
    const job = parsed?.job ?? findings.attempt(standIn);
    if (job) jobs.push(job);
  }
  return jobs;
}

function blockJobs<B extends JobSettings>(
  section: 'ingest' | 'seeds' | 'containers',
  blocks: Record<string, B> | undefined,
  context: Context,
  build: (origin: Origin, name: string, block: B, context: Context) => ParsedJob,
): ParsedJob[] {
  const { config, findings } = context;
  return Object.entries(blocks ?? {}).flatMap(([name, block]) => {
    const placeOf: Origin['placeOf'] = (...path) => config.placeOf(section, name, ...path);
    const id = findings.attempt(() => idOfTable(name, placeOf));
    if (id === undefined) return [];
    const origin = { id, file: config.pathOf(section, name), settings: block, placeOf };
    return findings.attempt(() => withChecks(build(origin, name, block, context), context)) ?? brokenJob(origin);
  });
}

/** A pipeline's jobs, each with an id of its own. */
export function parseJobs(context: Context, cache?: JobCache): ParsedJob[] {
  const { config, findings, files } = context;
  const seeds = Object.entries(config.settings.seeds ?? {}).map(
    ([table, seed]) => [table, typeof seed === 'string' ? { file: seed } : seed] as const,
  );
  const all = [
    ...blockJobs('ingest', config.settings.ingest, context, ingestJob),
    ...blockJobs('seeds', Object.fromEntries(seeds), context, seedJob),
    ...blockJobs('containers', config.settings.containers, context, containerJob),
    ...fileJobs(context, cache),
  ];
  const defaults = findings.attempt(() => limitsOf(config.settings, config.placeOf)) ?? DEFAULT_LIMITS;
  const byId = new Map<string, ParsedJob>();
  for (const job of all) {
    const { id, settings, placeOf } = job.origin;
    job.limits = findings.attempt(() => limitsOf(settings, placeOf, defaults)) ?? defaults;
    const twin = byId.get(id);
    if (!twin || twin.kind === 'broken') byId.set(id, job);
    else if (job.kind !== 'broken') {
      const problem = `Two jobs have the id ${id}: this one and ${describePlace(twin.origin.placeOf('table'))}.`;
      findings.refuse(`${problem} Rename one, or give it another \`table:\` or \`dataset:\`.`, placeOf('table'));
    }
  }
  if (all.length === 0 && findings.problems.length === 0) {
    findings.refuse('There are no jobs here. Add a file such as mart/sales.sql that holds a SELECT.', {
      file: files.folder,
    });
  }
  return [...byId.values()];
}
