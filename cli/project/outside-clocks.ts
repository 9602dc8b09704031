// A view or routine that no job creates and no source declares may pick rows by the live clock. The compiler can't see
// that, so its SQL is read from the warehouse.
import pMap from 'p-map';
import type { Compiled } from '../../lib/compiler/driver/compile.ts';
import { hashOf } from '../../lib/compiler/hash.ts';
import { usesOf, viewSource } from '../../lib/compiler/jobs/uses.ts';
import { catalogOf, type Expandable } from '../../lib/compiler/linking/live-clock.ts';
import { type Job, type Manifest, sqlOf } from '../../lib/compiler/manifest.ts';
import { FAN_OUT } from '../../lib/engine/store.ts';
import { remembered } from '../../lib/remembered.ts';
import { MENTIONS_CLOCK } from '../../lib/sql/effects/clock.ts';
import { decidingClock } from '../../lib/sql/effects/deciding-clock.ts';
import type { Dependency } from '../../lib/sql/effects/purity.ts';
import { resolve, resolveAgainst } from '../../lib/sql/effects/resolved.ts';
import { readScript, type Script } from '../../lib/sql/effects/script.ts';
import { splitName } from '../../lib/sql/paths.ts';
import type { Span } from '../../lib/sql/syntax/ast.ts';
import { isTime, textOfTemplate } from '../../lib/sql/template.ts';
import { Links } from './links.ts';
import { type Describer, dependenciesIn, routinesOf, storedSqlOf } from './outside-views.ts';

interface Stored extends Dependency {
  /** A view's query, or a routine's CREATE statement. */
  script: Script;
}

const isView = ({ action }: Job): boolean => action.kind === 'select' && action.write.mode === 'view';

/** Whether a script, or the procedure that it creates, adds rows to a table that it does not empty. */
function addsRows(script: Script): boolean {
  const { uses, mentions } = usesOf({ ...script, placeOf: () => ({ file: '' }) });
  const all = [...uses, ...mentions];
  const emptied = new Set(all.flatMap(({ name, effect }) => (effect === 'replace' ? name : [])));
  return all.some(({ name, effect }) => effect === 'accumulate' && !emptied.has(name));
}

/** As the compiler has it: a whole table that uses no period just shows the present. `stored` is what the job uses. */
function writesPeriodRows(job: Job, stored: Stored[]): boolean {
  const { action, holdsPeriod, periodInputs, repeatable, writes } = job;
  if (holdsPeriod) return true;
  if (action.kind === 'select') return action.write.mode !== 'table';
  if (action.kind !== 'script') return true;
  const procedures = stored.flatMap(({ script }) => (script.statements[0]?.kind === 'create procedure' ? script : []));
  if (procedures.some(addsRows)) return true;
  // The call of a hand-made procedure alone makes a script unsafe to repeat.
  const accumulates = !repeatable && (procedures.length === 0 || addsRows(readScript(textOfTemplate(action.sql))));
  return writes.length > 0 && (action.sql.some(isTime) || periodInputs.length > 0 || accumulates);
}

const clocksIn = ({ steps }: Script): Span[] => steps.flatMap(({ clocks }) => clocks);

const expandable = ({ name, kind, script }: Stored): Expandable => ({
  name,
  source: () => (kind === 'routine' ? { statement: script.statements[0]!, clocks: [] } : viewSource(script)),
});

/**
 * The one of `stored` through which a clock decides the job's rows: its own clock, or one that the job passes to it. A
 * step's SQL is not known, so it is taken to read them all.
 */
function decidingAmong(job: Job, stored: Stored[]): string | undefined {
  const reading = job.reads.map((name) => `SELECT * FROM \`${name}\`;`).join('');
  const own = readScript(textOfTemplate(sqlOf(job)) || reading);
  const options = { trustsUnknown: true };
  // If the job's clocks decide something without any of `stored`, the compiler has judged them.
  const fixed = new Set(decidingClock(resolve(own), new Set(), options) ? clocksIn(own) : []);
  const decidingWith = (some: Stored[]): Span | undefined => {
    const catalog = catalogOf(new Map(some.map((one) => [one.name, expandable(one)])), (name) => name);
    return decidingClock(resolveAgainst(own.statements, catalog), fixed, options);
  };
  const call = decidingWith(stored);
  if (!call) return undefined;
  const holder = stored.find(({ script }) => clocksIn(script).includes(call));
  return (holder ?? stored.findLast((one) => !decidingWith(stored.filter((other) => other !== one))))?.name;
}

/** A name with a dataset before a bracket. SQL that has none calls no stored routine, and need not be parsed. */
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
  function textOf(one: Dependency): Promise<string | undefined> | string | undefined {
    const [writer] = links.writersOf(one.name);
    if (writer && !writer.job.defines?.some(({ name }) => name === one.name)) return undefined;
    if (writer && isView(writer.job)) return textOfTemplate(sqlOf(writer.job));
    const look = async (): Promise<string | undefined> =>
      (await storedSqlOf(warehouse, one))?.[one.kind === 'routine' ? 'definition' : 'query'];
    if (!known.has(keyOf(one))) known.set(keyOf(one), look());
    return known.get(keyOf(one));
  }

  async function usedBy(job: Job): Promise<Stored[]> {
    const tables = links.readsOf(job).map((name): Dependency => ({ name, kind: 'table' }));
    const direct = [...tables, ...(calledBy(manifest).get(job) ?? [])];
    const reached = new Map(direct.map((one) => [keyOf(one), one]));
    const stored: Stored[] = [];
    for (const one of reached.values()) {
      const sql = await textOf(one);
      if (sql === undefined) continue;
      const script = readScript(sql);
      if (script.steps.length > 0) stored.push({ ...one, script });
      for (const next of dependenciesIn(sql, splitName(one.name).project)) reached.set(keyOf(next), next);
    }
    return stored;
  }

  const jobs = manifest.jobs.filter((job) => {
    const { wallClock, picksByClock, writes, defines = [] } = job;
    const writesRows = writes.some((table) => !defines.some(({ name }) => name === table));
    return (writesRows || (writes.length === 0 && calledBy(manifest).has(job))) && !wallClock && !picksByClock;
  });
  const used = await pMap(jobs, usedBy, FAN_OUT);
  const found = new Map<string, string>();
  /** The whole tables whose rows such a clock picks. Jobs are listed after those that they read. */
  const present = new Map<string, string>();
  for (const [index, job] of jobs.entries()) {
    const inherited = present.size > 0 ? links.readsOf(job).map((table) => present.get(table)) : [];
    const stored = used[index]!;
    const texts = stored.length > 0 ? [textOfTemplate(sqlOf(job)), ...stored.map(({ script }) => script.sql)] : [];
    const own = texts.some((sql) => MENTIONS_CLOCK.test(sql)) ? decidingAmong(job, stored) : undefined;
    const through = own ?? inherited.find(Boolean);
    if (through === undefined) continue;
    if (writesPeriodRows(job, stored)) found.set(job.id, problemOf(through));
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
