import { join, sep } from 'node:path';
import { compile, type Compiled, type CompileOptions } from '../../lib/compiler/driver/compile.ts';
import type { PipelineFiles } from '../../lib/compiler/files.ts';
import { bundleModule } from './bundle-module.ts';
import { findSiblings, type PipelineFolder, surveyPipelines } from './find-pipelines.ts';
import { readText } from './read-text.ts';

function sourceOf(pipeline: PipelineFolder): PipelineFiles {
  const { folder } = pipeline;
  return {
    ...pipeline,
    folder: folder.replaceAll(sep, '/'),
    read: (path) => readText(`${folder}/${path}`),
    bundle: (path, namedAt) => bundleModule(join(folder, path), namedAt),
  };
}

/** Compiles the pipelines under `path`, knowing those beside them. Throws a `CompileError` that lists every mistake. */
export function readPipelines(path: string, options: CompileOptions = {}): Compiled {
  const { pipelines, strays } = surveyPipelines(path);
  const compiled = compile(pipelines.map(sourceOf), findSiblings(pipelines).map(sourceOf), options);
  for (const file of strays) {
    compiled.notes.push({
      kind: 'ignored',
      file,
      message: 'This file is in no pipeline. Add a pipeline.yaml to its folder, or one above.',
    });
  }
  return compiled;
}
