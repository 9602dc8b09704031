// When a job may start. The dispatcher, the job function and `why` all go by `obstacleOf`.
import { isDeepStrictEqual } from 'node:util';
import { MAX_INPUTS } from '../../compiler/manifest.ts';
import { admissionObstacle, isTracked, needsTurn } from './admission.ts';
import { countCall, start, type Start } from './attempts.ts';
import { batchObstacle } from './batches.ts';
import { GRACE_MS, LOOK_BACK_MS } from './indexes.ts';
import { ABSENT, isFinal, isFromOutside, isMissing, isReplaced, NARROW_JOIN } from './inputs.ts';
import type { Input, JobInRun, Reading } from './inputs.ts';
import { isActive, isDone } from './job-record.ts';
import type { JobRecord, LiveAttempt, Obstacle, QueuedJob, RunningJob, Versions, WaitingJob } from './job-record.ts';
import { admissionKey, backfillKey, jobKey } from './keys.ts';
import type { AdmissionRecord, JobRef, RunRecord } from './records.ts';
import type { RefreshTurn } from './refresh.ts';
import { refuseToStart, skippedInput, type Refusal } from './refusals.ts';
import { mayReuse, passOf } from './timeless.ts';
import { fail, invalidate, mark, queue, unqueue, wait } from './transitions.ts';

/** All that the rules below need to know of one job. */
export interface Facts extends JobInRun {
  now: number;
  inputs: Input[];
  /** What was found of some of the inputs. If any input is missing, at least one of these is. */
  readings: Reading[];
  /**
   * A period in the job's windows that it must wait for. This and the fields below are read only if no input is
   * missing.
   */
  unsettled?: Obstacle;
  admission?: AdmissionRecord;
  /** The jobs of this run whose tables this job reads, and which another run may have replaced. */
  writers: JobRecord[];
  /** An earlier run of its backfill has built the same table, or a newer period's rows are to stay. */
  needsNoBuild?: boolean;
  refresh?: RefreshTurn;
}

export type Effect =
  /** Publish the job's own message. */
  | { kind: 'publish' }
  /** Have the dispatcher look at a record. */
  | { kind: 'look'; key: string }
  | { kind: 'syncFlag'; ref: JobRef }
  | { kind: 'rebuild'; ref: JobRef; admission: AdmissionRecord }
  | { kind: 'takeTurn' };

export interface Decision {
  /** To be written with a compare-and-set. If that fails the effects are dropped, and the facts are read again. */
  record?: JobRecord;
  effects: Effect[];
  /** The facts must be read again after the effects. */
  again?: boolean;
}

const look = (key: string): Effect => ({ kind: 'look', key });

/** The run is about to change, so no job starts. Its jobs are looked at again afterwards. */
export const isOnHold = (run: RunRecord): boolean => run.requests.length > 0 || run.expiry !== undefined;

export function obstacleOf(facts: Facts): Obstacle | undefined {
  const { job, run, record, inputs, readings, now } = facts;
  if (record.obstacle?.kind === 'backoff' && record.obstacle.until > now) return record.obstacle;
  const needsFiles = inputs.some(({ kind }) => kind === 'files');
  if (run.origin === 'file' && job.upstream.length === 0 && !needsFiles) return { kind: 'schedule' };
  const { input, detail } = readings.find(isMissing) ?? {};
  if (input) return { kind: 'input', name: input.name, ...(detail !== undefined && { detail }) };
  if (facts.refresh?.obstacle) return facts.refresh.obstacle;
  if (facts.unsettled || facts.needsNoBuild) return facts.unsettled;
  return batchObstacle(facts) ?? admissionObstacle(facts, facts.admission, facts.writers);
}

export interface Look {
  /** The sweep found the job quiet for too long. */
  swept?: boolean;
  /** Whether the job has a stored record yet. */
  isStored: boolean;
  /** Later runs have windows on the job's table, so it needs a record to show that its rows are still to come. */
  hasReaders?: boolean;
  /** The caller has just finished a job of the same run, and will look at the backfill itself. */
  isInPassing?: boolean;
  /** A fresh token, in case the job has to ask for a slot. */
  ticket: string;
}

