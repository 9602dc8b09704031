import pMap from 'p-map';
import { readWatches } from './facts.ts';
import type { Engine } from './job-kind.ts';
import type { JobRecord } from './rules/job-record.ts';
import { flagsPrefix, jobKey, jobsPrefix, runKey, watchGroup } from './rules/keys.ts';
import type { RunRecord, RunRef } from './rules/records.ts';
import { FAN_OUT, read, readMany, save } from './store.ts';

/** If the period is run again its attempts count from 1, and a reader that outlives it must not take them for the old. */
const EXPIRED = 'expired';

/**
 * Deletes all that is stored for a run that is `deleting`, and its own record last. Things are listed before the run is
 * checked and deleted only as they were listed, so a call that stalls takes nothing from a run that was opened anew.
 */
export async function deleteRun(engine: Engine, ref: RunRef): Promise<void> {
  const { records, objects } = engine;
  const stored = Object.values(engine.kinds).flatMap((kind) => kind.storedFor?.(ref) ?? []);
  const prefixes = [jobsPrefix(ref), ...stored.flatMap((kind) => kind.records)];
  const queries = [...prefixes.map((prefix) => ({ prefix })), { group: watchGroup(ref) }];
  for (;;) {
    const entries = (await Promise.all(queries.map((query) => records.list(query)))).flat();
    const inUse = stored.filter((kind) => entries.some(({ key }) => kind.records.some((one) => key.startsWith(one))));
    const files = await Promise.all(inUse.flatMap(({ folders }) => folders.map((folder) => objects.work.list(folder))));
    const flags = await objects.flags.list(flagsPrefix(ref));
    const readers = await readReaders(engine, ref);

    const run = await read<RunRecord>(engine, runKey(ref));
    if (run?.value.expiry !== 'deleting') return;
    if (entries.length + flags.length + readers.length === 0) return records.delete([run]);
    await pMap(files.flat(), ({ name, generation }) => objects.work.delete(name, generation), FAN_OUT);
    await records.delete(entries);
    await pMap(flags, ({ name, generation }) => objects.flags.delete(name, generation), FAN_OUT);
    await pMap(readers, ({ entry, consumed }) => save(engine, { ...entry.value, consumed }, entry), FAN_OUT);
  }
}

/** The jobs of other runs that still name a version of this run's flags, and what they are to name instead. */
async function readReaders(engine: Engine, ref: RunRef) {
  const keys = new Set((await readWatches(engine, ref)).map(jobKey));
  return (await readMany<JobRecord>(engine, [...keys])).flatMap((entry) => {
    const versions = Object.entries(entry?.value.consumed ?? {});
    const ours = versions.filter(([name, version]) => name.startsWith(flagsPrefix(ref)) && version !== EXPIRED);
    const consumed = Object.fromEntries([...versions, ...ours.map(([name]) => [name, EXPIRED] as const)]);
    return entry && ours.length > 0 ? [{ entry, consumed }] : [];
  });
}
