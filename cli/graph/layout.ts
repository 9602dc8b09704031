import { instance, type RenderOptions } from '@viz-js/viz';
import type { Manifest } from '../../lib/compiler/manifest.ts';
import { counted } from '../../lib/counted.ts';
import { UserError } from '../../lib/user-error.ts';
import { diagramOf } from './diagram.ts';
import { toDot } from './dot.ts';
import { type ListedJob, listJobs } from './listing.ts';

const MAX_JOBS = 2000;
const MAX_SEGMENTS = 30_000;

/** Graphviz's time grows with the number of arrow segments: one for each level that an arrow crosses. */
function countSegments(jobs: ListedJob[]): number {
  let segments = 0;
  for (const { job, parents, level } of jobs) {
    for (const parent of parents) segments += level - parent.level;
    // Its other inputs may be drawn on the first level, so assume that their arrows cross every level.
    segments += (job.upstream.length + job.waits.length - parents.length) * (level + 1);
  }
  return segments;
}

/** A larger graph gets less polish, so that it is still drawn in seconds, and more room for its arrows. */
function effortFor(segments: number): RenderOptions['graphAttributes'] {
  if (segments <= 500) return {};
  if (segments <= 5000) return { nslimit: 3, mclimit: 0.5, ranksep: 2 };
  return { nslimit: 0.2, mclimit: 0.1, remincross: false, splines: 'line', ranksep: 4, outputorder: 'edgesfirst' };
}

/** Lays the graph out with Graphviz, built for WebAssembly. `json` holds its drawing operations. */
export async function layOut(manifests: Manifest[], format: 'svg' | 'json'): Promise<string> {
  const listed = listJobs(manifests).flat();
  const [jobs, segments] = [listed.length, countSegments(listed)];
  if (jobs > MAX_JOBS || segments > MAX_SEGMENTS) {
    const found =
      jobs > MAX_JOBS
        ? `it has ${counted(jobs, 'job')}, and a picture holds ${counted(MAX_JOBS, 'job')}`
        : `its arrows cross ${counted(segments, 'level')} in all, and a picture holds ${counted(MAX_SEGMENTS, 'level')}`;
    throw new UserError(`This graph is too large to draw: ${found}. Draw one pipeline, or use --format dot or json.`);
  }
  const graphviz = await instance();
  return graphviz.renderString(toDot(diagramOf(manifests)), { format, graphAttributes: effortFor(segments) });
}
