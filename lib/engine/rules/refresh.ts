// A full refresh is a backfill in which each job that keeps rows builds a new table aside from the real one, and raises
// no flags yet. When a job has built every period, its last run swaps the table in. The backfill then goes through its
// range again and raises the flags, so that dependants follow at its pace and read the real table.
import { reach, type Graph } from '../../compiler/graph.ts';
import { usesIncremental, type Job, type Manifest } from '../../compiler/manifest.ts';
import { isActive, needsPerson, wasMarked, type AsideWork, type JobRecord, type Obstacle } from './job-record.ts';
import type { Aside, BackfillRecord, RunRequest } from './records.ts';
import type { Opening } from './runs.ts';
import type { JobStatus } from './status.ts';
import { publish, wait, withOutbox } from './transitions.ts';

const readsItself = ({ reads, writes }: Job): boolean => writes.some((table) => reads.includes(table));

/** Whether the job is a SELECT whose table depends on earlier runs. Other jobs run as in any backfill. */
export function isRefreshable(job: Job): boolean {
  const { action } = job;
  if (job.noRefresh || action.kind !== 'select' || action.write.mode === 'view') return false;
  return action.write.mode !== 'table' || usesIncremental(action) || readsItself(job);
}

/** Whether building a period again replaces all that the period wrote before. */
export const replacesItsPeriod = ({ action }: Job): boolean =>
  action.kind === 'select' && (action.write.mode === 'partition' || action.write.mode === 'append');

export function buildsInOrder(job: Job): boolean {
  const isIncremental = job.action.kind === 'select' && usesIncremental(job.action);
  const followsItself = job.waits.some(({ kind }) => kind === 'previous') || job.lookback !== undefined;
  return !replacesItsPeriod(job) || isIncremental || readsItself(job) || followsItself;
}

/** The jobs whose tables have yet to be swapped in. */
export function unswapped({ refresh }: BackfillRecord): [job: string, aside: Aside][] {
  return Object.entries(refresh?.asides ?? {}).filter(([, { swapped }]) => !swapped);
}

/** The jobs that wait for these in any run, directly or through others. */
function dependantsOf(pipeline: string, jobs: Job[], ids: string[]): Set<string> {
  function dependsOn(job: Job, other: Job): boolean {
    const awaited = [...(job.windows ?? []), ...job.waits.filter((wait) => wait.kind === 'job')];
    return (
      job.upstream.includes(other.id) ||
      awaited.some((one) => one.pipeline === pipeline && one.job === other.id) ||
      other.writes.some((table) => job.reads.includes(table) && !job.writes.includes(table))
    );
  }
  function next(id: string): string[] {
    const other = jobs.find((job) => job.id === id);
    return jobs.flatMap((job) => (other && job !== other && dependsOn(job, other) ? job.id : []));
  }
  return reach(ids.flatMap(next), next);
}

const held = new WeakMap<Manifest, { by: string; jobs: Set<string> }>();

/** The jobs that can't run before a table is swapped in. A run gives up its place in the backfill without them. */
export function heldBy(backfill: BackfillRecord, manifest: Manifest): ReadonlySet<string> {
  const ids = unswapped(backfill).map(([id]) => id);
  if (held.get(manifest)?.by !== ids.join())
    held.set(manifest, { by: ids.join(), jobs: dependantsOf(manifest.pipeline, manifest.jobs, ids) });
  return held.get(manifest)!.jobs;
}

/** Why a job's table can't be built aside, among the `selected` jobs. */
export function whyNotAside({ pipeline }: Manifest, selected: Job[], job: Job): string | undefined {
  const reader = selected.find(({ periodInputs }) => periodInputs.includes(job.id));
  if (reader) return `it holds one period at a time, which ${reader.id} reads in each run`;
  const isFedBack = dependantsOf(pipeline, selected, [job.id]).has(job.id);
  return isFedBack ? 'it is built on a job that reads its earlier periods' : undefined;
}

/** The backfill, set back to the start of its range. */
export const fromTheStart = (backfill: BackfillRecord): BackfillRecord => ({
  ...backfill,
  next: backfill.from,
  active: [],
  opening: undefined,
  finished: 0,
  troubled: 0,
});

/** The backfill with a new, empty table aside for each of these jobs that it refreshes. */
export function withNewAsides(backfill: BackfillRecord, graph: Graph, ids: string[], aside: Aside): BackfillRecord {
  const { refresh, only } = backfill;
  const isRefreshed = (id: string): boolean =>
    graph.job(id) !== undefined && isRefreshable(graph.job(id)!) && (only?.includes(id) ?? true);
  const all = [...Object.entries(refresh?.asides ?? {}), ...ids.map((id) => [id, aside] as const)];
  const asides = Object.fromEntries(all.filter(([id]) => isRefreshed(id)));
  const hasLostAny = unswapped(backfill).some(([id]) => !asides[id]);
  return { ...backfill, refresh: { ...refresh, asides, ...(hasLostAny && { waking: true }) } };
}

/**
 * For a correction to a period whose rows can't be replaced. Every job of that sort starts again from an empty table,
 * since they may share an input.
 */