/** The dispatcher's rule, in which ticks, flags, files and the sweep all end. */
export function decideJob(facts: Facts, occasion: Look): Decision {
  const { record, run, inputs, readings, now } = facts;
  const lookAgain = [look(jobKey(record))];
  if (record.outbox?.lower !== undefined) return { effects: lookAgain };
  if (isReplaced(record, readings)) return { record: invalidate(record, now), effects: lookAgain };
  if (isActive(record) && occasion.swept) {
    // The job function counts the calls for a running job. A queued job's may never reach it, so they are counted here.
    const counted = record.live ? undefined : countCall(record, now);
    return { record: counted, effects: counted?.state === 'failed' ? lookAgain : [{ kind: 'publish' }] };
  }
  if (record.state !== 'waiting' || isOnHold(run)) return { effects: [] };
  // After a denial, pause. The denied call may be one that this decision leads to, which would then loop for ever.
  const isResting = record.obstacle?.kind === 'denied' && now - record.since < GRACE_MS / 2;
  if (isResting && record.request === run.lastRequest) return { effects: [] };
  if (inputs.length > MAX_INPUTS) {
    const message = `it waits for ${inputs.length} flags, and the limit is ${MAX_INPUTS}; put a job in between`;
    return { record: fail(record, { kind: 'permanent', message }, now), effects: lookAgain };
  }
  if (facts.refresh?.isLeftOver)
    return { record: { ...record, aside: undefined, consumed: undefined }, effects: [], again: true };
  const seen = { ...record, watching: inputs.some(isFromOutside) ? run.revision : undefined, request: run.lastRequest };
  const obstacle = obstacleOf(facts);
  if (obstacle) return waitFor(obstacle, seen, facts, occasion);
  return { record: queue(seen, now), effects: [{ kind: 'publish' }] };
}

const isAdmission = ({ kind }: Obstacle): boolean => kind === 'turn' || kind === 'slot';

function waitFor(obstacle: Obstacle, record: WaitingJob, facts: Facts, occasion: Look): Decision {
  const { run, inputs, readings, admission, writers, now } = facts;
  if (obstacle.kind === 'turn' && admission?.holder === undefined) {
    return { effects: [{ kind: 'takeTurn' }], again: true };
  }
  // A job with a few inputs, all in its own run, needs no record while it waits: the missing flag's event will find it.
  // No event comes for a flag that someone has deleted, and then only a record keeps the run from looking finished.
  const isPlainJoin = obstacle.kind === 'input' && !record.watching && inputs.length <= NARROW_JOIN;
  const needsRecord = occasion.isStored || occasion.hasReaders;
  if (isPlainJoin && !needsRecord && !readings.find(isMissing)?.record?.result) return { effects: [] };

  const replaced = obstacle.kind === 'rebuild' ? writers.filter(({ job }) => obstacle.jobs.includes(job)) : [];
  const effects = replaced.filter(isDone).map((ref): Effect => ({ kind: 'rebuild', ref, admission: admission! }));
  const isKnown = isDeepStrictEqual(obstacle, record.obstacle) && record.watching === facts.record.watching;
  // The admission must hear of a job that joins one of its queues, and of one that stops keeping its run's turn.
  const next = { ...wait(record, now, obstacle), error: record.error };
  const leavesTurn = occasion.isStored && needsTurn(record) && !needsTurn(next);
  const concernsAdmission = isAdmission(obstacle) || leavesTurn || !!record.ticket;
  if (concernsAdmission && (!isKnown || occasion.swept)) effects.push(look(admissionKey(run.pipeline)));
  const joinsBatch = obstacle.kind === 'batch' && (!isKnown || occasion.swept);
  if (joinsBatch && !occasion.isInPassing) effects.push(look(backfillKey(run.pipeline)));
  if (isKnown) return { effects };

  const ticket = obstacle.kind === 'slot' ? (record.ticket ?? occasion.ticket) : undefined;
  const backfill = run.origin === 'backfill' || undefined;
  // The turn may have come, or the period have settled, just before the job joined those that wait for it.
  const again = obstacle.kind === 'turn' || obstacle.kind === 'period' || obstacle.kind === 'refresh';
  return { record: { ...next, ticket, backfill }, effects, again };
}

