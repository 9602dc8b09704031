import { readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';

/** The text of each file, by its path from the repository's root. */
export type Sources = Record<string, string>;

export interface Import {
  from: string;
  /** A path in the sources, or the name of a package or of one of Node's modules. */
  to: string;
  isTypeOnly: boolean;
}

export function readSources(root: string, folders: string[]): Sources {
  const paths = folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true, encoding: 'utf8' }).map((name) => join(folder, name)),
  );
  const files = paths.filter((path) => /\.tsx?$/.test(path));
  return Object.fromEntries(files.map((path) => [path.replaceAll(sep, '/'), readFileSync(join(root, path), 'utf8')]));
}

// A bundler's graph would leave out imports of types, so the text is searched. The formatter keeps it this regular.
const STATIC = /^(?:import|export) (?<type>type )?(?:[^;'=]*? from )?'(?<name>[^']+)'/gm;
const DYNAMIC = /\bimport\(\s*'(?<name>[^']+)'/g;

export function importsOf(sources: Sources): Import[] {
  return Object.entries(sources).flatMap(([from, text]) =>
    [...text.matchAll(STATIC), ...text.matchAll(DYNAMIC)].map(({ groups }) => {
      const { name, type } = groups!;
      const to = name.startsWith('.') ? posix.join(posix.dirname(from), name) : name;
      return { from, to, isTypeOnly: type !== undefined };
    }),
  );
}

/** All that can be reached from `starts` in one step or more. */
export function reachable(starts: string[], next: (node: string) => string[]): Set<string> {
  const found = new Set(starts.flatMap(next));
  for (const node of found) for (const neighbour of next(node)) found.add(neighbour);
  return found;
}

/** The edges that lie on a cycle. */
export function edgesOnCycles<Edge extends { from: string; to: string }>(edges: Edge[]): Edge[] {
  const targets = new Map<string, Set<string>>();
  for (const { from, to } of edges) targets.set(from, (targets.get(from) ?? new Set<string>()).add(to));
  const next = (node: string) => [...(targets.get(node) ?? [])];
  const reach = new Map([...targets.keys()].map((node) => [node, reachable([node], next)]));
  return edges.filter(({ from, to }) => reach.get(to)?.has(from));
}
