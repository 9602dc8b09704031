import pMap from 'p-map';
import {
  chunksFolder,
  chunksPrefix,
  epochOf,
  EVERY_RUN,
  ledgerKey,
  ledgersPrefix,
  rejectsFolder,
  type LedgerRecord,
} from './records.ts';
import { newestByKey, type SourceFile } from './run-files.ts';
import { RECORD_FORMAT, type JobRef, type RunRef } from '../../engine/rules/job-record.ts';
import { change, FAN_OUT, read, save, type ReadPorts } from '../../engine/store.ts';
import type { Attempt } from '../../engine/job-kind.ts';
import { settingsDigest, type Ingest, type Loading } from './progress.ts';

/** Call after the commit and before the attempt ends, so that no later attempt can miss it. */
export async function recordCommit(
  { ports, ref, action, time }: Attempt<Ingest>,
  { pinned, rejects }: Loading,
): Promise<void> {
  const loadedAs = settingsDigest(action);
  const loaded = pinned.files.map((file) => ({ ...file, loadedAs }));
  const ledger = (run: string, files: SourceFile[]): LedgerRecord => ({
    format: RECORD_FORMAT,
    kind: 'ledger',
    ...ref,
    run,
    files: newestByKey(files),
    epoch: pinned.epoch + 1,
  });
  const isRecorded = (record?: LedgerRecord): boolean => (record?.epoch ?? 0) > pinned.epoch;
  if (action.spec.write === 'table') {
    if (isRecorded((await read<LedgerRecord>(ports, ledgerKey(ref)))?.value)) return;
    await change<LedgerRecord>(ports, ledgerKey({ ...ref, run: EVERY_RUN }), (record) =>
      ledger(EVERY_RUN, [...loaded, ...(record?.files ?? [])]),
    );
  }
  const own = [
    ...loaded.filter(({ period }) => action.spec.write === 'rows' || period === time.start),
    ...pinned.others,
  ];
  await change<LedgerRecord>(ports, ledgerKey(ref), (record) =>
    isRecorded(record) ? undefined : { ...ledger(ref.run, own), rejects, untidy: true },
  );
}

/** Removes the chunks that commits have left behind. The sweep calls it if the job's own call died first. */
export async function tidyChunks(ports: ReadPorts, ref: JobRef): Promise<void> {
  const entry = await read<LedgerRecord>(ports, ledgerKey(ref));
  if (!entry?.value.untidy) return;
  await deleteChunks(ports, ref, entry.value.epoch);
  await save(ports, { ...entry.value, untidy: undefined }, entry);
}

/** Records go first, so that none is left to vouch for an object that is gone. */
async function deleteChunks({ records, objects }: ReadPorts, ref: JobRef, beforeEpoch: number): Promise<void> {
  const [prefix, folder] = [chunksPrefix(ref), chunksFolder(ref)];
  const keys = (await records.list({ prefix })).map(({ key }) => key);
  await records.delete(keys.filter((key) => epochOf(key.slice(prefix.length)) < beforeEpoch));
  const staged = (await objects.work.list(folder)).filter(
    ({ name }) => epochOf(name.slice(folder.length)) < beforeEpoch,
  );
  await pMap(staged, ({ name }) => objects.work.delete(name), FAN_OUT);
}

/** For when the run expires. */
export async function forgetIngests({ records, objects }: ReadPorts, run: RunRef): Promise<void> {
  const everyJob = { ...run, job: undefined };
  const entries = await Promise.all(
    [chunksPrefix(everyJob), ledgersPrefix(run)].map((prefix) => records.list({ prefix })),
  );
  if (entries.flat().length === 0) return;
  const left = await Promise.all(
    [chunksFolder(everyJob), rejectsFolder(everyJob)].map((folder) => objects.work.list(folder)),
  );
  await pMap(left.flat(), ({ name }) => objects.work.delete(name), FAN_OUT);
  await records.delete(entries.flat().map(({ key }) => key));
}
