import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Key, RootDatabase } from 'lmdb';
import { coalesce } from '../coalesce.ts';
import type { Entry, Indexes, RecordQuery, Records } from '../ports/records.ts';
import { UserError } from '../user-error.ts';
import { openLmdb } from './lmdb.ts';

const FORMAT = 1;
/** LMDB's limit on a key. Reading a longer one would throw. */
const KEY_BYTES = 1978;

interface Stored {
  value: object;
  indexes: Indexes;
  version: string;
}

export interface LocalRecords extends Records {
  close(): Promise<void>;
}

/**
 * Records in `<stateDir>/records.mdb`. A write is on disk when it resolves, and processes can share the file.
 *
 * The file holds `['record', key]` and, for each index, `[index, indexed value, key]`, so every query is one range.
 */
export function openLocalRecords(stateDir: string): LocalRecords {
  const file = join(stateDir, 'records.mdb');
  refuseIfLost(file, join(stateDir, 'buckets', 'flags'));
  const db = openLmdb(file);
  checkFormat(db, stateDir);
  // Writes made together share a transaction, and so one wait for the disk.
  const commit = coalesce((changes: ((version: string) => string | undefined)[]) => {
    return db.transactionSync(() => {
      const writes = (db.get('writes') as number | undefined) ?? 0;
      const results = changes.map((change, at) => change(String(writes + at + 1)));
      if (results.some(Boolean)) db.putSync('writes', writes + changes.length);
      return results;
    });
  }, 1000);

  return {
    async get(keys) {
      db.resetReadTxn();
      return keys.map((key) => (Buffer.byteLength(key) > KEY_BYTES ? undefined : entryAt(db, key)));
    },
    put: (key, value, indexes, expected) =>
      commit((version) => {
        const old = storedAt(db, key);
        if (old?.version !== expected) return undefined;
        db.putSync(['record', key], { value, indexes, version } satisfies Stored);
        reindex(db, key, old?.indexes, indexes);
        return version;
      }),
    async delete(entries) {
      await commit(() => {
        for (const { key, version } of entries) {
          const old = storedAt(db, key);
          if (old?.version !== version) continue;
          reindex(db, key, old.indexes, undefined);
          db.removeSync(['record', key]);
        }
        return undefined;
      });
    },
    async list(query) {
      db.resetReadTxn();
      return keysMatching(db, query).flatMap((key) => entryAt(db, key) ?? []);
    },
    close: () => db.close(),
  };
}

/** Flags alone may have been copied into a new folder. Beside a catalogue, they are those of its own runs. */
function refuseIfLost(file: string, bucket: string): void {
  // The records are looked for last, since a command that has just begun makes them before the others.
  if (!['catalogue', 'flags'].every((folder) => existsSync(join(bucket, folder))) || existsSync(file)) return;
  throw new UserError(
    'This file is missing, though jobs have run here. Without it, a job that is not safe to repeat could run twice. ' +
      'Put back a copy of it, or move the folder buckets/flags/flags away, which forgets the runs.',
    { file },
  );
}

function checkFormat(db: RootDatabase, stateDir: string): void {
  const format: unknown = db.get('format');
  if (format === undefined) db.putSync('format', FORMAT);
  else if (format !== FORMAT) {
    throw new UserError(
      `this state is in format ${JSON.stringify(format)}, and this version of noroshi reads format ${FORMAT}. ` +
        'Use the version that wrote it, or another --state folder.',
      { file: stateDir },
    );
  }
}

function storedAt(db: RootDatabase, key: string): Stored | undefined {
  return db.get(['record', key]) as Stored | undefined;
}

function entryAt(db: RootDatabase, key: string): Entry | undefined {
  const stored = storedAt(db, key);
  return stored && { key, value: stored.value, version: stored.version };
}

function reindex(db: RootDatabase, key: string, before: Indexes | undefined, after: Indexes | undefined): void {
  for (const index of ['wakeAt', 'group', 'rank', 'changedAt'] as const) {
    const [was, is] = [before?.[index], after?.[index]];
    if (was === is) continue;
    if (was !== undefined) db.removeSync([index, was, key]);
    if (is !== undefined) db.putSync([index, is, key], 0);
  }
}

function keysMatching(db: RootDatabase, query: RecordQuery): string[] {
  const { start, reverse, within } = rangeOf(query);
  const keys: string[] = [];
  for (const found of db.getKeys({ start, reverse })) {
    if (keys.length === query.limit || !Array.isArray(found) || found[0] !== start[0] || !within(found[1])) break;
    const key = found.at(-1) as string;
    if (!('after' in query) || key !== query.after) keys.push(key);
  }
  return keys;
}

interface Range {
  start: [string, ...Key[]];
  reverse?: boolean;
  within: (indexed: Key | undefined) => boolean;
}

const LAST_CHARACTER = '\u{10FFFF}';
const isInOrder = (a: string, b: string): boolean => Buffer.compare(Buffer.from(a), Buffer.from(b)) <= 0;

function rangeOf(query: RecordQuery): Range {
  if ('ranks' in query || 'groups' in query) {
    const [index, { from, to }] = 'ranks' in query ? ['rank', query.ranks] : ['group', query.groups];
    const reverse = 'ranks' in query && query.descending;
    const within = (found: Key | undefined): boolean =>
      isInOrder(from, found as string) && isInOrder(found as string, to);
    return { start: reverse ? [index, to, LAST_CHARACTER] : [index, from], reverse, within };
  }
  if ('group' in query) return { start: ['group', query.group], within: (group) => group === query.group };
  if ('wakeBy' in query) return { start: ['wakeAt'], within: (wakeAt) => (wakeAt as number) <= query.wakeBy };
  if ('changedSince' in query) return { start: ['changedAt', query.changedSince], within: () => true };
  const { prefix, after = '' } = query;
  const first = isInOrder(after, prefix) ? prefix : after;
  return { start: first ? ['record', first] : ['record'], within: (key) => (key as string).startsWith(prefix) };
}
