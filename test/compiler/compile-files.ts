import { compileAll } from './compiled.ts';

/** The manifests of pipelines given as `{name: {path: text}}`. */
export const compileFiles = (pipelines: Record<string, Record<string, string>>) => compileAll(pipelines).manifests;
