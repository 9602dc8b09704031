import { cancelBackfill } from '../../lib/engine/operations/pipelines.ts';
import { cancelRun } from '../../lib/engine/operations/runs.ts';
import type { RunRef } from '../../lib/engine/rules/records.ts';
import { UserError } from '../../lib/user-error.ts';
import { followAndReport } from '../runs/follow.ts';
import { namedJob, openedRuns, withSession, type Session } from '../runs/session.ts';
import type { SharedOptions } from '../terminal/conventions.ts';
import { warn } from '../terminal/output.ts';

interface Options extends SharedOptions {
  backfill?: boolean;
}

export default function cancel(path: string, name: string | undefined, options: Options): Promise<void> {
  if (options.backfill && (name !== undefined || options.for !== undefined)) {
    throw new UserError('--backfill cancels the whole range. Leave out the job and --for.');
  }
  return withSession(path, { ...options, skipsCompile: true }, async (session) => {
    await followAndReport(session, await (options.backfill ? cancelBackfills(session) : cancelRuns(session, name)));
  });
}

async function cancelRuns(session: Session, name: string | undefined): Promise<RunRef[]> {
  const refs: (RunRef & { job?: string })[] = await (name === undefined
    ? openedRuns(session)
    : namedJob(session, name));
  let stopped = 0;
  for (const { job, ...run } of refs) {
    const jobs = job === undefined ? undefined : [job];
    stopped += (await cancelRun(session.ports, run, { by: session.by, jobs })).length;
  }
  if (stopped === 0) warn('Nothing was waiting or running.');
  return refs;
}

async function cancelBackfills({ ports, graphs, by }: Session): Promise<RunRef[]> {
  const refs: RunRef[] = [];
  for (const { pipeline } of graphs.map(({ manifest }) => manifest)) {
    const stopped = await cancelBackfill(ports, pipeline, by);
    if (!stopped) warn(`${pipeline} is not being backfilled.`);
    refs.push(...(stopped?.active ?? []).map((run) => ({ pipeline, run })));
  }
  return refs;
}
