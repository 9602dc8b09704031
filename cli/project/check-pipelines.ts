import { type CheckCache, compileAndCheck, type Verdict } from '../../lib/compiler/checking/check.ts';
import { readProject, type ReadOptions } from './read-pipelines.ts';

/** Compiles the pipelines under `path` and checks their SQL. Only a path that holds no pipelines makes it throw. */
export function checkPipelines(path: string, options: ReadOptions = {}, cache?: CheckCache): Verdict {
  const { project, notes } = readProject(path, options);
  const verdict = compileAndCheck(project, cache);
  return { ...verdict, notes: [...verdict.notes, ...notes] };
}
