import { patternOf, placedName } from '../../../compiler/ingest/file-names.ts';
import type { Manifest } from '../../../compiler/manifest.ts';
import { fillPattern } from '../../../time/pattern.ts';
import { runAt, runOf } from '../../../time/runs.ts';
import { UserError } from '../../../user-error.ts';
import { arrivalsOf, patternsOf } from './matching.ts';

interface DropRequest {
  /** The file's path on disk, with `/`. */
  path: string;
  as?: string;
  run?: string;
  now: number;
}

/** What to call a file in the raw bucket so that it reaches an ingest, and the run that was asked for. */
export function nameToDropAs(manifests: Manifest[], { path, as, run, now }: DropRequest): string {
  const all = manifests.flatMap((manifest) => patternsOf(manifest).map(({ pattern }) => ({ manifest, pattern })));
  if (all.length === 0) throw new UserError('There is no `ingest:` block. `noroshi drop --suggest FILE` prints one.');
  const segments = path.split('/');
  const base = segments.at(-1)!;
  const isMatched = (name: string): boolean => arrivalsOf(manifests, { name, createdAt: now }).length > 0;

  // Try three names in turn: the end of the file's own path, its base name in a pattern's folder, and a name made up
  // from the pattern.
  const own = segments.map((_, at) => segments.slice(at).join('/')).filter((name) => !/^\.{0,2}\//.test(name));
  const filed = all.map(({ pattern }) => (/^[^{*]*\//.exec(pattern)?.[0] ?? '') + base);
  const mayInvent = run !== undefined || all.every(({ pattern }) => !/[{*]/.test(pattern));
  const invented = mayInvent && all.length === 1 ? [inventName(all[0]!.manifest, all[0]!.pattern, base, run, now)] : [];
  const choices = as === undefined ? [own.filter(isMatched).slice(-1), filed, invented] : [[as]];
  const [name, rival] =
    choices.map((names) => [...new Set(names)].filter(isMatched)).find(({ length }) => length > 0) ?? [];
  if (name === undefined) {
    const patterns = all.map(({ pattern }) => pattern).join(', ');
    throw new UserError(
      `${as ?? base} matches the files of no ingest (${patterns}). Give it a name that does with --as.`,
    );
  }
  if (rival !== undefined) throw new UserError(`${base} could be ${name} or ${rival}. Choose with --as.`);
  return run === undefined ? name : nameForRun(manifests, name, run, now);
}

function inventName(
  { calendar }: Manifest,
  pattern: string,
  base: string,
  run: string | undefined,
  now: number,
): string {
  const stem = base.replace(/\..*$/, '');
  const filled = fillPattern(pattern, run === undefined ? runAt(calendar, now) : runOf(calendar, run));
  const hasPlaceholder = patternOf(pattern).parts.some(({ kind }) => kind === 'name');
  // Never make up a name that holds a key: a wrong key would replace the wrong rows, or none.
  return hasPlaceholder
    ? ''
    : filled
        .replaceAll('**/', '')
        .replace(/\*+/, () => stem)
        .replaceAll('*', '');
}

function nameForRun(manifests: Manifest[], name: string, run: string, now: number): string {
  const arrivals = arrivalsOf(manifests, { name, createdAt: now });
  const stray = arrivals.find(({ manifest, time }) => runOf(manifest.calendar, run).id !== time.id);
  if (!stray) return name;
  if (stray.isDated)
    throw new UserError(`By its name, ${name} is for ${stray.time.id} and not ${run}. Rename it with --as.`);
  return placedName(runOf(stray.manifest.calendar, run).id, name);
}
