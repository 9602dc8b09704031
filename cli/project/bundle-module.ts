import { existsSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, join, resolve } from 'node:path';
import type * as Esbuild from 'esbuild';
import type { Bundle } from '../../lib/compiler/files.ts';
import { moduleName } from '../../lib/compiler/hash.ts';
import { UserError, type Place } from '../../lib/user-error.ts';

/** Lets the CommonJS packages in a bundle load Node's own modules. */
const BANNER =
  "import { createRequire as __createRequire } from 'node:module'; const require = __createRequire(process.execPath);";

/** A user's TypeScript and all that it imports, as one module. The name is the same on every machine. */
export function bundleModule(file: string, namedAt?: Place): Bundle {
  if (!existsSync(file)) throw new UserError(`There is no file ${file}.`, namedAt);
  // Loaded only now, so that a pipeline with no TypeScript does not pay for it.
  const esbuild = createRequire(import.meta.url)('esbuild') as typeof Esbuild;
  try {
    const { outputFiles, metafile } = esbuild.buildSync({
      absWorkingDir: resolve(dirname(file)),
      entryPoints: [`./${basename(file)}`],
      bundle: true,
      write: false,
      metafile: true,
      platform: 'node',
      format: 'esm',
      target: 'node20',
      banner: { js: BANNER },
      // So that an error can be given its line in the user's file.
      sourcemap: 'inline',
      sourcesContent: false,
      logLevel: 'silent',
    });
    if (!Object.values(metafile.outputs).some(({ exports }) => exports.includes('default'))) {
      throw new UserError('It has no default export. Write `export default function ...`.', { file });
    }
    const code = outputFiles[0]!.text;
    return { name: moduleName(code), code };
  } catch (error) {
    const [first] = (error as Partial<Esbuild.BuildFailure>).errors ?? [];
    if (!first) throw error;
    const { location } = first;
    throw new UserError(
      first.text,
      location ? { file: join(dirname(file), location.file), line: location.line } : { file },
    );
  }
}
