import { isWrite } from '../../sql/effects/effect.ts';
import type { Bundle } from '../files.ts';
import { hashOf } from '../hash.ts';
import { type Context, isPinned, type ParsedJob } from '../jobs/parsed-job.ts';
import { checksAt } from '../linking/checks.ts';
import { keptTablesOf } from '../linking/kept-tables.ts';
import { type JobNode, mayReplace } from '../linking/node.ts';
import { isRepeatable, onlyAmends, orderOf, selfRelianceOf } from '../linking/repetition.ts';
import type { Writers } from '../linking/writers.ts';
import { type Fill, type Job, type Manifest, MANIFEST_FORMAT, type Wait, type Window } from '../manifest.ts';
import { mostPeriods } from '../period-checks.ts';
import { listOf } from '../schemas.ts';
import type { Renamer } from '../sql-text.ts';
import type { LaterPeriods } from '../windows/later-periods.ts';
import type { LoadedPipeline } from './project.ts';

function dedicatedName({ id, pipeline }: JobNode): string {
  const name = `${pipeline.name}-${id}`;
  return /^[\w.-]{1,200}$/.test(name) ? name : `${name.replace(/[^\w.-]+/g, '_').slice(0, 180)}-${hashOf(name, 8)}`;
}

/**
 * Query waits come first. The engine tests waits from last to first, so a query, which may be billed, runs only once
 * all the others are met.
 */
function outsideWaitsOf({ outside }: JobNode, rename: Renamer): Wait[] {
  const waits = new Map(outside.map(({ named }) => named(rename)).map((wait) => [JSON.stringify(wait), wait]));
  return [...waits.values()].sort((a, b) => Number(b.kind === 'query') - Number(a.kind === 'query'));
}

function waitsOf(node: JobNode, rename: Renamer, previous: boolean): Wait[] {
  const waits = outsideWaitsOf(node, rename);
  if (previous) waits.push({ kind: 'previous' });
  for (const [{ id, pipeline }, { runs }] of node.waits)
    waits.push({ kind: 'job', pipeline: pipeline.name, job: id, runs, calendar: pipeline.calendar });
  for (const uri of node.flags) waits.push({ kind: 'flag', uri });
  return waits;
}

type Bundles = Map<ParsedJob, Bundle>;

export interface Parts extends LoadedPipeline {
  writers: Writers;
  bundles: Bundles;
  windowsOf: (node: JobNode) => Window[];
  fillsOf: (node: JobNode) => Fill[];
  awaitsPrevious: (node: JobNode) => boolean;
  laterPeriodsOf: (node: JobNode) => LaterPeriods;
}

function idsOf(nodes: Iterable<JobNode>): string[] {
  return Array.from(nodes, ({ id }) => id).sort();
}

