// The differences between two versions of a job besides its SQL, named by header key.
import { spellingOf } from '../../sql/meaning/spelling.ts';
import { type SqlTemplate, textOfTemplate } from '../../sql/template.ts';
import type { Calendar } from '../../time/calendar.ts';
import { holesOf } from '../edits/history.ts';
import type { Checks, Job, Target } from '../manifest.ts';
import type { PipelineJob } from './snapshot.ts';

const targetOf = ({ action }: Job): Partial<Target> => ('target' in action ? action.target : {});

export const checksOf = (job: Job): Checks[] => [targetOf(job).checks ?? [], job.postChecks ?? []].flat();

/** Each gives the part of a job that a setting decides. */
type Settings = Record<string, (job: Job) => unknown>;

const SETTINGS: Settings = {
  write: ({ action }) => (action.kind === 'select' ? action.write : action.kind),
  lookback: ({ lookback }) => lookback,
  partition_by: (job) => targetOf(job).partitionBy,
  cluster_by: (job) => targetOf(job).clusterBy,
  renamed: (job) => targetOf(job).renamed,
  options: (job) => targetOf(job).options,
  grants: (job) => targetOf(job).grants,
  description: (job) => [
    targetOf(job).description,
    job.action.kind === 'script' ? job.action.own?.columnDescriptions : targetOf(job).columnDescriptions,
  ],
  checks: checksOf,
  reset: ({ action }) => (action.kind === 'script' ? { sql: action.reset } : {}),
  wait: ({ waits }) => waits.filter(({ kind }) => kind !== 'job' && kind !== 'previous'),
  batch: ({ batch }) => batch,
  full_refresh: ({ noRefresh }) => noRefresh,
  limits: ({ retries, timeoutMs, maxBytes, dedicated, action }) => [
    [retries, timeoutMs, maxBytes, dedicated],
    action.kind === 'code' ? action.parallel : action.kind === 'ingest' ? action.spec.chunkRows : null,
  ],
  labels: ({ labels }) => labels,
  tags: ({ tags }) => tags?.toSorted(),
};

/**
 * The compiler infers these from other jobs too, so a difference counts as an edit only if nothing upstream has
 * changed.
 */
const INFERRED: Settings = {
  order: ({ upstream, waits }) => [
    upstream,
    waits.flatMap((wait) => (wait.kind === 'job' ? [[wait.pipeline, wait.job, wait.runs]] : [])),
    waits.some(({ kind }) => kind === 'previous'),
  ],
  windows: ({ windows, asWritten, overtakers }) => [
    windows?.map((window) => ({ ...window, calendar: undefined })),
    asWritten !== undefined,
    overtakers?.map(({ table }) => table),
  ],
  idempotent: ({ repeatable }) => repeatable,
};

/** JSON for comparing values, which ignores the layout of SQL and the order of keys. */
export function canonical(value: unknown): string {
  return JSON.stringify([value], (key, part: unknown) => {
    if (typeof part !== 'object' || part === null) return part;
    if (!Array.isArray(part)) return Object.fromEntries(Object.entries(part).sort(([a], [b]) => (a < b ? -1 : 1)));
    const isTemplate =
      (key === 'sql' || key === 'replaces') && part.every((piece) => typeof piece === 'string' || 'hole' in piece);
    return isTemplate ? spellingOf(textOfTemplate(part as SqlTemplate)) : part;
  });
}

export const differs = (was: unknown, is: unknown): boolean =>
  was !== is && JSON.stringify(was) !== JSON.stringify(is) && canonical(was) !== canonical(is);

const changedAmong = (settings: Settings, was: Job, is: Job): string[] =>
  Object.keys(settings).filter((name) => differs(settings[name]!(was), settings[name]!(is)));

export const changedSettings = (was: Job, is: Job): string[] => changedAmong(SETTINGS, was, is);

/** A revision of 0.1.0, which has no windows, inferred by other rules. So it is not compared. */
export const changedInferences = (was: Job, is: Job): string[] => (was.windows ? changedAmong(INFERRED, was, is) : []);

/** Whether its partitions decide which rows the table keeps. */
export function goesByPartitions(job: Job): boolean {
  const mode = job.action.kind === 'select' && job.action.write.mode;
  return (
    mode === 'partition' || mode === 'overwrite' || typeof targetOf(job).options?.partition_expiration_days === 'number'
  );
}

/** Whether its settings make a job keep other rows or values than it did. */
export function changesKeptRows(was: Job, is: Job): boolean {
  const decidersOf = (job: Job): unknown[] => {
    const { partitionBy, options } = targetOf(job);
    const expiries = [options?.partition_expiration_days, options?.expiration_timestamp];
    return [
      SETTINGS.write!(job),
      job.lookback,
      goesByPartitions(job) && partitionBy,
      expiries,
      options?.default_rounding_mode,
    ];
  };
  return differs(decidersOf(was), decidersOf(is));
}

function timesOf({ timezone, period, schedule, lag, earlier }: Calendar, usesDueTime: boolean): unknown[] {
  const isCutBySchedule = period.unit === 'week' || period.unit === 'since_last';
  const own = [timezone, period, (isCutBySchedule || usesDueTime) && schedule, usesDueTime && lag];
  return [...own, earlier && [earlier.until, timesOf(earlier, usesDueTime)]];
}

/** Whether the job is given other times, or writes other periods. */
export function getsOtherTimes(was: PipelineJob, { manifest, job }: PipelineJob): boolean {
  if (was.manifest.calendar === manifest.calendar || !differs(was.manifest.calendar, manifest.calendar)) return false;
  const { action } = job;
  const holes = holesOf(job);
  const writesPeriod = action.kind === 'select' && ['partition', 'append'].includes(action.write.mode);
  if (holes.length === 0 && !writesPeriod) return false;
  const usesDueTime =
    action.kind === 'code' || action.kind === 'container' || holes.some((hole) => hole.startsWith('run_time'));
  return differs(timesOf(was.manifest.calendar, usesDueTime), timesOf(manifest.calendar, usesDueTime));
}
