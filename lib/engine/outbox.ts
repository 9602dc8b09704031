// Acts on a job's outbox. That is emptied only when all of it is done, so the sweep makes up for a call that dies.
import pMap from 'p-map';
import type { Ports } from '../ports/index.ts';
import { endFollowers } from './batches.ts';
import { loadRevision } from './catalogue.ts';
import { decide, wakeReaders } from './decide.ts';
import { raiseFlag, sendLooks, syncFlag } from './effects.ts';
import { downstreamOf, ifOpen, readDependants, readJobAndRun, readWatches, type JobAndRun } from './facts.ts';
import type { Engine } from './job-kind.ts';
import { noteLookback } from './lookback.ts';
import { adviceInAlert, repairOf } from './rules/faults.ts';
import { attemptOf, isDone, warningsOf, type JobRecord } from './rules/job-record.ts';
import { admissionKey, flagName, jobKey, readersKey, runKey } from './rules/keys.ts';
import { recoveryData } from './rules/messages.ts';
import type { JobRef, RunRecord } from './rules/records.ts';
import { afterLowering, invalidate, withOutbox } from './rules/transitions.ts';
import { loggableFailure } from './rules/withheld.ts';
import { change, FAN_OUT, readMany, save, WIDE_FAN_OUT } from './store.ts';
import { outdateReaders } from './window-readers.ts';

/**
 * Resolves to the job's run if there was news for it. `ended` is the record as its attempt has just left it, which
 * saves reading it and its flag.
 */
export async function flushOutbox(engine: Engine, ref: JobRef, ended?: JobAndRun): Promise<RunRecord | undefined> {
  for (let known = ended; ; known = undefined) {
    const { entry, run } = known ?? (await readJobAndRun(engine, ref));
    if (!entry?.value.outbox) return undefined;
    const record = entry.value;
    if (entry.value.outbox.lower !== undefined) {
      await lower(engine, [record]);
      continue;
    }
    if (entry.value.outbox.lookedBack !== undefined) {
      await followOutdated(engine, await noteLookback(engine, record));
      await save(engine, withOutbox(record, { lookedBack: undefined }), entry);
      continue;
    }
    const isNew = known !== undefined && record.result?.attempt === record.attempt;
    if (record.result && isDone(record)) {
      if (!(isNew && (await raiseFlag(engine, record, '0')))) await syncFlag(engine, ref);
      await tellDependants(engine, ref, run);
      warn(engine, record);
    } else if (record.state === 'failed' || record.state === 'stale') {
      alert(engine, record, record.state);
    }
    if (record.outbox?.followers) await flushFollowers(engine, record);
    // If the run has moved to another revision meanwhile, the job may have other dependants.
    const [runEntry, readers] = await readMany(engine, [runKey(ref), readersKey(ref)]);
    const latest = ifOpen(runEntry?.value as RunRecord | undefined);
    const isTold = !record.result || latest?.revision === run?.revision;
    const news = record.outbox?.wrote ? 'wrote' : record.outbox?.rewritten && 'rewritten';
    if (readers && news) await followOutdated(engine, await outdateReaders(engine, [record], news));
    if (isTold && (await save(engine, { ...record, outbox: undefined }, entry))) {
      if (readers) await wakeReaders(engine, ref);
      return latest;
    }
    // The result may have been withdrawn while this call was on its way to raise the flag.
    if (isNew) await syncFlag(engine, ref);
  }
}

/** Only the leader's run is settled afterwards, which is enough to move the turn and the backfill on. */
async function flushFollowers(engine: Engine, leader: JobRecord): Promise<void> {
  async function flush({ ref, ended }: { ref: JobRef; ended?: JobAndRun }): Promise<void> {
    await flushOutbox(engine, ref, ended);
    if (!ended?.entry || !isDone(ended.entry.value)) await decide(engine, [ref]);
  }
  await pMap(await endFollowers(engine, leader), flush, WIDE_FAN_OUT);
}

/** Looks at the jobs that wait for this one's flag, which is up. */
export async function tellDependants(engine: Engine, ref: JobRef, run: RunRecord | undefined): Promise<void> {
  const input = flagName(ref);
  const graph = run && (await loadRevision(engine, run.pipeline, run.revision));
  await Promise.all([
    decide(engine, downstreamOf(ref, graph), { input, graph }),
    readWatches(engine, input).then((watchers) => decide(engine, watchers, { input })),
  ]);
}

