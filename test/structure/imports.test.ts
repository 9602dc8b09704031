import { describe, expect, test } from 'vitest';
import { REPOSITORY } from '../cli/noroshi.ts';
import { edgesOnCycles, importsOf, reachable, readSources, type Import, type Sources } from './import-graph.ts';

/** Each layer may import those listed for it, and whatever they may import. `lib` stands for its loose files. */
const LAYERS: Record<string, string[]> = {
  lib: [],
  'lib/time': ['lib'],
  'lib/ports': ['lib/time'],
  'lib/sql': ['lib/ports'],
  'lib/secrets': ['lib/sql'],
  'lib/compiler': ['lib/sql'],
  'lib/engine': ['lib/compiler'],
  'lib/jobs': ['lib/engine', 'lib/secrets'],
  'lib/google': ['lib/jobs'],
  'lib/local': ['lib/jobs'],
  'lib/frontends': ['lib/jobs'],
  'lib/api': ['lib/local'],
  functions: ['lib/google'],
  console: ['lib/frontends'],
  cli: ['console', 'lib/google', 'lib/local'],
};

/** The packages and Node modules that the rules may load. The linter limits `node:crypto` to hashing. */
const PURE_MODULES = ['croner', 'node:crypto', 'node:util'];

const ownImportsOf = (sources: Sources) => importsOf(sources).filter(({ to }) => to in sources);
const describeImport = ({ from, to }: Import) => `${from} imports ${to}`;

function layerOf(path: string) {
  const [top, second, ...rest] = path.split('/');
  return top === 'lib' && rest.length > 0 ? `lib/${second}` : top;
}

function importsAgainstLayers(sources: Sources) {
  const wrong = ownImportsOf(sources).filter(({ from, to }) => {
    const [own, other] = [layerOf(from), layerOf(to)];
    return own !== other && !reachable([own], (layer) => LAYERS[layer] ?? []).has(other);
  });
  return wrong.map(describeImport);
}

/**
 * The two folders that an import joins, taken where the paths part: `a/b/c/x.ts` to `a/d/y.ts` joins `a/b/` to `a/d/`.
 * A folder's own files count as one more of its sub-folders, `a/*`.
 */
function foldersJoinedBy({ from, to }: Import) {
  const [one, other] = [from, to].map((path) => path.split('/').slice(0, -1));
  let depth = 0;
  while (depth < one.length && one[depth] === other[depth]) depth++;
  const folderOf = (folders: string[]) => [...folders, '*'].slice(0, depth + 1).join('/');
  return { from: folderOf(one), to: folderOf(other) };
}

function cyclesBetweenFolders(sources: Sources) {
  const edges = ownImportsOf(sources).map((cause) => ({ ...foldersJoinedBy(cause), cause }));
  const between = edges.filter(({ from, to }) => from !== to);
  return edgesOnCycles(between).map(({ from, to, cause }) => `${from} -> ${to}: ${describeImport(cause)}`);
}

/** The analyser's types refer to each other, as queries and expressions do, so its files may share types both ways. */
function cyclesBetweenFiles(sources: Sources) {
  const isExcused = ({ from, isTypeOnly }: Import) => isTypeOnly && from.startsWith('lib/sql/analysis/');
  return edgesOnCycles(ownImportsOf(sources).filter((one) => !isExcused(one))).map(describeImport);
}

/** I/O goes through a module or through a port, and a port's answer has to be awaited. */
function ioLoadedByRules(sources: Sources) {
  const imports = importsOf(sources).filter(({ isTypeOnly }) => !isTypeOnly);
  const rules = Object.keys(sources).filter((path) => path.startsWith('lib/engine/rules/'));
  const loaded = reachable(rules, (file) => imports.filter(({ from }) => from === file).map(({ to }) => to));
  const doesIo = (name: string) =>
    name in sources ? /\b(async|await) |\bPromise\b|\.then\(/.test(sources[name]) : !PURE_MODULES.includes(name);
  return [...new Set([...rules, ...loaded])].filter(doesIo);
}

const SOURCES = readSources(REPOSITORY, ['cli', 'console', 'functions', 'lib']);

describe('in the source', () => {
  test('no import goes against the order of the layers', () => {
    expect(importsAgainstLayers(SOURCES)).toEqual([]);
  });

  test('no folders import each other, at any depth or through others', () => {
    expect(cyclesBetweenFolders(SOURCES)).toEqual([]);
  });

  test('no files import each other', () => {
    expect(cyclesBetweenFiles(SOURCES)).toEqual([]);
  });

  test("the engine's rules load nothing that does I/O", () => {
    expect(ioLoadedByRules(SOURCES)).toEqual([]);
  });
});

describe('a wrong import is found', () => {
  const adding = (file: string, line: string) => ({ ...SOURCES, [file]: `${line}\n${SOURCES[file] ?? ''}` });

  test.each([
    "import { kinds } from '../jobs/kinds.ts';",
    "import type {\n  Kinds,\n} from '../jobs/kinds.ts';",
    "import '../jobs/kinds.ts';",
    "export * from '../jobs/kinds.ts';",
    "const { kinds } = await import('../jobs/kinds.ts');",
    "type Kinds = typeof import('../jobs/kinds.ts');",
  ])('when the engine has %j', (line) => {
    expect(importsAgainstLayers(adding('lib/engine/new.ts', line))).toEqual([
      'lib/engine/new.ts imports lib/jobs/kinds.ts',
    ]);
  });

  test.each([
    ['console/new.ts', '../cli/main.ts'],
    ['functions/new.ts', '../lib/local/objects.ts'],
    ['lib/local/new.ts', '../google/ports.ts'],
    ['lib/unlisted/new.ts', '../digest.ts'],
  ])('when %s imports %s', (file, name) => {
    expect(importsAgainstLayers(adding(file, `import '${name}';`))).toHaveLength(1);
  });

  test('when a sub-folder imports from the folder that imports it', () => {
    const found = cyclesBetweenFolders(adding('lib/jobs/select/new.ts', "import '../kinds.ts';"));
    expect(found).toContain('lib/jobs/select -> lib/jobs/*: lib/jobs/select/new.ts imports lib/jobs/kinds.ts');
  });

  test('when three folders make a cycle, though no files do', () => {
    const sources = {
      'a/deep/one.ts': "import '../../b/one.ts';",
      'a/two.ts': '',
      'b/one.ts': "import '../c/one.ts';",
      'c/one.ts': "import '../a/two.ts';",
    };
    expect(cyclesBetweenFolders(sources).map((line) => line.split(':')[0])).toEqual(['a -> b', 'b -> c', 'c -> a']);
    expect(cyclesBetweenFiles(sources)).toEqual([]);
  });

  test('when two files share types both ways', () => {
    const sources = { 'a/x.ts': "import type { Y } from './y.ts';", 'a/y.ts': "import type { X } from './x.ts';" };
    expect(cyclesBetweenFiles(sources)).toHaveLength(2);
  });

  test('when a rule loads I/O, directly or through another file, but not when it takes only types', () => {
    const rule = 'lib/engine/rules/new.ts';
    expect(ioLoadedByRules(adding(rule, "import { read } from '../store.ts';"))).toContain('lib/engine/store.ts');
    expect(ioLoadedByRules(adding('lib/digest.ts', "import 'node:fs';"))).toEqual(['node:fs']);
    expect(ioLoadedByRules(adding(rule, "import type { Bus } from '../../ports/bus.ts';"))).toEqual([]);
  });
});
