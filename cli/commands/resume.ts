import { resumePipeline } from '../../lib/engine/operations/pipelines.ts';
import { follow } from '../runs/follow.ts';
import { withSession } from '../runs/session.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { print, printJson } from '../terminal/output.ts';

export default function resume(path: string, options: SharedOptions): Promise<void> {
  return withSession(path, { ...options, skipsCompile: true }, async ({ backend, ports, graphs }) => {
    const quiet = options.format === 'json';
    const pipelines = await Promise.all(
      graphs.map(async ({ manifest: { pipeline } }) => ({
        pipeline,
        paused: false,
        changed: await resumePipeline(ports, pipeline),
      })),
    );
    if (quiet) printJson({ pipelines });
    else
      for (const { pipeline, changed } of pipelines) print(`${pipeline} ${changed ? 'is resumed' : 'was not paused'}.`);
    await follow(backend, { quiet });
  });
}
