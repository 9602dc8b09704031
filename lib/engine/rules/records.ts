import type { IngestRecord } from '../../jobs/ingest/records.ts';
import type { TaskRecord } from '../../jobs/code/tasks.ts';
import type { JobRecord, JobRef, RunRef, Stamped } from './job-record.ts';

/** What a person asked of a run. It is recorded first, so that a crash cannot leave it half done. */
export interface RunRequest {
  /** Counts up within the run. */
  number: number;
  by: string;
  /** Jobs to run again, whatever came of them. */
  again?: string[] | 'all';
  /** Jobs to start again if they failed or were cancelled. Those named are started when stale too. */
  retry?: string[] | 'all';
  /** Jobs outside `again` do not run. */
  only?: true;
  /** Repeat even what is not safe to repeat. */
  force?: true;
}

export interface RunRecord extends RunRef, Stamped {
  kind: 'run';
  revision: string;
  openedAt: number;
  /** After `file`, jobs that need no file wait until the schedule or a person opens the run. */
  origin: 'schedule' | 'person' | 'backfill' | 'file';
  by?: string;
  /** The backfill that last took it up. */
  backfill?: { id: string; pass: number };
  /** No earlier run existed, so it waits for none. */
  first?: true;
  /** No job starts until these have been applied. */
  requests: RunRequest[];
  lastRequest: number;
  /** Which jobs have yet to be looked at. */
  unannounced?: 'roots' | 'all';
  deadlineAt?: number;
  overdue?: true;
  expiresAt: number;
}

export interface SkippedRuns {
  from: string;
  to: string;
  count: number;
}

export interface PipelineRecord extends Stamped {
  kind: 'pipeline';
  pipeline: string;
  /** Runs due up to here have been opened or skipped. Unset while nothing keeps its schedule. */
  scheduledUpTo?: number;
  nextDue?: number;
  paused?: { by: string; at: number };
  resumedAt?: number;
  /** Files no longer start it here. The catalogue can't say so, since another deployment may have taken its name. */
  retired?: true;
  skipped: SkippedRuns[];
  earliest?: { run: string; start: number };
  latest?: { run: string; start: number };
}

/** Which run's rows a table holds, and the newest run that has written it. */
export interface Tenancy {
  /** Absent once another run has written one of its tables through another job. */
  holds?: string;
  newest: string;
  newestStart: number;
  /** The tables that made the job hold a period. */
  tables?: string[];
}

export interface TurnRecord extends Stamped {
  kind: 'turn';
  pipeline: string;
  holder?: string;
  /** The holder looked idle. Nothing starts until that is confirmed or withdrawn. */
  closing?: true;
  /** Counts the turns taken. */
  epoch: number;
  /** By job, as of the start of this turn. */
  tables: Record<string, Tenancy>;
  /** Some table may hold an older run than its newest. */
  restoring?: true;
}

export interface SlotsRecord extends Stamped {
  kind: 'slots';
  pipeline: string;
  holders: (JobRef & { ticket: string })[];
}

export interface BackfillRecord extends Stamped {
  kind: 'backfill';
  pipeline: string;
  id: string;
  /** Counts up when a person resumes it. Runs that an earlier pass took up only go on where they stopped. */
  pass: number;
  from: string;
  to: string;
  by: string;
  parallel: number;
  /** What had succeeded before the backfill is left as it is. */
  missing?: true;
  force?: true;
  /** The next run to take up. */
  next?: string;
  active: string[];
  finished: number;
  /** How many ended needing a person. */
  troubled: number;
  cancelled?: true;
}

export const isUnderWay = ({ next, active }: BackfillRecord): boolean => next !== undefined || active.length > 0;

/** A job's interest in an input from outside its run. It is written before the input is first read. */
export interface WatchRecord extends JobRef, Stamped {
  kind: 'watch';
  input: string;
}

export type AnyRecord =
  | JobRecord
  | RunRecord
  | PipelineRecord
  | TurnRecord
  | SlotsRecord
  | BackfillRecord
  | WatchRecord
  | IngestRecord
  | TaskRecord;
