import { pausePipeline } from '../../lib/engine/operations/pipelines.ts';
import { withSession } from '../runs/session.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { print, printJson } from '../terminal/output.ts';

export default function pause(path: string, options: SharedOptions): Promise<void> {
  return withSession(path, { ...options, skipsCompile: true }, async ({ ports, graphs, by }) => {
    const pipelines = await Promise.all(
      graphs.map(async ({ manifest: { pipeline } }) => ({
        pipeline,
        paused: true,
        changed: await pausePipeline(ports, pipeline, by),
      })),
    );
    if (options.format === 'json') return printJson({ pipelines });
    for (const { pipeline, changed } of pipelines) {
      print(
        changed
          ? `${pipeline} is paused. Its open runs go on, and no more are opened.`
          : `${pipeline} was paused already.`,
      );
    }
  });
}
