import { indexesOf } from '../../../lib/engine/rules/indexes.ts';
import { jobKey, jobsPrefix, keyOf, refOfKey } from '../../../lib/engine/rules/keys.ts';
import type { Entry, Indexes, RecordQuery } from '../../../lib/ports/records.ts';
import { DAY } from '../../../lib/time/duration.ts';
import { MemoryRecords } from '../../simulator/memory.ts';
import { Random } from '../../simulator/random.ts';

/** Records with a long past. Its jobs are copies of one day's, made as they are read, so millions take no room. */
export class History extends MemoryRecords {
  #model = '';
  #earliest = '';
  readonly #random = new Random(7);
  /** The keys under each prefix and in each group, so that a query need not look at all. */
  readonly #sets = new Map<string, Set<string>>();

  /** `earlier` are the days before `model`, newest first. */
  async repeat(model: string, earlier: string[]) {
    [this.#model, this.#earliest] = [model, earlier.at(-1)!];
    const earliest = { run: this.#earliest, start: Date.parse(this.#earliest) };
    for (const { value } of Array.from(this.stored.values())) {
      if (value.kind === 'pipeline') await this.keep({ ...value, earliest });
      if (value.kind === 'run' && value.run === model)
        for (const run of earlier) await this.keep(this.#copy(value, run));
    }
  }

  keep(record: any) {
    const key = keyOf(record);
    return this.put(key, record, indexesOf(record, record.changedAt), this.stored.get(key)?.version);
  }

  override put(key: string, value: object, indexes: Indexes, expected: string | undefined) {
    const prefixes = [...key.matchAll(/\|/g)].map(({ index }) => key.slice(0, index + 1));
    for (const name of [...prefixes, `group ${indexes.group}`])
      this.#sets.set(name, (this.#sets.get(name) ?? new Set<string>()).add(key));
    return super.put(key, value, indexes, expected);
  }

  override async get(keys: readonly string[]) {
    const originals = keys.map((key) => (this.#isCopied(key) ? jobKey({ ...refOfKey(key), run: this.#model }) : key));
    return (await super.get(originals)).map((entry, at) => entry && this.#entryAt(keys[at], entry));
  }

  override async list(query: RecordQuery): Promise<Entry[]> {
    if ('prefix' in query && this.#isCopied(query.prefix)) {
      const originals = await this.list({ prefix: jobsPrefix({ ...refOfKey(query.prefix), run: this.#model }) });
      return originals.map((entry) => this.#entryAt(query.prefix + refOfKey(entry.key).job, entry));
    }
    if (!('prefix' in query || 'group' in query)) return super.list(query);
    const few = new MemoryRecords();
    for (const key of this.#sets.get('prefix' in query ? query.prefix : `group ${query.group}`) ?? [])
      if (this.stored.has(key)) few.stored.set(key, this.stored.get(key)!);
    return few.list(query);
  }

  #isCopied(key: string) {
    const { run } = refOfKey(key);
    return key.startsWith('job|') && run < this.#model && run >= this.#earliest;
  }

  #entryAt(key: string, original: Entry): Entry {
    return key === original.key ? original : { ...original, key, value: this.#copy(original.value, refOfKey(key).run) };
  }

  #copy(record: any, run: string) {
    const agoMs = Date.parse(this.#model) - Date.parse(run);
    const copy = { ...record, run, changedAt: record.changedAt - agoMs, deadlineAt: undefined };
    if (record.kind === 'run') return { ...copy, openedAt: record.openedAt - agoMs };
    const [last] = record.history;
    const vary = (figure: number) => Math.round((figure * (0.8 + this.#random.next() * 0.3)) / (1 + agoMs / DAY / 400));
    const startedAt = last.startedAt - agoMs;
    const endedAt = startedAt + vary(last.endedAt - last.startedAt);
    const history = [{ ...last, startedAt, endedAt, rows: vary(last.rows), bytes: vary(last.bytes) }];
    return { ...copy, since: record.since - agoMs, history };
  }
}
