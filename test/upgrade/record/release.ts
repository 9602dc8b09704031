// The code of the release that is being recorded.
import { execFileSync } from 'node:child_process';
import { register } from 'node:module';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

export const CHECKOUT = resolve(process.argv[2] ?? '');
export const CLI = join(CHECKOUT, 'dist/cli.js');

/** Files move between releases, so an export is found by its name. */
export async function exported(name: string, folders = ['cli', 'functions', 'lib']): Promise<any> {
  const pattern = `^export (async )?(function|const) ${name}[ (:<]`;
  const found = execFileSync('git', ['grep', '-lE', pattern, '--', ...folders], { cwd: CHECKOUT, encoding: 'utf8' });
  const [file, ...others] = found.trim().split('\n');
  if (others.length > 0) throw new Error(`Several files export ${name}:\n${found}`);
  return (await import(pathToFileURL(join(CHECKOUT, file)).href))[name];
}

// The tests' helpers tidy up through vitest, which is not running here.
const cleanUps: (() => unknown)[] = [];
Object.assign(globalThis, { cleanUps });
const moduleOf = (source: string) => `data:text/javascript,${encodeURIComponent(source)}`;
const vitest = moduleOf('export const onTestFinished = (cleanUp) => cleanUps.push(cleanUp);');
register(
  moduleOf(`export const resolve = (name, context, next) => next(name === 'vitest' ? "${vitest}" : name, context);`),
);

export async function cleanUp() {
  while (cleanUps.length > 0) await cleanUps.pop()!();
}
