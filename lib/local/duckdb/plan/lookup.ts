import type { Environment } from '../bind/scope.ts';
import { datasetKey, displayName, objectKey, type Catalog, type Defaults, type Entry } from '../catalog.ts';
import { fail } from '../../../sql/error.ts';
import type { Lookup } from './plan.ts';

interface Surroundings extends Pick<Environment, 'now' | 'variable' | 'parameter' | 'system'> {
  catalog: Catalog;
  temporary: Catalog;
  defaults: Defaults;
}

export function createLookup({ catalog, temporary, defaults, ...script }: Surroundings): Lookup {
  const seen: Lookup['seen'] = new Map();

  function get(key: string): Entry | undefined {
    const entry = temporary.get(key) ?? catalog.get(key);
    seen.set(key, entry);
    return entry;
  }

  function key(path: string[], isRoutine: boolean, isTemporary?: boolean): string {
    const inSession = path.length === 2 && path[0]!.toUpperCase() === '_SESSION';
    if (isTemporary && path.length > 1 && !inSession) fail(`A temporary name cannot be qualified: ${path.join('.')}`);
    const own = isRoutine ? `.${path.at(-1)!.toLowerCase()}()` : `.${path.at(-1)}`;
    if (inSession || (isTemporary ?? (path.length === 1 && temporary.has(own)))) return own;
    return isRoutine ? `${objectKey(path, defaults, 'Routine')}()` : objectKey(path, defaults);
  }

  const keysFrom = (prefix: string): string[] => [...catalog.keys()].filter((name) => name.startsWith(prefix)).sort();

  return {
    ...script,
    seen,
    get,
    key,
    keysFrom,
    datasetKey: (path) => datasetKey(path, defaults),
    table(path) {
      const name = key(path, false);
      return { key: name, entry: get(name) ?? fail(`Not found: Table ${displayName(name)}`) };
    },
    tablesFrom(path) {
      const names = keysFrom(objectKey([...path.slice(0, -1), `${path.at(-1)}*`], defaults).slice(0, -1));
      return names.filter((name) => !name.endsWith('()')).map((name) => ({ key: name, entry: get(name)! }));
    },
    routine(path) {
      const name = key(path, true, path.length === 1 && !defaults.dataset ? true : undefined);
      const entry = get(name);
      return entry && { key: name, entry };
    },
  };
}
