import type { Entry, RecordQuery, RecordReader } from '../../lib/ports/records.ts';
import { MINUTE } from '../../lib/time/duration.ts';
import { Memo } from './memo.ts';

/** Now and then a longer look back finds a write that landed late, or that came from a clock far from ours. */
const LONG_LOOK = { everyMs: MINUTE, backMs: 2 * MINUTE };

const folderOf = (key: string): string => key.slice(0, key.lastIndexOf('|') + 1);

/**
 * A read-only copy of the records that have been asked for. Each is read once, and `follow` keeps it current, so the
 * engine's own readers can be run again and again at no cost. It does not learn of deletions.
 */
export class Mirror implements RecordReader {
  /** Counts the changes seen. */
  changes = 0;
  size = 0;
  readonly #source: RecordReader;
  readonly #skewMs: number;
  readonly #onEntry: (entry: Entry) => void;
  readonly #folders = new Map<string, Map<string, Entry>>();
  readonly #reading = new Map<string, Promise<unknown>>();
  /** Keys that have no record, and folders that are here whole. */
  readonly #settled = new Set<string>();
  readonly #queries = new Memo();
  #followedAt: number;
  #lookedLongAt: number;

  /** `skewMs` is how far a record's `changedAt` may lag behind the moment, by our clock, at which it can be read. */
  constructor(source: RecordReader, now: number, skewMs: number, onEntry: (entry: Entry) => void) {
    this.#source = source;
    this.#followedAt = this.#lookedLongAt = now;
    this.#skewMs = skewMs;
    this.#onEntry = onEntry;
  }

  /** Calls must not overlap, or an older answer could overwrite a newer one. */
  async follow(now: number): Promise<void> {
    const isLong = now - this.#lookedLongAt >= LONG_LOOK.everyMs;
    const changedSince = this.#followedAt - Math.max(isLong ? LONG_LOOK.backMs : 0, this.#skewMs);
    for (const entry of await this.#source.list({ changedSince })) {
      if (this.#peek(entry.key)?.version === entry.version) continue;
      this.#keep(entry);
      this.changes++;
    }
    this.#followedAt = now;
    if (isLong) this.#lookedLongAt = now;
  }

  /** Brings in what a query finds, the first time that it is asked for. */
  load(query: RecordQuery): Promise<void> {
    return this.#queries.once(JSON.stringify(query), async () => this.#fill(await this.#source.list(query)));
  }

  /** What is here of the records whose keys are `folder` and one more segment, in key order. */
  known(folder: string): Entry[] {
    return inKeyOrder([...(this.#folders.get(folder)?.values() ?? [])]);
  }

  isWhole(folder: string): boolean {
    return this.#settled.has(folder);
  }

  async get(keys: readonly string[]): Promise<(Entry | undefined)[]> {
    const unknown = keys.filter((key) => !this.#peek(key) && !this.#settled.has(key) && !this.isWhole(folderOf(key)));
    const unasked = unknown.filter((key) => !this.#reading.has(key));
    if (unasked.length > 0) {
      const reading = this.#read(unasked).finally(() => unasked.forEach((key) => this.#reading.delete(key)));
      for (const key of unasked) this.#reading.set(key, reading);
    }
    await Promise.all(new Set(unknown.flatMap((key) => this.#reading.get(key) ?? [])));
    return keys.map((key) => this.#peek(key));
  }

  async list(query: RecordQuery): Promise<Entry[]> {
    const isOfFolders = 'prefix' in query && query.prefix.endsWith('|') && !query.after && query.limit === undefined;
    if (!isOfFolders) return this.#source.list(query);
    await this.load({ prefix: query.prefix });
    this.#settled.add(query.prefix);
    const within = [...this.#folders].filter(([folder]) => folder.startsWith(query.prefix));
    return inKeyOrder(within.flatMap(([, entries]) => [...entries.values()]));
  }

  async #read(keys: string[]): Promise<void> {
    const entries = await this.#source.get(keys);
    this.#fill(entries.filter((entry) => entry !== undefined));
    for (const [at, key] of keys.entries()) if (!entries[at]) this.#settled.add(key);
  }

  /** Only `follow` replaces a record: it may have brought a newer one while this answer was on its way. */
  #fill(entries: Entry[]): void {
    for (const entry of entries) if (!this.#peek(entry.key)) this.#keep(entry);
  }

  #peek(key: string): Entry | undefined {
    return this.#folders.get(folderOf(key))?.get(key);
  }

  #keep(entry: Entry): void {
    const folder = this.#folders.get(folderOf(entry.key)) ?? new Map<string, Entry>();
    if (!folder.has(entry.key)) this.size++;
    this.#folders.set(folderOf(entry.key), folder.set(entry.key, entry));
    this.#onEntry(entry);
  }
}

function inKeyOrder(entries: Entry[]): Entry[] {
  return entries.sort((a, b) => (a.key < b.key ? -1 : 1));
}
