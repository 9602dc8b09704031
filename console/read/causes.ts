import { readView, type RunStatus } from '../../lib/engine/facts.ts';
import { isActive, isDone, needsPerson } from '../../lib/engine/rules/job-record.ts';
import type { JobRef } from '../../lib/engine/rules/records.ts';
import { explain } from '../../lib/engine/why.ts';
import { commandFor } from '../../lib/frontends/remedies.ts';
import type { ConsoleSession } from '../api/session.ts';
import type { CauseView } from '../api/views.ts';
import type { RunCache } from '../cache/run-cache.ts';

/** What `noroshi why` finds, with what the page needs to offer each remedy. */
export async function findCauses(cache: RunCache, session: ConsoleSession, refs: JobRef[]): Promise<CauseView[]> {
  const causes = await explain(cache.ports, refs);
  return Promise.all(
    causes.map(async (cause) => {
      const { pipeline, run, job } = cause;
      const view = await readView(cache.ports, { pipeline, run, job });
      const error = view?.record.state === 'failed' ? view.record.error : undefined;
      return {
        ...cause,
        command: commandFor(cause, session.commands),
        state: view?.record.state,
        error: view && error && { ...error, file: error.rawFile ?? view.job.file },
        unsafe: view?.record.unsafe === true,
      };
    }),
  );
}

/**
 * The first unfinished jobs of a run. Explaining their descendants too would read many flags and find the same causes.
 */
export function blockingJobsOf({ record, graph, jobs }: RunStatus): JobRef[] {
  const done = new Set(jobs.filter(isDone).map(({ id }) => id));
  const blocking = jobs.filter((job) => {
    if (isDone(job) || (job.record && isActive(job.record))) return false;
    return needsPerson(job) || graph.job(job.id)?.upstream.every((id) => done.has(id));
  });
  return blocking.map(({ id }) => ({ pipeline: record.pipeline, run: record.run, job: id }));
}
