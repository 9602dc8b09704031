/** The format of every record and of a flag's receipt. */
export const RECORD_FORMAT = 1;

export interface RunRef {
  pipeline: string;
  run: string;
}

export interface JobRef extends RunRef {
  job: string;
}

/** What every record holds. The store keeps the two times up to date. */
export interface Stamped {
  format: typeof RECORD_FORMAT;
  changedAt?: number;
  wakeAt?: number;
}

/** `blocked` is never stored: it is a waiting job below one that needs a person. */
export type StoredState = 'waiting' | 'queued' | 'running' | 'succeeded' | 'failed' | 'stale' | 'cancelled' | 'skipped';

/** What keeps a waiting job from starting. */
export type Obstacle =
  | { kind: 'input'; name: string; detail?: string }
  /** A file opened the run before it was due. */
  | { kind: 'schedule' }
  | { kind: 'backoff'; until: number }
  | { kind: 'turn' }
  /** Another run has replaced these jobs' tables. `stuck` says that they wait for a person or a flag. */
  | { kind: 'rebuild'; jobs: string[]; stuck?: true }
  | { kind: 'slot' };

export interface Failure {
  /** `passing` and `conflict` are worth another try. */
  kind: 'passing' | 'conflict' | 'permanent';
  message: string;
  /** In the job's own file. */
  line?: number;
  /** The raw file that an ingest could not read. The message says where in it. */
  rawFile?: string;
}

/** How far an attempt has got. It is recorded before the step is acted on. */
export interface Progress {
  step: string;
  /** For people, such as `12 of 40 items done`. */
  detail?: string;
}

export interface Totals {
  rows?: number;
  bytes?: number;
}

export type Ending = { reason: 'cancelled'; by: string } | { reason: 'timeout' | 'crashing' };

export interface LiveAttempt {
  nonce: string;
  startedAt: number;
  progress: Progress;
  /** Counts hand-overs between calls. A message with another hop is from a waiter that has been replaced. */
  hop: number;
  /** Calls since the last sign of progress. */
  calls: number;
  /** The last error that a call died of. */
  trouble?: string;
  /** Its inputs were replaced, so whatever it builds raises no flag. */
  superseded?: true;
  /** A person has asked for another attempt after this one. */
  permitted?: true;
  ending?: Ending;
  /** The turn that it runs in, if its table is one that turns keep track of. */
  epoch?: number;
}

export interface PastAttempt extends Totals {
  attempt: number;
  revision: string;
  outcome: 'succeeded' | 'failed' | 'cancelled' | 'superseded' | 'skipped' | 'marked';
  startedAt: number;
  endedAt: number;
  error?: Failure;
  /** The id of its last warehouse job. */
  warehouseJob?: string;
  by?: string;
}

/** Of each input by name. */
export type Versions = Record<string, string>;

/** The version consumed of an input that a job was allowed to go without. */
export const ABSENT = 'absent';

export interface JobRecord extends JobRef, Stamped {
  kind: 'job';
  state: StoredState;
  /** How many attempts have started. */
  attempt: number;
  /** When it entered its state. */
  since: number;
  obstacle?: Obstacle;
  /** Of the last attempt. */
  revision?: string;
  consumed?: Versions;
  /** The flag is up exactly when this is set. A job that runs while it is set is rebuilding its table. */
  result?: Totals & { attempt: number; revision: string };
  /** The flags of this attempt and of all that consumed it must come down before the job does anything else. */
  lowering?: number;
  /** The flag, the dependants and the run have yet to learn of the state. */
  unannounced?: true;
  live?: LiveAttempt;
  error?: Failure;
  /** It has started and is not safe to repeat, so only a person starts it again. */
  unsafe?: true;
  /** Of a step in code: its last attempt, and those that it was a retry of. `inputs` is a hash of what they consumed. */
  series?: { id: string; inputs: string };
  /** Some attempt may have changed a table. */
  wrote?: true;
  /** The last turn in which an attempt may have changed its table. */
  wroteInEpoch?: number;
  /** A person marked it done, and answers for what its table holds. */
  vouched?: true;
  /** Automatic retries used since it was last started for another reason. */
  retried?: { passing: number; conflict: number };
  /** Times that the sweep has found it silent. */
  nudges?: number;
  /** Names its claim on one of the pipeline's slots. */
  ticket?: string;
  /** It belongs to a backfill, and gives way to other runs. */
  yields?: true;
  /** Set when a person ran only some jobs: upstream jobs that it may go without, and those to wait for instead. */
  selection?: { optional: string[]; after: string[] };
  /** The revision whose inputs from outside the run it has registered for. */
  watching?: string;
  /** Until when the sweep re-reads inputs whose changes nobody is bound to announce. */
  pollUntil?: number;
  /** The last of the run's requests that it has taken into account. */
  request?: number;
  /** Ids of the latest messages from people. */
  messages?: string[];
  /** The person behind the present state or the coming attempt. */
  by?: string;
  history: PastAttempt[];
}

export function newJobRecord({ pipeline, run, job }: JobRef, now: number): JobRecord {
  return {
    format: RECORD_FORMAT,
    kind: 'job',
    pipeline,
    run,
    job,
    state: 'waiting',
    attempt: 0,
    since: now,
    history: [],
  };
}

/** It has work in hand, or news that may give others work. */
export function isBusy(record: JobRecord): boolean {
  return isActive(record) || record.unannounced === true || record.lowering !== undefined;
}

export function isActive({ state }: JobRecord): boolean {
  return state === 'queued' || state === 'running';
}

export function isDone({ state }: { state: string }): boolean {
  return state === 'succeeded' || state === 'skipped';
}

export function needsPerson({ state }: { state: string }): boolean {
  return state === 'failed' || state === 'stale' || state === 'cancelled';
}
