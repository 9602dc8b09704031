import { compile } from '../../lib/compiler/driver/compile.ts';

/** Compiles pipelines given as `{name: {path: text}}`. */
export function compileFiles(pipelines: Record<string, Record<string, string>>) {
  const sources = Object.entries(pipelines).map(([name, files]) => ({
    name,
    folder: name,
    configured: 'pipeline.yaml' in files,
    files: Object.keys(files).filter((path) => path.endsWith('.sql')),
    read: (path: string) => files[path],
    bundle(): never {
      throw new Error('these pipelines hold no TypeScript');
    },
  }));
  return compile(sources).manifests;
}
