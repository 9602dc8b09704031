import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

/** A file that ships with noroshi, wherever the package is installed. */
export function packagePath(...segments: string[]): string {
  return join(dirname(createRequire(import.meta.url).resolve('noroshi/package.json')), ...segments);
}