export function restarted(backfill: BackfillRecord, graph: Graph, aside: Aside): BackfillRecord {
  const ids = unswapped(backfill).flatMap(([id]) => (replacesItsPeriod(graph.job(id)!) ? [] : id));
  const { refresh } = withNewAsides(backfill, graph, ids, aside);
  const pass = backfill.pass + 1;
  return { ...fromTheStart(backfill), pass, refresh, unasked: true };
}

/** The backfill once a job's table has been swapped in. Undefined if the refresh has abandoned that table. */
export function afterSwap(backfill: BackfillRecord, job: string, id: string): BackfillRecord | undefined {
  const { refresh, cancelled } = backfill;
  const aside = refresh?.asides[job];
  if (!refresh || cancelled || aside?.id !== id || aside.swapped) return undefined;
  const asides = { ...refresh.asides, [job]: { ...aside, swapped: true as const } };
  return { ...fromTheStart(backfill), refresh: { ...refresh, asides, waking: true } };
}

/** Whether a person has marked the period since the refresh began, so that the new table does without it. */
export const isPassedOver = (record: JobRecord | undefined, { since }: Aside): boolean =>
  record !== undefined && wasMarked(record) && record.history.at(-1)!.endedAt >= since;

/** Whether the period is in the table aside. It counts only once later periods have been told of its rows. */
export const isBuilt = (record: JobRecord | undefined, { id }: Aside): boolean =>
  record?.aside?.id === id && record.aside.built !== undefined && record.outbox?.wrote === undefined;

const isSwapping = (record: JobRecord): boolean =>
  isActive(record) && (record.aside?.built !== undefined || record.live?.aside?.work === 'swap');

/** Whether the job's periods have to be built again from the first. */
export const mustRestart = (record: JobRecord, job: Job): boolean =>
  record.aside?.isRedone === true && !replacesItsPeriod(job);

export interface RefreshFacts {
  aside: Aside;
  /** The first and the last of the job's periods that are built aside. */
  first?: JobRecord;
  last?: JobRecord;
  /** Another period must be built first: any other before a swap, or an earlier one before this period's build. */
  isAnyAwaited: boolean;
}

/** What a refresh means for a job in a run: it waits, or it has `work` to do, or its record `isLeftOver` from one. */
export interface RefreshTurn {
  obstacle?: Obstacle;
  work?: AsideWork;
  isLeftOver?: true;
}

export const WAITS: RefreshTurn = { obstacle: { kind: 'refresh' } };

/**
 * What a period of the refresh does next. A swap is queued before it looks for unbuilt periods, and a period stops
 * counting as built before it looks for a swap, so one of the two always sees the other.
 */
export function turnOf(record: JobRecord, job: Job, { aside, first, last, isAnyAwaited }: RefreshFacts): RefreshTurn {
  const { id, since } = aside;
  if (isAnyAwaited) return WAITS;
  if (record.aside?.built) return last?.run === record.run ? { work: { id, since, work: 'swap' } } : WAITS;
  if ((last && isSwapping(last)) || mustRestart(record, job)) return WAITS;
  return { work: { id, since, work: isBuilt(first, aside) ? 'build' : 'begin' } };
}

/** The record of a period that was built aside, now that its table is in place. Undefined if it has moved on. */
export function putInPlace(
  record: JobRecord,
  job: Job,
  { refresh, from }: BackfillRecord,
  now: number,
): JobRecord | undefined {
  const { aside, live, run } = record;
  const own = refresh?.asides[job.id];
  if (!own?.swapped || aside?.id !== own.id || !aside.built || aside.isInPlace || live) return undefined;
  // Only the first run looks back beyond the range. The periods within it get their own flags.
  const news = { announce: true, swappedIn: true, lookedBack: run === from ? job.lookback : undefined } as const;
  const checking = job.postChecks && { ...wait(record, now), aside: { ...aside, isInPlace: true as const } };
  return withOutbox(checking ?? publish(record, aside.built, now), news);
}

/** The `asides` of the backfill's request to a run. Undefined if no table is being built aside. */
export function asidesFor(backfill: BackfillRecord, run: string): RunRequest['asides'] {
  const isFirst = run === backfill.from || undefined;
  const asides = unswapped(backfill).map(([job, { id }]) => [job, { id, isFirst }] as const);
  return asides.length > 0 ? Object.fromEntries(asides) : undefined;
}

/** What a full refresh asks of a run that it has opened before. Periods that are already built aside are kept. */
export function requestAgain(
  backfill: BackfillRecord,
  graph: Graph,
  jobs: JobStatus[],
  outdated: string[],
): Opening['request'] {
  const { by, force, only } = backfill;
  const recordOf = (id: string): JobRecord | undefined => jobs.find((job) => job.id === id)?.record;
  const unasked = unswapped(backfill).flatMap(([id, aside]) =>
    recordOf(id)?.aside?.id === aside.id || isPassedOver(recordOf(id), aside) ? [] : id,
  );
  const isSelected = (id: string): boolean => graph.job(id) !== undefined && (only?.includes(id) ?? true);
  const again = [...new Set([...unasked, ...outdated])].filter(isSelected);
  const stopped = jobs.filter((job) => needsPerson(job) && (force || job.state !== 'stale'));
  const retry = backfill.unasked ? [] : stopped.map(({ id }) => id).filter(isSelected);
  return again.length + retry.length > 0 ? { by, force, again, retry, among: only } : undefined;
}
