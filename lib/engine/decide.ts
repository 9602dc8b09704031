// Read a job's facts, let a rule decide, and apply the decision with one compare-and-set.
import pMap from 'p-map';
import type { Graph } from '../compiler/graph.ts';
import type { Job } from '../compiler/manifest.ts';
import type { Ports } from '../ports/index.ts';
import type { Entry } from '../ports/records.ts';
import { findMissing, keysOfFacts, readFacts, readInputs, readView, type JobView } from './facts.ts';
import { syncFlag } from './flags.ts';
import type { Engine, Reader } from './job-kind.ts';
import { newAdmission, rebuildIfReplaced, takeFreeTurn } from './rules/admission.ts';
import { isDone, type JobRecord } from './rules/job-record.ts';
import { admissionKey, jobKey, runKey } from './rules/keys.ts';
import { attemptMessage, lookMessage } from './rules/messages.ts';
import { decideJob, isOnHold, type Decision, type Effect } from './rules/readiness.ts';
import { RECORD_FORMAT, type AdmissionRecord, type JobRef } from './rules/records.ts';
import { leaveOut } from './rules/transitions.ts';
import { change, FAN_OUT, readAhead, readMany, save, type ReadPorts } from './store.ts';

/** Why jobs are being looked at. */
export interface Occasion {
  /** The input that has just been raised. */
  input?: string;
  /** The sweep found them quiet for too long, so any input may have changed unannounced. */
  swept?: boolean;
  /** The revision of their run, if the caller has it. */
  graph?: Graph;
}

/** Starts those of the jobs that are ready, and records what the others wait for. */
export async function decide(engine: Engine, refs: readonly JobRef[], occasion: Occasion = {}): Promise<void> {
  const looks = new Set<string>();
  await pMap(refs, (ref) => decideOne(engine, ref, occasion, looks), FAN_OUT);
  await sendLooks(engine, looks);
}

async function decideOne(engine: Engine, ref: JobRef, occasion: Occasion, looks: Set<string>): Promise<void> {
  for (;;) {
    const reader = await readAhead(engine, keysOfFacts(ref, occasion.graph));
    const view = await readView(reader, ref);
    if (!view) {
      if (await clearStray(engine, reader, ref)) continue;
      return;
    }
    const facts = await readFacts(reader, view, await readingsFor(engine, reader, view, occasion));
    const decision = decideJob(facts, { swept: occasion.swept, isStored: !!view.entry, ticket: engine.nonce() });
    const { isSaved } = await apply(engine, view, decision, looks);
    if (isSaved && !decision.again) return;
  }
}

/** Of the inputs that may have been replaced, and for a waiting job of one that is missing. */
async function readingsFor(engine: Engine, reader: Reader, view: JobView, { input, swept }: Occasion) {
  const { record, run, inputs } = view;
  const suspects = inputs.filter((one) => one.name === input || (swept && (one.watched || one.kind === 'files')));
  const readings = record.consumed ? await readInputs(reader, view, suspects) : [];
  if (record.state !== 'waiting' || isOnHold(run)) return readings;

  // A watch is written before its input is first read, so that no event can fall between the two.
  const watch = {
    format: RECORD_FORMAT,
    kind: 'watch',
    pipeline: run.pipeline,
    run: run.run,
    job: record.job,
  } as const;
  const unwatched = record.watching === run.revision ? [] : inputs.filter(({ watched }) => watched);
  await pMap(unwatched, ({ name }) => save(engine, { ...watch, input: name }, undefined), FAN_OUT);
  // The event is taken at its word for its own flag. If that has come down since, the job's claim will see.
  const missing = await findMissing(reader, view, input?.startsWith('flags/') ? input : undefined);
  return missing ? [...readings, missing] : readings;
}

/** For a record whose run has expired, or has moved to a revision without its job. True if it must be read again. */
async function clearStray(engine: Engine, reader: ReadPorts, ref: JobRef): Promise<boolean> {
  const [entry, run] = await readMany<JobRecord>(reader, [jobKey(ref), runKey(ref)]);
  if (!entry || (run && (isDone(entry.value) || entry.value.live))) return false;
  await (run ? save(engine, leaveOut(entry.value, engine.clock.now()), entry) : engine.records.delete([entry]));
  return true;
}

/** Writes the decision's record, if it has one, and then carries out its effects. Looks are left for the caller to send. */
export async function apply(
  ports: Ports,
  view: JobView,
  { record, effects }: Decision,
  looks: Set<string>,
): Promise<{ isSaved: boolean; entry?: Entry<JobRecord> }> {
  const entry = record ? await save(ports, record, view.entry) : view.entry;
  if (record && !entry) return { isSaved: false };
  const { pipeline, run } = view.run;

  async function carryOut(effect: Effect): Promise<unknown> {
    switch (effect.kind) {
      case 'publish':
        return entry && publishJob(ports, view.job, entry, view.run.revision);
      case 'look':
        return looks.add(effect.key);
      case 'syncFlag':
        return syncFlag(ports, effect.ref);
      case 'rebuild':
        return askForRebuild(ports, effect.ref, effect.admission);
      case 'takeTurn':
        return change<AdmissionRecord>(ports, admissionKey(pipeline), (admission = newAdmission(pipeline)) =>
          takeFreeTurn(admission, run),
        );
    }
  }
  await pMap(effects, carryOut, FAN_OUT);
  return { isSaved: true, entry };
}

export async function askForRebuild(ports: Ports, ref: JobRef, admission: AdmissionRecord): Promise<void> {
  for (;;) {
    const view = await readView(ports, ref);
    const record = view && rebuildIfReplaced(view, admission, ports.clock.now());
    if (!record) return;
    if (await save(ports, record, view.entry)) return sendLooks(ports, [jobKey(ref)]);
  }
}

/** Asks the dispatcher to look at records. A lost request only delays: the sweep looks too. */
export async function sendLooks({ bus }: Pick<Ports, 'bus'>, keys: Iterable<string>): Promise<void> {
  await pMap(new Set(keys), (key) => bus.publish('events', lookMessage(key)), FAN_OUT);
}

/** Starts a queued job of a run at `revision`, or calls the job function back to a running one. */
export async function publishJob(
  { bus }: Pick<Ports, 'bus'>,
  job: Job,
  { value: record, version }: Entry<JobRecord>,
  revision?: string,
): Promise<void> {
  const message = record.live
    ? attemptMessage(record, record.attempt, record.live.hop)
    : attemptMessage(record, record.attempt + 1, 0, revision === undefined ? undefined : { version, revision });
  await bus.publish(job.dedicated === undefined ? 'jobs' : `jobs-${job.dedicated}`, message);
}
