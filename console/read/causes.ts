import { readView, type RunStatus } from '../../lib/engine/facts.ts';
import { explain } from '../../lib/engine/why.ts';
import { isActive, isDone, needsPerson } from '../../lib/engine/rules/job-record.ts';
import type { JobRef } from '../../lib/engine/rules/records.ts';
import { commandFor } from '../../lib/frontends/remedies.ts';
import type { Picture } from '../cache/run-cache.ts';
import type { Site } from '../api/session.ts';
import type { Finding } from '../api/views.ts';

/** What `noroshi why` finds, with what the page needs to offer each remedy. */
export async function findCauses(picture: Picture, site: Site, refs: JobRef[]): Promise<Finding[]> {
  const causes = await explain(picture.ports, refs);
  return Promise.all(
    causes.map(async (cause) => {
      const { pipeline, run, job } = cause;
      const view = await readView(picture.ports, { pipeline, run, job });
      const error = view?.record.state === 'failed' ? view.record.error : undefined;
      return {
        ...cause,
        command: commandFor(cause, site.commands),
        state: view?.record.state,
        error: view && error && { ...error, file: error.rawFile ?? view.job.file },
        unsafe: view?.record.unsafe === true,
      };
    }),
  );
}

/** The jobs at which a run is held. Asking why of those behind them would read many flags to find the same causes. */
export function frontOf({ record, graph, jobs }: RunStatus): JobRef[] {
  const done = new Set(jobs.filter(isDone).map(({ id }) => id));
  const front = jobs.filter((job) => {
    if (isDone(job) || (job.record && isActive(job.record))) return false;
    return needsPerson(job) || graph.job(job.id)?.upstream.every((id) => done.has(id));
  });
  return front.map(({ id }) => ({ pipeline: record.pipeline, run: record.run, job: id }));
}