function jobOf(node: JobNode, parts: Parts): Job {
  const { context, names, writers, bundles, windowsOf, fillsOf, awaitsPrevious } = parts;
  const { edits, overtakers, takesTurn, isByRun } = parts.laterPeriodsOf(node);
  const parsed = node.parsed!;
  const { file, settings } = parsed.origin;
  const reliance = selfRelianceOf(node, writers);
  const ordered = orderOf(node, reliance, writers);
  const reads = new Set<string>();
  // A call of a routine that no job defines may be of a built-in function or a method, so it is not listed.
  for (const use of node.uses) {
    if (!isWrite(use) && (use.kind !== 'routine' || use.effect === 'call' || writers.of(use.name).length > 0))
      reads.add(use.name);
  }
  const writes = [...node.writes.keys()];
  const replaces = writes.some((table) => mayReplace(node, table));
  const cutoffs = edits(names.rename);
  const action = parsed.action(names.rename, bundles.get(parsed)?.name ?? '', cutoffs);
  if ('target' in action && names.naming?.environment) action.target.table = writes[0]!;
  const checks = checksAt(node, names);
  if ('target' in action && checks.before.length > 0) action.target.checks = checks.before;
  const job: Job = {
    id: node.id,
    file,
    action,
    reads: [...reads].sort(),
    writes: writes.sort(),
    upstream: idsOf(node.upstream.keys()),
    waits: waitsOf(node, names.rename, awaitsPrevious(node)),
    windows: windowsOf(node),
    level: node.level,
    repeatable: isRepeatable(node, reliance),
    atomic: parsed.atomic,
    takesTurn:
      takesTurn ||
      parsed.serial ||
      node.seesRebuilding ||
      replaces ||
      node.periodInputs.length + node.periodTables.length > 0,
    holdsPeriod: node.periodTables.length > 0,
    periodInputs: idsOf(node.periodInputs),
    ...parsed.limits,
  };
  const dedicated = settings.dedicated ?? context.config.settings.dedicated;
  if (dedicated) job.dedicated = dedicated === true ? dedicatedName(node) : dedicated;
  if (!job.repeatable && onlyAmends(node)) job.amends = true;
  if (settings.lookback) job.lookback = settings.lookback;
  const batch = Math.min(settings.batch ?? 1, mostPeriods(checks.before), mostPeriods(checks.after));
  if (batch > 1 && !isByRun) job.batch = batch;
  if ('full_refresh' in settings && settings.full_refresh === false) job.noRefresh = true;
  if (checks.after.length > 0) job.postChecks = checks.after;
  if (listOf(settings.tags).length > 0) job.tags = listOf(settings.tags);
  if (!isPinned(parsed.origin, context)) job.wallClock = true;
  if (node.picksByClock) job.picksByClock = true;
  if (cutoffs.length > 0) job.asWritten = parsed.action(names.rename, '');
  if (overtakers.length > 0) job.overtakers = overtakers;
  if (ordered) job.ordered = ordered;
  if (job.holdsPeriod) job.periodTables = node.periodTables;
  const fills = fillsOf(node);
  if (fills.length > 0) job.fills = fills;
  if (node.definitions.length > 0) {
    job.defines = node.definitions.map(({ name, kind, uses, dynamic }) => ({
      name,
      kind,
      uses: uses.map((use) => ({ name: use.name, effect: use.effect })),
      ...(dynamic && { dynamic }),
    }));
  }
  return job;
}

/** Mistakes go to the pipeline's findings. */
export function bundleCode({ files, findings }: Context, jobs: ParsedJob[]): Bundles {
  const bundles: Bundles = new Map();
  for (const parsed of jobs) {
    const { code } = parsed;
    const bundle = code && findings.attempt(() => files.bundle(code.path, code.namedAt));
    if (bundle) bundles.set(parsed, bundle);
  }
  return bundles;
}

function adoptedTables({ context, names }: Parts): Pick<Manifest, 'adopts'> {
  const entries = Object.entries(context.config.settings.adopts ?? {}).map(([table, how]) => [
    names.identify(table.replaceAll('`', ''), 'table'),
    typeof how === 'string' ? { way: how } : { way: 'merge', key: listOf(how.merge) },
  ]);
  return entries.length > 0 ? { adopts: Object.fromEntries(entries) } : {};
}

/** Builds the manifest. The pipeline must have no mistakes. */
export function assemble(parts: Parts): Manifest {
  const { pipeline, names, settings, bundles } = parts;
  const byNode = new Map(Array.from(pipeline.nodes.values(), (node) => [node, jobOf(node, parts)]));
  for (const [node, job] of byNode) {
    const keeps = keptTablesOf(node, parts.writers, byNode, names.identify);
    if (keeps.length > 0) job.keeps = keeps;
  }
  const jobs = [...byNode.values()];
  jobs.sort((a, b) => a.level - b.level || (a.id < b.id ? -1 : 1));
  const content = {
    pipeline: pipeline.name,
    calendar: pipeline.calendar,
    ...settings,
    ...(names.naming && { naming: names.naming }),
    jobs,
    ...adoptedTables(parts),
    ...(pipeline.off && { off: pipeline.off.toSorted() }),
  };
  const revision = hashOf(`${MANIFEST_FORMAT}${JSON.stringify(content)}`, 16);
  const modules = Object.fromEntries(Array.from(bundles.values(), ({ name, code }) => [name, code]));
  return { format: MANIFEST_FORMAT, revision, ...content, ...(bundles.size > 0 && { modules }) };
}
