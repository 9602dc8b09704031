// What the server tells the page. Instants are epoch milliseconds.
import type { Failure, PastAttempt, Totals } from '../../lib/engine/rules/job-record.ts';
import type { BackfillRecord, JobRef, PipelineRecord, RunRecord, RunRef } from '../../lib/engine/rules/records.ts';
import type { JobState, RunState } from '../../lib/engine/rules/status.ts';
import type { Cause } from '../../lib/engine/why.ts';

export interface Reply<View> {
  /** Sent back with the next request, which gets no body unless something has changed. */
  stamp: string;
  /** Undefined on a laptop. */
  environment?: string;
  operator: string;
  /** What went wrong outside any request. */
  notice?: string;
  /**
   * True on a laptop while the console runs no job. A running job then belongs to another process, which may have died.
   */
  isIdle: boolean;
  view: View;
}

export interface RunSummary extends RunRef {
  state: RunState;
}

export interface PipelineSummary extends Pick<PipelineRecord, 'pipeline' | 'paused' | 'nextDue' | 'skipped'> {
  jobs: number;
  schedule?: string;
  timezone: string;
  retired: boolean;
  /** Only while it is under way. */
  backfill?: BackfillRecord;
  /** The newest run that has fallen due, whether or not it was opened. */
  latestDue: string;
}

/** A job that has not succeeded or been skipped, described from its own record alone. */
export interface OpenJob {
  job: string;
  state: JobState;
  since: number;
  detail?: string;
  /** The job of another run that it waits for. */
  waitsFor?: JobRef;
  /** It has started and is not safe to repeat. */
  unsafe: boolean;
}

export interface OpenRun extends RunSummary {
  overdue: boolean;
  /** The most urgent first. */
  jobs: OpenJob[];
  /** The runs whose jobs are waiting for a job of this one. */
  holdsUp: RunRef[];
}

export interface Overview {
  attention: OpenRun[];
  underWay: OpenRun[];
  pipelines: (PipelineSummary & { recent: RunSummary[] })[];
}

export interface GridColumn extends RunSummary {
  /** The jobs that have not succeeded, by row; null where the run has no such job. Undefined while it is being read. */
  notSucceeded?: Record<number, JobState | null>;
}

export interface Grid {
  pipeline: PipelineSummary;
  jobs: string[];
  /** Newest first. */
  columns: GridColumn[];
  hasOlder: boolean;
}

export interface CauseView extends Cause {
  /** The remedy, for a terminal. */
  command?: string;
  state?: JobState;
  error?: Failure & { file: string };
  unsafe: boolean;
}

export interface Span {
  start: number;
  /** Undefined while it runs. */
  end?: number;
  outcome: PastAttempt['outcome'] | 'running';
}

export interface RunJob extends Totals {
  id: string;
  kind: string;
  state: JobState;
  /** The ids of jobs of this run, and of the run's `outside`. */
  inputs: string[];
  spans: Span[];
  detail?: string;
  unsafe: boolean;
}

/** A flag, or a job in one or more other runs. */
export interface OutsideInput {
  id: string;
  label: string;
  detail: string;
  state: JobState;
  ref?: JobRef;
}

export interface RunView extends RunSummary, Pick<RunRecord, 'revision' | 'origin' | 'by' | 'openedAt' | 'overdue'> {
  jobs: RunJob[];
  outside: OutsideInput[];
  causes: CauseView[];
  /** Runs of other pipelines that wait, or waited, for this one. */
  dependants: RunSummary[];
}

export interface UnopenedRun extends RunRef {
  state: 'unopened';
  due: number;
  pausedBy?: string;
}

export interface AttemptRow extends Omit<PastAttempt, 'outcome' | 'endedAt'> {
  outcome: Span['outcome'];
  endedAt?: number;
  /** Its job in Google's console. */
  link?: string;
}

export interface TrendPoint extends Totals {
  run: string;
  durationMs?: number;
}

export interface JobSql {
  file: string;
  revision: string;
  /** The attempt that sent it. Undefined when none has. */
  attempt?: number;
  /** The file as this run fills it in, with the file's own lines. */
  own: string;
  error?: Failure;
  /** A script's `reset:`, exactly as sent. */
  reset?: string;
  /** The statements that noroshi wraps around a SELECT. They are generated again, and may differ from those sent. */
  around: string[];
}

/** The progress of a job's chunks, files or items. */
export interface Breakdown {
  noun: 'chunk' | 'file' | 'item';
  total: number;
  done: number;
  failed: number;
  /** The most urgent of them. */
  listed: { label: string; state: JobState; detail?: string }[];
}

export interface JobView extends JobRef {
  kind: string;
  file: string;
  state: JobState;
  since?: number;
  by?: string;
  step?: string;
  unsafe: boolean;
  repeatable: boolean;
  facts: [name: string, value: string][];
  causes: CauseView[];
  attempts: AttemptRow[];
  sql?: JobSql;
  breakdown?: Breakdown;
  receipt?: { uri: string; body: string };
  /** Oldest first. */
  trend: TrendPoint[];
  /** Undefined where nothing is charged by the byte. */
  dollarsPerTib?: number;
  upstream: { id: string; state: JobState }[];
  outside: OutsideInput[];
  downstream: { id: string; state: JobState }[];
}