/** Takes down the flags of jobs whose windows have changed, and then has them looked at. */
export async function followOutdated(ports: Ports, records: JobRecord[]): Promise<void> {
  await lower(
    ports,
    records.filter(({ outbox }) => outbox?.lower !== undefined),
  );
  await sendLooks(ports, records.map(jobKey));
}

/** Logs the job's warnings. A rebuild finds the same ones again, so it logs none. */
function warn(ports: Ports, record: JobRecord): void {
  const { pipeline, run, job, attempt, result } = record;
  const warnings = warningsOf(record);
  if (!warnings || result?.attempt !== attempt) return;
  const message = `${pipeline} ${run} ${job} warns: ${warnings.map((one) => one.message).join('; ')}`;
  const incident = `warned/${pipeline}/${run}/${job}/${attempt}`;
  ports.log({ severity: 'WARNING', event: 'warned', incident, pipeline, run, job, attempt, message });
}

function alert(ports: Ports, record: JobRecord, event: 'failed' | 'stale'): void {
  const { pipeline, run, job, attempt, error } = record;
  const line = error?.line === undefined ? '' : ` at line ${error.line}`;
  const { batch, endedAt } = record.history.at(-1) ?? {};
  // The runs of a batch fail together, which is one incident.
  const subject =
    batch && endedAt === record.since ? `${batch.first}/${job}/${batch.nonce}` : `${run}/${job}/${attempt}`;
  const mayHaveWritten = record.outbox?.wrote === attempt;
  const advice = error && event === 'failed' ? adviceInAlert(repairOf(record, error, mayHaveWritten)) : '';
  const cause = error && loggableFailure(error) + advice;
  ports.log({
    severity: 'ERROR',
    event,
    incident: `${event}/${pipeline}/${subject}`,
    pipeline,
    run,
    job,
    attempt,
    message: `${pipeline} ${run} ${job} ${event === 'failed' ? `failed${line}` : 'is stale'}: ${cause}`,
    recover: { topic: 'jobs', data: recoveryData(record) },
  });
}

/**
 * Takes down the flags of these jobs and of all that was built on them. Each keeps `lower` in its outbox until all are
 * down, so none runs early, and whoever finds one can finish the work.
 */
export async function lower(ports: Ports, roots: JobRecord[]): Promise<void> {
  const lowered = new Map(roots.map((record) => [jobKey(record), record]));
  const withNews = new Set<string>();

  function isNewlyLowered(record: JobRecord): boolean {
    if (record.outbox?.lower === undefined || lowered.has(jobKey(record))) return false;
    lowered.set(jobKey(record), record);
    return true;
  }

  async function lowerOne(parent: JobRecord): Promise<JobRecord[]> {
    await syncFlag(ports, parent);
    const found: JobRecord[] = [];
    for (const ref of await readDependants(ports, parent)) {
      const { entry, changed } = await change<JobRecord>(ports, jobKey(ref), (record) =>
        record && isBuiltOn(record, parent) ? invalidate(record, ports.clock.now(), flagName(parent)) : undefined,
      );
      if (changed && entry?.value.outbox?.announce) withNews.add(entry.key);
      if (entry && isNewlyLowered(entry.value)) found.push(entry.value);
    }
    return found;
  }

  for (let level = roots; level.length > 0;) {
    const dependants = (await pMap(level, lowerOne, FAN_OUT)).flat();
    const readers = await outdateReaders(ports, level, 'lower');
    for (const reader of readers) withNews.add(jobKey(reader));
    level = [...dependants, ...readers.filter(isNewlyLowered)];
  }
  async function clear([key, { outbox }]: [string, JobRecord]): Promise<void> {
    const { changed, entry } = await change<JobRecord>(ports, key, (record) =>
      record && record.outbox?.lower === outbox?.lower ? afterLowering(record, ports.clock.now()) : undefined,
    );
    if (changed && entry?.value.outbox) withNews.add(key);
  }
  await pMap(lowered, clear, FAN_OUT);
  // These jobs have been counting as busy, so their runs may have kept a turn that they no longer need.
  const admissions = Array.from(lowered.values(), ({ pipeline }) => admissionKey(pipeline));
  await sendLooks(ports, [...withNews, ...admissions]);
}

function isBuiltOn(record: JobRecord, parent: JobRecord): boolean {
  if (!record.consumed) return record.state === 'queued' || record.obstacle?.kind === 'batch';
  // A call that stalled must spare what has since been built on a later attempt.
  return !(attemptOf(record.consumed[flagName(parent)]) > (parent.outbox?.lower ?? 0));
}
