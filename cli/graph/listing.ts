import type { Job, Manifest } from '../../lib/compiler/manifest.ts';
import { includesOwnPeriod } from '../../lib/compiler/linking/order.ts';

/** A job among those of all the pipelines that are listed. */
export interface ListedJob {
  pipeline: string;
  job: Job;
  /** The listed jobs that must be done in the same period, in any pipeline. */
  parents: ListedJob[];
  level: number;
}

/** By pipeline, and then in an order in which they can run. */
export function listJobs(manifests: Manifest[]): ListedJob[][] {
  const pipelines = manifests.map(({ pipeline, jobs }) =>
    jobs.map((job): ListedJob => ({ pipeline, job, parents: [], level: 0 })),
  );
  const byName = new Map(pipelines.flat().map((listed) => [`${listed.pipeline}/${listed.job.id}`, listed]));
  const children = new Map(pipelines.flat().map((listed) => [listed, [] as ListedJob[]]));
  for (const listed of byName.values()) {
    const { upstream, waits } = listed.job;
    const names = upstream.map((id) => `${listed.pipeline}/${id}`);
    for (const wait of waits)
      if (wait.kind === 'job' && includesOwnPeriod(wait.runs)) names.push(`${wait.pipeline}/${wait.job}`);
    listed.parents = names.flatMap((name) => byName.get(name) ?? []);
    for (const parent of listed.parents) children.get(parent)!.push(listed);
  }
  const unplaced = new Map([...byName.values()].map((listed) => [listed, listed.parents.length]));
  const placed = [...byName.values()].filter(({ parents }) => parents.length === 0);
  for (const parent of placed) {
    for (const child of children.get(parent)!) {
      child.level = Math.max(child.level, parent.level + 1);
      if (unplaced.set(child, unplaced.get(child)! - 1).get(child) === 0) placed.push(child);
    }
  }
  return pipelines.map((jobs) => jobs.sort((a, b) => a.level - b.level));
}
