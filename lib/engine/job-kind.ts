import type { Action, Job, Manifest } from '../compiler/manifest.ts';
import type { Ports } from '../ports/index.ts';
import type { Verdict } from './rules/finish.ts';
import type { JobRef, Progress, Versions } from './rules/job-record.ts';
import type { RunTime } from '../time/calendar.ts';

/** A job in a run, before an attempt has been claimed. */
export interface Task<A extends Action = Action> {
  ports: Ports;
  manifest: Manifest;
  job: Job;
  action: A;
  ref: JobRef;
  time: RunTime;
}

export interface Attempt<A extends Action = Action> extends Task<A> {
  number: number;
  nonce: string;
  /** Shared by an attempt and its retries. */
  series: string;
  startedAt: number;
  consumed: Versions;
  /** This call claimed the attempt, or recorded the present step, so no other call can have begun that step. */
  isFirstCall: boolean;
  /** When this call must have returned, to hand over or to enforce the timeout. */
  waitUntil: number;
  /** The attempt is being stopped. A step must start nothing, and settle only when nothing more of it can happen. */
  ending: boolean;
}

export type Outcome<P extends Progress> =
  | (Verdict & { warehouseJob?: string })
  /** The step is over. `progress` names a step that this attempt has not had before. */
  | { kind: 'next'; progress: P }
  /** The step needs more time: the message is published again, and another call carries on. */
  | { kind: 'pending' }
  /** Others are doing the step's work, and one of them, or else the sweep, calls back with `sendAttempt`. */
  | { kind: 'parked' };

/**
 * How one kind of job runs. Progress is recorded before a step is acted on, and `advance` may be called for one step
 * many times, also at once and also long after the attempt has ended.
 */
export interface Work<A extends Action = Action, P extends Progress = Progress> {
  /** The first step. It runs before the attempt is claimed, so it changes nothing that matters. */
  begin(task: Task<A>): Promise<P>;
  advance(attempt: Attempt<A>, progress: P): Promise<Outcome<P>>;
  /** Removes what the attempt no longer needs, after its end is recorded. It may never be called. */
  tidy?(attempt: Attempt<A>, progress: P, verdict: Verdict): Promise<void>;
}
