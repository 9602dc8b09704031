// A view or a function that no job creates and no source declares may read a job's table. Only the warehouse can tell.
// Its stored SQL is read, since a dry run fails while that table has yet to be built.
import pMap from 'p-map';
import { hiddenReadMessage } from '../../lib/compiler/checking/hidden-reads.ts';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import { type Job, type Manifest, type Naming, sqlOf } from '../../lib/compiler/manifest.ts';
import { inProject, realName } from '../../lib/compiler/naming.ts';
import { CompileError } from '../../lib/compiler/problems.ts';
import { FAN_OUT } from '../../lib/engine/store.ts';
import { isRefusal } from '../../lib/google/bigquery-api.ts';
import type { RoutineInfo, Warehouse } from '../../lib/ports/warehouse.ts';
import { builtIn } from '../../lib/sql/builtins/index.ts';
import { isWrite } from '../../lib/sql/effects/effect.ts';
import type { Dependency } from '../../lib/sql/effects/purity.ts';
import { readScript, referencesOf } from '../../lib/sql/effects/script.ts';
import { splitName } from '../../lib/sql/paths.ts';
import { textOfTemplate } from '../../lib/sql/template.ts';
import { UserError } from '../../lib/user-error.ts';
import { Links, type Writer } from './links.ts';

export type Describer = Pick<Warehouse, 'describe' | 'describeRoutine'>;

export interface HiddenRead {
  pipeline: string;
  job: Job;
  writer: Writer;
  problem: string;
}

/** `project` is the one that names with none are in. */
export function dependenciesIn(sql: string, project: string | undefined): Dependency[] {
  return referencesOf(readScript(sql)).flatMap((used): Dependency[] => {
    const { name, kind } = used;
    if (isWrite(used) || (kind !== 'table' && kind !== 'routine') || !name.includes('.')) return [];
    return kind === 'routine' && builtIn(name.toUpperCase()) ? [] : [{ name: inProject(name, project), kind }];
  });
}

/** A job's `reads` leave out the functions that no job creates. */
export function routinesOf(job: Job, project: string | undefined): Dependency[] {
  return dependenciesIn(textOfTemplate(sqlOf(job)), project).filter(({ kind }) => kind === 'routine');
}

/** What the warehouse has of a view's or a routine's SQL. Undefined for what this account may not read. */
export async function storedSqlOf(warehouse: Describer, { name, kind }: Dependency): Promise<RoutineInfo | undefined> {
  if (name.endsWith('*') || name.includes('INFORMATION_SCHEMA.')) return undefined;
  const asked = kind === 'table' ? warehouse.describe(name) : warehouse.describeRoutine?.(name);
  return asked?.catch((error: unknown) => (isRefusal(error) ? undefined : Promise.reject(error)));
}

/**
 * Returns a function that finds the jobs' tables behind a name. It finds none behind what this account may not read.
 */
function explorer(warehouse: Describer, links: Links): (start: Dependency) => Promise<Writer[]> {
  const known = new Map<string, Promise<Dependency[]>>();
  async function look(one: Dependency): Promise<Dependency[]> {
    const query = (await storedSqlOf(warehouse, one))?.query;
    return query === undefined ? [] : dependenciesIn(query, splitName(one.name).project);
  }
  return async (start) => {
    const [writers, reached] = [[] as Writer[], new Map([[`${start.kind} ${start.name}`, start]])];
    for (const [key, one] of reached) {
      const own = links.writersOf(one.name);
      writers.push(...own);
      if (own.length > 0) continue;
      if (!known.has(key)) known.set(key, look(one));
      for (const next of await known.get(key)!) reached.set(`${next.kind} ${next.name}`, next);
    }
    return writers;
  };
}

/** A name that an environment has mapped, as files spell it, so that it suits the other environments too. */
function nameInFiles(table: string, { home, environment }: Naming = {}): string {
  if (!environment) return table;
  const { project, rest, dataset } = splitName(table);
  const datasets = [...Object.keys(environment.datasets ?? {}), dataset];
  const projects = [undefined, ...Object.keys(environment.projects ?? {}), project];
  const spellings = projects.flatMap((one) => datasets.map((other) => [one, other, rest].filter(Boolean).join('.')));
  return spellings.find((name) => realName(name, 'table', home, environment) === table) ?? table;
}

const readsNoRows = ({ writes, defines = [] }: Job): boolean =>
  defines.length > 0 && writes.every((table) => defines.some(({ name }) => name === table));

/** The reads by jobs of `readers` that nothing puts in order. `all` are the pipelines that there will be. */
export async function hiddenReads(warehouse: Describer, readers: Manifest[], all: Manifest[]): Promise<HiddenRead[]> {
  const links = new Links(all);
  const behind = explorer(warehouse, links);

  /**
   * A reader that already runs after the writer is safe, unless it needs a window or a turn. One that runs before the
   * writer is meant to.
   */
  function isInOrder(reader: string, { name, job, table }: Writer): boolean {
    const isPlain = !job.fills?.some((fill) => fill.table === table) && !job.holdsPeriod && !job.defines?.length;
    return links.follows(name, reader) || (isPlain && links.follows(reader, name));
  }

  async function ofJob({ pipeline, naming }: Manifest, job: Job): Promise<HiddenRead[]> {
    const reads = links.readsOf(job);
    const named = [...reads, ...job.writes].flatMap((name) => links.writersOf(name));
    const seen = new Set(named.map(({ table }) => table));
    const tables = reads.map((name): Dependency => ({ name, kind: 'table' }));
    const found: HiddenRead[] = [];
    for (const outside of [...tables, ...routinesOf(job, naming?.environment?.project)]) {
      for (const writer of await behind(outside)) {
        if (seen.has(writer.table) || isInOrder(`${pipeline}/${job.id}`, writer)) continue;
        seen.add(writer.table);
        found.push({
          pipeline,
          job,
          writer,
          problem: hiddenReadMessage(outside.name, writer.table, writer.name, nameInFiles(writer.table, naming)),
        });
      }
    }
    return found;
  }

  const jobs = readers.flatMap((manifest) => manifest.jobs.map((job) => ({ manifest, job })));
  return (await pMap(jobs, ({ manifest, job }) => (readsNoRows(job) ? [] : ofJob(manifest, job)), FAN_OUT)).flat();
}

export async function refuseHiddenReads(warehouse: Describer, compiled: Compiled, all: Manifest[]): Promise<void> {
  const folders = new Map(compiled.pipelines.map(({ manifest, folder }) => [manifest.pipeline, folder]));
  const problems = (await hiddenReads(warehouse, compiled.manifests, all)).map(
    ({ pipeline, job, problem }) => new UserError(problem, { file: `${folders.get(pipeline)}/${job.file}` }),
  );
  if (problems.length > 0) throw new CompileError(problems);
}
