import { readFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { digest } from '../../lib/digest.ts';

export interface Sabotage {
  file: string;
  /** Source text to take out, and what to put in its place. Any run of white space matches any other. */
  find: string;
  put: string;
}

/** A copy of a module, and of all that it imports, with one safeguard taken out of the product. */
export async function sabotaged(entry: string, { file, find, put }: Sabotage) {
  const pattern = new RegExp(find.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&').replace(/\s+/g, '\\s+'));
  const source = readFileSync(file, 'utf8');
  if (!pattern.test(source)) throw new Error(`${file} no longer holds: ${find}`);
  const outfile = resolve(join('node_modules', '.cache', 'sabotaged', `${digest(entry, file, find)}.mjs`));
  await build({
    entryPoints: [entry],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
    plugins: [
      {
        name: 'sabotage',
        setup: (builder) =>
          builder.onLoad({ filter: /\.ts$/ }, ({ path }) =>
            path === resolve(file) ? { contents: source.replace(pattern, () => put), loader: 'ts' } : undefined,
          ),
      },
    ],
  });
  return import(pathToFileURL(outfile).href);
}
