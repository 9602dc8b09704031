// A view or function that no job creates and no source declares may pick rows by the live clock. The compiler can't see
// that, so its SQL is read from the warehouse.
import pMap from 'p-map';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import { hashOf } from '../../lib/compiler/hash.ts';
import { viewSource } from '../../lib/compiler/jobs/uses.ts';
import { catalogOf, type Expandable } from '../../lib/compiler/linking/live-clock.ts';
import type { Job, Manifest } from '../../lib/compiler/manifest.ts';
import { FAN_OUT } from '../../lib/engine/store.ts';
import { remembered } from '../../lib/remembered.ts';
import { decidingClock, MENTIONS_CLOCK } from '../../lib/sql/effects/clock.ts';
import type { Dependency } from '../../lib/sql/effects/purity.ts';
import { resolve, resolveAgainst } from '../../lib/sql/effects/resolved.ts';
import { readScript } from '../../lib/sql/effects/script.ts';
import { splitName } from '../../lib/sql/paths.ts';
import type { Span } from '../../lib/sql/syntax/ast.ts';
import { isTime, type SqlTemplate, textOfTemplate } from '../../lib/sql/template.ts';
import { Links } from './links.ts';
import { type Describer, dependenciesIn, routinesOf, storedQueryOf } from './outside-views.ts';

interface Stored extends Dependency {
  query: string;
}

function sqlOf({ action }: Job): SqlTemplate {
  return action.kind === 'select' ? [...action.preamble, ...action.query] : action.kind === 'script' ? action.sql : [];
}

const isView = ({ action }: Job): boolean => action.kind === 'select' && action.write.mode === 'view';

/** As the compiler has it: a whole table that uses no period just shows the present. */
function writesPeriodRows(job: Job): boolean {
  const { action, holdsPeriod, periodInputs, repeatable } = job;
  if (holdsPeriod) return true;
  if (action.kind === 'select') return action.write.mode !== 'table';
  return action.kind !== 'script' || action.sql.some(isTime) || periodInputs.length > 0 || !repeatable;
}

/** The one of `stored` whose clock decides the job's rows. A step's SQL is not known, so it is taken to read them all. */
function decidingAmong(job: Job, stored: Stored[]): string | undefined {
  const definitions = new Map<string, Expandable>();
  const holders = new Map<Span, string>();
  for (const { name, kind, query } of stored) {
    // A function's parameters are not known. So its body is judged alone, and followed only where it is given none.
    if (kind === 'routine' && decidingClock(resolve(readScript(query)), new Set())) return name;
    const script = readScript(kind === 'routine' ? `CREATE FUNCTION f.f() AS ((${query}\n))` : query);
    if (script.steps.length > 0) definitions.set(name, { name, source: () => viewSource(script) });
    for (const call of script.steps.flatMap(({ clocks }) => clocks)) holders.set(call, name);
  }
  const reading = job.reads.map((name) => `SELECT * FROM \`${name}\`;`).join('');
  const { statements, steps } = readScript(textOfTemplate(sqlOf(job)) || reading);
  const catalog = catalogOf(definitions, (name) => name);
  const call = decidingClock(resolveAgainst(statements, catalog), new Set(steps.flatMap(({ clocks }) => clocks)));
  return call && holders.get(call);
}

