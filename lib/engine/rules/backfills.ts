// Which runs a backfill opens, what it asks of each, and when it is done with one.
import { reach, type Graph } from '../../compiler/graph.ts';
import type { Job, Manifest } from '../../compiler/manifest.ts';
import { runOf, shiftRun } from '../../time/runs.ts';
import { needsRunsInOrder } from './admission.ts';
import { isDone, isInProgress } from './job-record.ts';
import type { BackfillRecord } from './records.ts';
import { heldBy } from './refresh.ts';
import type { Opening } from './runs.ts';
import type { JobStatus } from './status.ts';
import { timelessIn } from './timeless.ts';

const DEFAULT_PARALLEL = 4;
/** How many jobs run at once where a backfill opens its runs in waves. */
const DEFAULT_SLOTS = 16;

export type Pace = Pick<BackfillRecord, 'parallel' | 'wave'>;

/** A job that would take in later periods' rows if another of these jobs ran ahead of it. */
export function findOvertaken(jobs: Job[]): Job | undefined {
  const ids = new Set(jobs.map(({ id }) => id));
  return jobs.find(({ overtakers }) => overtakers?.some(({ job }) => ids.has(job)));
}

/** How a backfill of these jobs opens its runs. `parallel` is what a person asked for. */
export function paceOf(jobs: Job[], parallel: number | undefined): Pace {
  if (jobs.some(needsRunsInOrder) || findOvertaken(jobs)) return { parallel: 1, wave: undefined };
  const runs = jobs.reduce((most, { batch = 1 }) => Math.max(most, batch), 1);
  if (runs === 1) return { parallel: parallel ?? DEFAULT_PARALLEL, wave: undefined };
  return { parallel: DEFAULT_PARALLEL, wave: { runs, slots: parallel ?? DEFAULT_SLOTS } };
}

/** The jobs that a backfill runs, given its selection. */
export function jobsOf(graph: Graph, only: string[] | undefined): Job[] {
  const ids = only && new Set(withPeriodInputs(graph, only));
  return graph.manifest.jobs.filter(({ id }) => ids?.has(id) ?? true);
}

/** Lists further runs as active, until `parallel` are. They have yet to be opened. */
export function refill(before: BackfillRecord, { calendar }: Manifest): BackfillRecord {
  const backfill = { ...before, active: [...before.active] };
  const { active, parallel, wave } = backfill;
  const wanted = wave && active.length < parallel ? active.length + wave.runs : parallel;
  const last = runOf(calendar, backfill.to);
  while (backfill.next !== undefined && active.length < wanted) {
    backfill.opening ??= backfill.next;
    active.push(backfill.next);
    const following = shiftRun(calendar, runOf(calendar, backfill.next), 1);
    backfill.next = following.start <= last.start ? following.id : undefined;
  }
  return backfill;
}

/**
 * Adds the upstream jobs whose tables hold one period at a time. Those may hold another period, so they must run too.
 */
export function withPeriodInputs(graph: Graph, ids: string[]): string[] {
  return [...reach(ids, (id) => graph.job(id)?.periodInputs ?? [])].filter((id) => graph.job(id));
}

export interface RunToTakeUp {
  /** Undefined if the run is not open. */
  jobs?: JobStatus[];
  /** All the run's jobs are to run again, even those that have succeeded. */
  isAfresh: boolean;
  /** The jobs that have run in a version that gives other rows. */
  outdated: string[];
}

/** What the backfill asks of a run. Undefined if the run needs nothing. */
export function requestFor(
  { by, force, only, unasked }: BackfillRecord,
  graph: Graph,
  { jobs = [], isAfresh, outdated }: RunToTakeUp,
): Opening['request'] {
  if (isAfresh)
    return only ? { by, force, again: withPeriodInputs(graph, only), only: true } : { by, force, again: 'all' };
  const standing = new Set(jobs.flatMap((job) => (isDone(job) && job.record?.result ? job.id : [])));
  const wanted = only ?? graph.manifest.jobs.map(({ id }) => id);
  const lacking = wanted.filter((id) => graph.job(id) && (!standing.has(id) || outdated.includes(id)));
  if (lacking.length === 0) return undefined;
  const retry = unasked ? undefined : 'all';
  if (only) {
    const below = graph.withDescendants(lacking);
    const again = withPeriodInputs(
      graph,
      only.filter((id) => below.has(id)),
    );
    return { by, force, again, retry, only: true };
  }
  const leftOut = jobs.flatMap((job) => (isDone(job) && !job.record?.result ? job.id : []));
  return { by, force, again: [...new Set([...outdated, ...leftOut])], retry };
}

/**
 * Whether a run still takes one of the backfill's places. One that waits for a flag does, or the whole range would open
 * and then start at once. Jobs that wait for a full refresh's swap do not count, and those deferred to the backfill's
 * end count only in the last run.
 */
export function standingOf(
  backfill: BackfillRecord,
  manifest: Manifest,
  run: string,
  jobs: JobStatus[],
): 'active' | 'finished' | 'troubled' {
  const timeless = timelessIn(manifest);
  const isPutOff = ({ id, state }: JobStatus): boolean => state === 'waiting' && !!timeless.get(id)?.isDeferred;
  const held = heldBy(backfill, manifest);
  const awaitsSwap = ({ id, state, record }: JobStatus): boolean =>
    state === 'waiting' && !record?.outbox && (held.has(id) || record?.obstacle?.kind === 'refresh');
  const open = jobs.filter((job) => !awaitsSwap(job) && (run === backfill.to || !isPutOff(job)));
  if (open.some(({ state, record }) => state === 'waiting' || (record && isInProgress(record)))) return 'active';
  return open.every(isDone) ? 'finished' : 'troubled';
}

/** The command that resumes the backfill, in the form of a `Failure`'s remedy. */
export function backfillCommand({ from, to, missing, only, refresh, force }: BackfillRecord): string[] {
  const flags = [
    missing && '--missing',
    only && ['--select', only.join(',')],
    refresh && '--full-refresh',
    force && '--force',
  ];
  return ['backfill', 'PATH', '--from', from, '--to', to, ...flags.flat().filter((word) => word !== undefined)];
}
