import type { Bucket } from '../ports/objects.ts';
import type { Entry } from '../ports/records.ts';
import type { ReadPorts } from './store.ts';

/** How many names in one folder are looked up singly. */
const SINGLY = 4;

export interface WalkPorts extends ReadPorts {
  statFlag: Bucket['stat'];
}

/**
 * Ports for one walk through the graph, such as `why`. A walk that keeps asking after the jobs or flags of one run gets
 * them from a list, so a chain of 500 takes a few round trips and not 500.
 */
export function readingAhead({ records, objects, clock }: ReadPorts): WalkPorts {
  const { flags } = objects;
  const getOne = async (key: string): Promise<Entry | undefined> => (await records.get([key]))[0];
  const getJob = lookUp(
    '|',
    getOne,
    async (prefix) => new Map((await records.list({ prefix })).map((entry) => [entry.key, entry])),
  );
  const getOther = lookUp('|', getOne);
  const statFlag = lookUp(
    '/',
    (name) => flags.stat(name),
    async (prefix) => new Map((await flags.list(prefix)).map((object) => [object.name, object])),
  );
  return {
    clock,
    records: {
      get: (keys) => Promise.all(keys.map((key) => (key.startsWith('job|') ? getJob : getOther)(key))),
      list: (query) => records.list(query),
      put: (...write) => records.put(...write),
      delete: (keys) => records.delete(keys),
    },
    objects,
    statFlag,
  };
}

/** Asks after each name once. */
function lookUp<T>(
  separator: string,
  one: (name: string) => Promise<T | undefined>,
  all?: (folder: string) => Promise<Map<string, T>>,
): (name: string) => Promise<T | undefined> {
  const singles = new Map<string, Promise<T | undefined>>();
  const folders = new Map<string, { asked: number; listing?: Promise<Map<string, T>> }>();
  return async (name) => {
    if (singles.has(name)) return singles.get(name);
    const prefix = name.slice(0, name.lastIndexOf(separator) + 1);
    const folder = folders.get(prefix) ?? { asked: 0 };
    folders.set(prefix, folder);
    if (all && ++folder.asked > SINGLY) return (await (folder.listing ??= all(prefix))).get(name);
    return singles.set(name, one(name)).get(name);
  };
}
