import pMap from 'p-map';
import type { Ports } from '../ports/index.ts';
import { flagName, flagsPrefix } from './rules/flags.ts';
import type { JobRecord, JobRef, RunRef } from './rules/job-record.ts';
import { jobKey, runKey, watchFolderPrefix, watchPrefix } from './rules/keys.ts';
import type { RunRecord, WatchRecord } from './rules/records.ts';
import { invalidate } from './rules/transitions.ts';
import { loadRevision } from './catalogue.ts';
import { syncFlag } from './flags.ts';
import { sendLooks } from './send.ts';
import { change, FAN_OUT, list, read, type ReadPorts } from './store.ts';

export async function watchersOf(ports: ReadPorts, input: string): Promise<JobRef[]> {
  const watches = await list<WatchRecord>(ports, { prefix: watchPrefix(input) });
  return watches.map(({ value: { pipeline, run, job } }) => ({ pipeline, run, job }));
}

/** Every watch on any flag of a run. */
export async function watchesOn(ports: ReadPorts, { pipeline, run }: RunRef): Promise<WatchRecord[]> {
  const watches = await list<WatchRecord>(ports, { prefix: watchFolderPrefix(flagsPrefix(pipeline, run)) });
  return watches.map(({ value }) => value);
}

export async function downstreamOf(
  ports: ReadPorts,
  { pipeline, run, job }: JobRef,
  known?: RunRecord,
): Promise<JobRef[]> {
  const open = known ?? (await read<RunRecord>(ports, runKey({ pipeline, run })))?.value;
  if (!open) return [];
  const graph = await loadRevision(ports, pipeline, open.revision);
  return graph.downstream(job).map((id) => ({ pipeline, run, job: id }));
}

/** The jobs of open runs, in any pipeline, that wait for this one. */
async function dependantsOf(ports: ReadPorts, ref: JobRef): Promise<JobRef[]> {
  return (await Promise.all([downstreamOf(ports, ref), watchersOf(ports, flagName(ref))])).flat();
}

/**
 * Takes down the flags of these jobs and of all that was built on them. Each stays marked `lowering` until the whole
 * cascade is down, so none runs early, and whoever finds a mark can finish the work.
 */
export async function lower(ports: Ports, roots: JobRecord[]): Promise<void> {
  const lowered = new Map(roots.map((record) => [jobKey(record), record]));
  const withNews = new Set<string>();

  async function lowerOne(parent: JobRecord): Promise<JobRecord[]> {
    await syncFlag(ports, parent);
    const found: JobRecord[] = [];
    for (const ref of await dependantsOf(ports, parent)) {
      const { entry, changed } = await change<JobRecord>(ports, jobKey(ref), (record) =>
        record && isBuiltOn(record, parent) ? invalidate(record, flagName(parent), ports.clock.now()) : undefined,
      );
      if (changed && entry?.value.unannounced) withNews.add(entry.key);
      if (entry?.value.lowering === undefined || lowered.has(entry.key)) continue;
      lowered.set(entry.key, entry.value);
      found.push(entry.value);
    }
    return found;
  }

  for (let level = roots; level.length > 0;) level = (await pMap(level, lowerOne, FAN_OUT)).flat();
  await pMap(
    lowered,
    ([key, { lowering }]) =>
      change<JobRecord>(ports, key, (record) =>
        record && record.lowering === lowering ? { ...record, lowering: undefined } : undefined,
      ),
    FAN_OUT,
  );
  await sendLooks(ports, withNews);
}

function isBuiltOn(record: JobRecord, parent: JobRecord): boolean {
  if (!record.consumed) return record.state === 'queued';
  // A cascade that stalled must spare what has since been built on a later attempt.
  return !(Number(record.consumed[flagName(parent)]) > (parent.lowering ?? 0));
}
