import type { Job } from '../../compiler/manifest.ts';
import { reach, type Graph } from '../../compiler/graph.ts';
import { isDone, needsPerson, type JobRecord } from './job-record.ts';
import type { RunRequest } from './records.ts';
import { enter, markStale, revive, runAgain, withdraw } from './transitions.ts';

/** What a request makes of each job's record; undefined leaves it alone. */
export function planRequest(
  graph: Graph,
  request: RunRequest,
): (record: JobRecord, job: Job, now: number) => JobRecord | undefined {
  const again = new Set(request.again === 'all' ? graph.manifest.jobs.map((job) => job.id) : request.again);
  const named = new Set(request.retry === 'all' ? [] : request.retry);
  const affected = graph.withDescendants(again);
  const { by, force = false } = request;

  function apply(record: JobRecord, job: Job, now: number): JobRecord | undefined {
    const retried =
      needsPerson(record) && (named.has(job.id) || (request.retry === 'all' && (force || record.state !== 'stale')));
    if (again.has(job.id)) {
      const leftNothing = needsPerson(record) && !record.wrote;
      const next = runAgain(record, by, force || retried || leftNothing || job.repeatable, now);
      return request.only ? { ...next, selection: selectionOf(graph, job, again), watching: undefined } : next;
    }
    if (request.only) return leaveOut(record, affected.has(job.id), by, now);
    return retried ? revive(record, by, now) : undefined;
  }

  return (record, job, now) => {
    if ((record.request ?? 0) >= request.number) return undefined;
    const next = apply(record, job, now);
    return next && { ...next, request: request.number };
  };
}

function leaveOut(record: JobRecord, followsSelected: boolean, by: string, now: number): JobRecord | undefined {
  if (record.live || needsPerson(record)) return undefined;
  if (record.result && followsSelected) {
    return markStale({ ...withdraw(record), by }, 'a job before it ran again, and it was not selected', now);
  }
  if (record.result || isDone(record)) return undefined;
  // A job of a run already under way goes on, unless it would follow what the person picked.
  if (record.attempt > 0 && !followsSelected) return undefined;
  return { ...enter(record, 'skipped', now), by };
}

/** Selected jobs keep their order across the jobs that are left out between them. */
function selectionOf(graph: Graph, job: Job, selected: Set<string>): JobRecord['selection'] {
  const optional = job.upstream.filter((id) => !selected.has(id));
  if (optional.length === 0) return undefined;
  const above = reach(optional, (id) => (selected.has(id) ? [] : (graph.job(id)?.upstream ?? [])));
  return { optional, after: [...above].filter((id) => selected.has(id) && !job.upstream.includes(id)) };
}