/** A name with a dataset before a bracket. SQL that has none calls no stored function, and need not be parsed. */
const MAY_CALL = /\.`?[\w-]+`?\s*\(/;

const calledBy = remembered(({ jobs, naming }: Manifest) => {
  const calling = jobs.filter((job) => MAY_CALL.test(textOfTemplate(sqlOf(job))));
  return new Map(calling.map((job) => [job, routinesOf(job, naming?.environment?.project)]));
});

const problemOf = (through: string): string =>
  `picks a period's rows by the live clock, through ${through}, so it runs only for the latest period that is due. ` +
  'Read the tables behind that and filter by @run_date or @period_start, or say `clock: wall`';

/** What to say of each job that picks a period's rows by such a clock, by its id. `others` are the other pipelines. */
export async function outsideClocks(
  warehouse: Describer,
  manifest: Manifest,
  others: Manifest[],
): Promise<Map<string, string>> {
  const links = new Links([manifest, ...others]);
  const known = new Map<string, Promise<string | undefined>>();
  const keyOf = ({ kind, name }: Dependency): string => `${kind} ${name}`;
  function queryOf(one: Dependency): Promise<string | undefined> | string | undefined {
    const [writer] = links.writersOf(one.name);
    if (writer && !writer.job.defines?.some(({ name }) => name === one.name)) return undefined;
    if (writer && isView(writer.job)) return textOfTemplate(sqlOf(writer.job));
    if (!known.has(keyOf(one))) known.set(keyOf(one), storedQueryOf(warehouse, one));
    return known.get(keyOf(one));
  }

  async function ownClock(job: Job): Promise<string | undefined> {
    const tables = links.readsOf(job).map((name): Dependency => ({ name, kind: 'table' }));
    const used = [...tables, ...(calledBy(manifest).get(job) ?? [])];
    const reached = new Map(used.map((one) => [keyOf(one), one]));
    const stored: Stored[] = [];
    for (const one of reached.values()) {
      const query = await queryOf(one);
      if (query === undefined) continue;
      stored.push({ ...one, query });
      for (const next of dependenciesIn(query, splitName(one.name).project)) reached.set(keyOf(next), next);
    }
    return stored.some(({ query }) => MENTIONS_CLOCK.test(query)) ? decidingAmong(job, stored) : undefined;
  }

  const jobs = manifest.jobs.filter(({ wallClock, picksByClock, writes, defines = [] }) => {
    const writesRows = writes.some((table) => !defines.some(({ name }) => name === table));
    return writesRows && !wallClock && !picksByClock;
  });
  const own = await pMap(jobs, ownClock, FAN_OUT);
  const found = new Map<string, string>();
  /** The whole tables whose rows such a clock picks. Jobs are listed after those that they read. */
  const present = new Map<string, string>();
  for (const [index, job] of jobs.entries()) {
    const inherited = present.size > 0 ? links.readsOf(job).map((table) => present.get(table)) : [];
    const through = own[index] ?? inherited.find(Boolean);
    if (through === undefined) continue;
    if (writesPeriodRows(job)) found.set(job.id, problemOf(through));
    else for (const table of job.writes) present.set(table, through);
  }
  return found;
}

/** The same pipelines, with the revisions that the compiler would have made had it seen those clocks. */
export async function withOutsideClocks(
  warehouse: Describer,
  compiled: Compiled,
  catalogue: Manifest[],
): Promise<Compiled> {
  const all = [...new Map([...catalogue, ...compiled.manifests].map((one) => [one.pipeline, one])).values()];
  const notes = [...compiled.notes];
  const pipelines = [];
  for (const { manifest, folder, jobCount } of compiled.pipelines) {
    const { pipeline } = manifest;
    const found = await outsideClocks(
      warehouse,
      manifest,
      all.filter((other) => other.pipeline !== pipeline),
    );
    const jobs = manifest.jobs.map((job): Job => (found.has(job.id) ? { ...job, picksByClock: true } : job));
    for (const { id, file } of jobs.filter((job) => found.has(job.id)))
      notes.push({ kind: 'clock', pipeline, file: `${folder}/${file}`, message: `This job ${found.get(id)}.` });
    const revision = hashOf(manifest.revision + JSON.stringify([...found.keys()]), 16);
    pipelines.push({ folder, jobCount, manifest: found.size > 0 ? { ...manifest, revision, jobs } : manifest });
  }
  if (notes.length === compiled.notes.length) return compiled;
  return { ...compiled, pipelines, manifests: pipelines.map(({ manifest }) => manifest), notes };
}
