import type { Manifest } from '../../lib/compiler/manifest.ts';
import { listJobs } from './listing.ts';

/** Another pipeline's job is named as `pipeline/id` where its id alone would leave doubt. */
export function toJson(manifests: Manifest[]): string {
  const listed = listJobs(manifests).flat();
  const namesakes = new Map<string, number>();
  for (const { job } of listed) namesakes.set(job.id, (namesakes.get(job.id) ?? 0) + 1);
  const jobs = listed.map(({ pipeline, job: { id, file, reads, writes, waits }, parents, level }) => {
    const upstream = parents.map(({ pipeline: theirs, job }) =>
      theirs === pipeline || namesakes.get(job.id) === 1 ? job.id : `${theirs}/${job.id}`,
    );
    const described = waits.map((wait) => (wait.kind === 'job' ? { ...wait, calendar: undefined } : wait));
    return { pipeline, id, file, reads, writes, upstream: upstream.sort(), level, waits: described };
  });
  return JSON.stringify({ jobs }, undefined, 2);
}
