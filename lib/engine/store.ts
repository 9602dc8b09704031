import type { Ports } from '../ports/index.ts';
import type { Entry, RecordQuery } from '../ports/records.ts';
import { RECORD_FORMAT } from './rules/job-record.ts';
import { keyOf } from './rules/keys.ts';
import type { AnyRecord } from './rules/records.ts';
import { indexesOf } from './rules/wake.ts';
import { UserError } from '../user-error.ts';

/** All that reading the state of things needs. */
export type ReadPorts = Pick<Ports, 'records' | 'objects' | 'clock'>;

/** How many calls one handler has in flight when it fans out. */
export const FAN_OUT = { concurrency: 32 };

function checked<T extends AnyRecord>(entry: Entry): Entry<T> {
  const { format } = entry.value as { format: number };
  if (format > RECORD_FORMAT) {
    throw new UserError(`the record ${entry.key} has format ${format}, from a newer noroshi; upgrade this one`);
  }
  return entry as Entry<T>;
}

export async function readMany<T extends AnyRecord>(
  ports: ReadPorts,
  keys: string[],
): Promise<(Entry<T> | undefined)[]> {
  if (keys.length === 0) return [];
  return (await ports.records.get(keys)).map((entry) => entry && checked<T>(entry));
}

export async function read<T extends AnyRecord>(ports: ReadPorts, key: string): Promise<Entry<T> | undefined> {
  return (await readMany<T>(ports, [key]))[0];
}

export async function list<T extends AnyRecord>(ports: ReadPorts, query: RecordQuery): Promise<Entry<T>[]> {
  return (await ports.records.list(query)).map(checked<T>);
}

/** Compare-and-set. Undefined means that someone else wrote first. */
export async function save<T extends AnyRecord>(
  ports: ReadPorts,
  record: T,
  over: Entry<T> | undefined,
): Promise<Entry<T> | undefined> {
  const key = keyOf(record);
  const indexes = indexesOf(record, ports.clock.now());
  const value = { ...record, changedAt: indexes.changedAt, wakeAt: indexes.wakeAt };
  const version = await ports.records.put(key, value, indexes, over?.version);
  return version === undefined ? undefined : { key, value, version };
}

export interface Change<T> {
  /** As it now stands, changed or not. */
  entry: Entry<T> | undefined;
  changed: boolean;
}

/** Applies `next` to the latest record until the write holds. `next` returns undefined to leave it alone. */
export async function change<T extends AnyRecord>(
  ports: ReadPorts,
  from: string | Entry<T>,
  next: (record: T | undefined) => T | undefined,
): Promise<Change<T>> {
  const key = typeof from === 'string' ? from : from.key;
  let entry = typeof from === 'string' ? await read<T>(ports, key) : from;
  for (;;) {
    const record = next(entry?.value);
    if (!record) return { entry, changed: false };
    const saved = await save(ports, record, entry);
    if (saved) return { entry: saved, changed: true };
    entry = await read<T>(ports, key);
  }
}
