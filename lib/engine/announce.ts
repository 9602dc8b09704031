import type { Ports } from '../ports/index.ts';
import { flagName } from './rules/flags.ts';
import { isDone, type JobRecord, type JobRef } from './rules/job-record.ts';
import { busyGroup, jobKey, runKey } from './rules/keys.ts';
import { recoveryData } from './rules/messages.ts';
import type { RunRecord } from './rules/records.ts';
import { tendBackfill } from './backfill.ts';
import { likelyRevision, loadRevision } from './catalogue.ts';
import { decide, type Occasion } from './decide.ts';
import { syncFlag } from './flags.ts';
import { downstreamOf, watchersOf } from './lower.ts';
import { readRunStatus } from './run-status.ts';
import { tendSlots } from './slots.ts';
import { change, FAN_OUT, list, save } from './store.ts';
import { tendTurn } from './turns.ts';
import { readJobAndRun, type JobAndRun } from './view.ts';

/** Looks at the jobs that wait for this one's flag, which is up. Resolves to those that it queued. */
export async function tellDependants(
  ports: Ports,
  ref: JobRef,
  run?: RunRecord,
  alreadyRead?: Occasion['alreadyRead'],
): Promise<JobRef[]> {
  const input = flagName(ref);
  const sources = [downstreamOf(ports, ref, run), watchersOf(ports, input)];
  return (await Promise.all(sources.map(async (refs) => decide(ports, await refs, { input, alreadyRead })))).flat();
}

/**
 * Passes a job's news on to its flag, its dependants, the log and its run. The record stays unannounced until all
 * have heard, so the sweep makes up for an event that is lost. `raised` is an attempt whose flag is known to be up.
 */
export async function announce(ports: Ports, ref: JobRef, raised?: number): Promise<void> {
  for (;;) {
    const [{ entry, run }, dependants] = await Promise.all([
      readJobAndRun(ports, ref),
      raised === undefined ? undefined : readLikelyDependants(ports, ref),
    ]);
    if (!entry?.value.unannounced) return;
    const record = entry.value;
    let queued: JobRef[] = [];
    if (record.result && isDone(record)) {
      if (record.result.attempt !== raised) await syncFlag(ports, ref);
      queued = await tellDependants(ports, ref, run, record.attempt === raised ? dependants : undefined);
    } else if (record.state === 'failed' || record.state === 'stale') {
      alert(ports, record, record.state);
    }
    if (!(await save(ports, { ...record, unannounced: undefined }, entry))) continue;
    const goesOn = queued.some((other) => other.pipeline === ref.pipeline && other.run === ref.run);
    if (run) await settleRun(ports, run, goesOn);
    return;
  }
}

/** Read along with the job itself, which saves a round trip between one job and the next. */
async function readLikelyDependants(ports: Ports, { pipeline, run, job }: JobRef): Promise<Map<string, JobAndRun>> {
  const ids = (await likelyRevision(ports, pipeline))?.downstream(job).slice(0, FAN_OUT.concurrency) ?? [];
  const refs = ids.map((id) => ({ pipeline, run, job: id }));
  return new Map(await Promise.all(refs.map(async (ref) => [jobKey(ref), await readJobAndRun(ports, ref)] as const)));
}

function alert(ports: Ports, record: JobRecord, event: 'failed' | 'stale'): void {
  const { pipeline, run, job, attempt, error } = record;
  const line = error?.line === undefined ? '' : ` at line ${error.line}`;
  ports.log({
    severity: 'ERROR',
    event,
    incident: `${event}/${pipeline}/${run}/${job}/${attempt}`,
    pipeline,
    run,
    job,
    attempt,
    message: `${pipeline} ${run} ${job} ${event === 'failed' ? `failed${line}` : 'is stale'}: ${error?.message}`,
    recover: { topic: 'jobs', data: recoveryData(record) },
  });
}

/** Gives back what the run no longer needs: a slot, its place in a backfill, its turn. */
export async function settleRun(ports: Ports, run: RunRecord, goesOn = false): Promise<void> {
  const { pipeline } = run;
  const graph = await loadRevision(ports, pipeline, run.revision);
  if (graph.manifest.maxRunning !== undefined) await tendSlots(ports, pipeline);
  if (goesOn || !(graph.takesTurns || run.backfill !== undefined || run.overdue)) return;
  if ((await list(ports, { group: busyGroup(run), limit: 1 })).length > 0) return;

  if (run.overdue && (await readRunStatus(ports, run))?.state === 'succeeded') {
    await change<RunRecord>(ports, runKey(run), (record) => record && { ...record, overdue: undefined });
  }
  // The next run asks for the turn first, so that tables are not restored between two runs of a backfill.
  if (run.backfill !== undefined) await tendBackfill(ports, pipeline);
  if (graph.takesTurns) await tendTurn(ports, pipeline);
}
