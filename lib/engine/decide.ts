import { isDeepStrictEqual } from 'node:util';
import pMap from 'p-map';
import type { Ports } from '../ports/index.ts';
import { refOfFlag } from './rules/flags.ts';
import { MAX_INPUTS } from '../compiler/manifest.ts';
import { isDone, type JobRecord, type JobRef, type Obstacle } from './rules/job-record.ts';
import { jobKey, slotsKey, turnKey } from './rules/keys.ts';
import type { SlotsRecord } from './rules/records.ts';
import { enter, fail, invalidate, queue, wait } from './rules/transitions.ts';
import { missingInput, NARROW_JOIN, readInputs, replacedInput, watchInputs } from './inputs.ts';
import { lower } from './lower.ts';
import { sendAttempt, sendLooks } from './send.ts';
import { FAN_OUT, read, save } from './store.ts';
import { askForRebuild, checkTurn } from './turn-gate.ts';
import { readJobAndRun, viewOf, type JobAndRun, type JobView } from './view.ts';

/** Why jobs are being looked at. */
export interface Occasion {
  /** The input that has just been raised, or `any` if it is not known which may have changed. */
  input?: string;
  /** Jobs that have been read since then, by key. Each reading is used once. */
  alreadyRead?: Map<string, JobAndRun>;
}

interface Round extends Occasion {
  /** Records that need a look as a result. */
  looks: Set<string>;
}

/** The one decision that ticks, flags, files and the sweep all end in. Resolves to the jobs that it queued. */
export async function decide(ports: Ports, refs: readonly JobRef[], occasion: Occasion = {}): Promise<JobRef[]> {
  const round: Round = { ...occasion, looks: new Set() };
  const queued: JobRef[] = [];
  async function decideOne(ref: JobRef): Promise<void> {
    let outcome: Outcome;
    do outcome = await step(ports, ref, round);
    while (outcome === 'again');
    if (outcome === 'queued') queued.push(ref);
  }
  await pMap(refs, decideOne, FAN_OUT);
  await sendLooks(ports, round.looks);
  return queued;
}

type Outcome = 'queued' | 'settled' | 'again';

async function step(ports: Ports, ref: JobRef, round: Round): Promise<Outcome> {
  const stored = round.alreadyRead?.get(jobKey(ref)) ?? (await readJobAndRun(ports, ref));
  round.alreadyRead?.delete(jobKey(ref));
  const { entry, run } = stored;
  if (entry?.value.lowering !== undefined) {
    await lower(ports, [entry.value]);
    return 'again';
  }
  const view = await viewOf(ports, ref, stored);
  if (!view) {
    // The run has moved to a revision without this job.
    if (!entry || isDone(entry.value) || entry.value.live) return 'settled';
    return (await save(ports, enter(entry.value, 'skipped', ports.clock.now()), entry)) ? 'settled' : 'again';
  }
  if (await noticeReplacedInput(ports, view, round)) return 'again';
  if (view.record.state !== 'waiting' || run?.requests.length !== 0) return 'settled';
  return startIfDue(ports, view, round);
}

async function noticeReplacedInput(ports: Ports, view: JobView, round: Round): Promise<boolean> {
  const { record, entry, inputs } = view;
  if (!record.consumed || round.input === undefined) return false;
  const suspects = inputs.filter(({ name, watched, kind }) =>
    round.input === 'any' ? watched === true || kind === 'files' : name === round.input,
  );
  if (!replacedInput(record, await readInputs(ports, view, suspects))) return false;
  const saved = await save(ports, invalidate(record, undefined, ports.clock.now()), entry);
  if (saved?.value.unannounced) round.looks.add(saved.key);
  return true;
}

async function startIfDue(ports: Ports, view: JobView, round: Round): Promise<Outcome> {
  const { job, run, entry, inputs } = view;
  const now = ports.clock.now();
  if (inputs.length > MAX_INPUTS) {
    const message = `it waits for ${inputs.length} flags, and the limit is ${MAX_INPUTS}; put a job in between`;
    await save(ports, fail(view.record, { kind: 'permanent', message }, now), entry);
    round.looks.add(jobKey(view.record));
    return 'again';
  }
  const record: JobRecord = {
    ...view.record,
    watching: (await watchInputs(ports, view)) ? run.revision : undefined,
    yields: run.origin === 'backfill' || undefined,
    request: run.lastRequest || undefined,
  };
  const obstacle = await findObstacle(ports, view, round);
  if (record.ticket !== undefined && obstacle) round.looks.add(slotsKey(run.pipeline));

  if (!obstacle) {
    const saved = await save(ports, queue(record, now), entry);
    if (!saved) return 'again';
    await sendAttempt(ports, job, saved.value);
    return 'queued';
  }
  // A narrow join that only waits for its own run needs no record: the flag that it lacks will lead back to it.
  const isPlainJoin = !entry && !record.watching && obstacle.kind === 'input' && inputs.length <= NARROW_JOIN;
  const goesUnrecorded = isPlainJoin && (await isYetToRise(ports, obstacle.name));
  const isKnown = isDeepStrictEqual(obstacle, record.obstacle) && record.watching === view.record.watching;
  if (goesUnrecorded || isKnown) return 'settled';
  const ticket = obstacle.kind === 'slot' ? (record.ticket ?? ports.nonce()) : undefined;
  if (ticket !== undefined) round.looks.add(slotsKey(run.pipeline));
  const saved = await save(ports, { ...wait(record, obstacle, now), ticket }, entry);
  if (obstacle.kind !== 'turn') return saved ? 'settled' : 'again';
  // The turn may have been passed on just before this job joined the queue for it.
  round.looks.add(turnKey(run.pipeline));
  return 'again';
}

/** A flag that someone has deleted will not come again, and then only a record keeps its run from looking finished. */
async function isYetToRise(ports: Ports, flag: string): Promise<boolean> {
  const ref = refOfFlag(flag);
  return !ref || !(await read<JobRecord>(ports, jobKey(ref)))?.value.result;
}

async function findObstacle(ports: Ports, view: JobView, round: Round): Promise<Obstacle | undefined> {
  const { manifest, job, run, record } = view;
  if (record.obstacle?.kind === 'backoff' && record.obstacle.until > ports.clock.now()) return record.obstacle;
  if (run.origin === 'file' && job.upstream.length === 0 && job.action.kind !== 'ingest') return { kind: 'schedule' };

  // The event is taken at its word for its own flag. If that has come down since, the job's claim will see.
  const missing = await missingInput(ports, view, round.input?.startsWith('flags/') ? round.input : undefined);
  if (missing) return missing;

  const { obstacle, turn } = await checkTurn(ports, view);
  if (obstacle?.kind === 'rebuild' && turn) {
    for (const id of obstacle.jobs) {
      const key = jobKey({ pipeline: run.pipeline, run: run.run, job: id });
      if (await askForRebuild(ports, key, view.graph.job(id)!, turn)) round.looks.add(key);
    }
  }
  if (obstacle || manifest.maxRunning === undefined) return obstacle;

  const slots = await read<SlotsRecord>(ports, slotsKey(run.pipeline));
  return slots?.value.holders.some(({ ticket }) => ticket === record.ticket) ? undefined : { kind: 'slot' };
}