/** The job function's rule: start an attempt if the job is still as ready as when it was queued. */
export function claimJob(
  facts: Facts & { refusal?: Refusal },
  record: QueuedJob,
  first: Pick<LiveAttempt, 'nonce' | 'progress'>,
): Decision {
  const { job, run, manifest, readings, admission, needsNoBuild, now } = facts;
  const lookAgain = look(jobKey(record));
  if (isReplaced(record, readings)) return { record: invalidate(record, now), effects: [lookAgain] };
  if (obstacleOf(facts) || isOnHold(run)) {
    // A flag that is still present although its record has withdrawn it would have the job queued again at once.
    const withdrawn = readings.filter(isMissing).flatMap((reading) => reading.record ?? []);
    const syncs = withdrawn.map((ref): Effect => ({ kind: 'syncFlag', ref }));
    return { record: unqueue(record, now), effects: [...syncs, lookAgain] };
  }
  const { revision } = manifest;
  const consumed = consumedBy(facts);
  const previous = readings.find((one) => one.record?.job === job.id && one.record.pipeline === run.pipeline)?.record;
  const followsSkip = facts.refusal?.followsSkip && previous?.state === 'skipped';
  const skipped = followsSkip ? previous.run : skippedInput(facts, facts.writers);
  if (skipped !== undefined) {
    const reason = { state: 'skipped', by: `the skip of ${skipped}`, revision, consumed, epoch: undefined } as const;
    return { record: mark(record, reason, now), effects: [lookAgain] };
  }
  if (facts.refusal) return { record: refuseToStart(record, facts.refusal, now), effects: [lookAgain] };
  const writesItsTable = !needsNoBuild && (facts.refresh?.work?.work ?? 'swap') === 'swap';
  const epoch = job.takesTurn && isTracked(job) && writesItsTable ? admission?.epoch : undefined;
  return { record: startOn(facts, record, { ...first, epoch, reuses: needsNoBuild || undefined }), effects: [] };
}

/** The rule for a job that waits for its batch: it follows the leader's attempt if it is still ready. */
export function joinBatch(
  facts: Facts & { refusal?: Refusal },
  { run: leader, live: { nonce, reuses } }: RunningJob,
): JobRecord | undefined {
  const { record, run, now } = facts;
  const isReady = obstacleOf({ ...facts, needsNoBuild: false })?.kind === 'batch' && !isOnHold(run) && !facts.refusal;
  if (!isReady || record.state !== 'waiting' || (reuses && !facts.needsNoBuild)) return undefined;
  const progress = { step: 'batch', detail: `in the batch of ${leader}` };
  return startOn(facts, queue(record, now), { nonce, progress, leader, reuses });
}

const consumedBy = ({ readings }: Facts): Versions =>
  Object.fromEntries(
    readings.filter(({ input }) => !input.isIgnored).map(({ input, version }) => [input.name, version ?? ABSENT]),
  );

function startOn(
  facts: Facts,
  record: QueuedJob,
  live: Omit<Start, 'revision' | 'consumed' | 'pollUntil' | 'pass'>,
): JobRecord {
  const { job, run, manifest, readings, now } = facts;
  // With no record of ours behind an input, only an event that may be lost would tell of a new version.
  const mustPoll = readings.some(({ input, record: behind }) => !behind?.result && !input.optional && !isFinal(input));
  const aside = facts.refresh?.work;
  const details = {
    ...live,
    ...(aside && { aside, progress: live.leader === undefined ? { step: 'aside' } : live.progress }),
    revision: manifest.revision,
    consumed: consumedBy(facts),
    pollUntil: mustPoll ? now + LOOK_BACK_MS : undefined,
    pass: mayReuse(facts) ? passOf(run) : undefined,
  };
  return start(record, job, details, now);
}
