import pMap from 'p-map';
import type { Ports } from '../ports/index.ts';
import type { Entry } from '../ports/records.ts';
import type { Graph } from '../compiler/graph.ts';
import { isDone, newJobRecord, type JobRecord, type RunRef } from './rules/job-record.ts';
import { jobKey, runKey } from './rules/keys.ts';
import type { RunRecord } from './rules/records.ts';
import { planRequest } from './rules/requests.ts';
import { loadRevision } from './catalogue.ts';
import { decide } from './decide.ts';
import { expire } from './expire.ts';
import { lower } from './lower.ts';
import { readRunStatus } from './run-status.ts';
import { sendLooks } from './send.ts';
import { change, FAN_OUT, read, save } from './store.ts';
import { readJobsOfRun } from './view.ts';
import { explain } from './why.ts';

/** Applies what was asked of a run, starts what is due in it, and sees to its deadline and its expiry. */
export async function tendRun(ports: Ports, ref: RunRef): Promise<void> {
  for (;;) {
    const entry = await read<RunRecord>(ports, runKey(ref));
    if (!entry) return;
    const run = entry.value;
    const now = ports.clock.now();
    if (!run.unannounced) {
      if (now >= (run.deadlineAt ?? Infinity)) await checkDeadline(ports, entry);
      else if (now >= run.expiresAt) await expire(ports, run);
      return;
    }
    const graph = await loadRevision(ports, run.pipeline, run.revision);
    if (run.requests.length > 0) {
      await applyRequests(ports, graph, run);
      // Another call got here first, and may have looked at the jobs before this one changed them.
      if (!(await save(ports, { ...run, requests: [] }, entry)))
        await decideJobs(
          ports,
          run,
          graph.manifest.jobs.map(({ id }) => id),
        );
      continue;
    }
    const jobs = graph.manifest.jobs.filter(({ upstream }) => run.unannounced === 'all' || upstream.length === 0);
    // Jobs that only the run's earlier revision had are settled too.
    const recorded = run.unannounced === 'all' ? await readJobsOfRun(ports, run) : [];
    const ids = [...jobs.map(({ id }) => id), ...recorded.map(({ job }) => job).filter((id) => !graph.job(id))];
    await decideJobs(ports, run, ids);
    if (await save(ports, { ...run, unannounced: undefined }, entry)) return;
  }
}

async function decideJobs(ports: Ports, { pipeline, run }: RunRef, ids: string[]): Promise<void> {
  await decide(
    ports,
    ids.map((job) => ({ pipeline, run, job })),
  );
}

async function applyRequests(ports: Ports, graph: Graph, { pipeline, run, requests }: RunRecord): Promise<void> {
  for (const request of requests) {
    const apply = planRequest(graph, request);
    const changes = await pMap(
      graph.manifest.jobs,
      (job) => {
        const ref = { pipeline, run, job: job.id };
        const now = ports.clock.now();
        return change<JobRecord>(ports, jobKey(ref), (record) => apply(record ?? newJobRecord(ref, now), job, now));
      },
      FAN_OUT,
    );
    const records = changes.flatMap(({ entry }) => (entry ? [entry.value] : []));
    await lower(
      ports,
      records.filter(({ lowering }) => lowering !== undefined),
    );
    await sendLooks(ports, records.filter(({ unannounced }) => unannounced).map(jobKey));
  }
}

const CAUSES_IN_ALERT = 10;

async function checkDeadline(ports: Ports, entry: Entry<RunRecord>): Promise<void> {
  const { pipeline, run } = entry.value;
  const unfinished = (await readRunStatus(ports, entry.value))?.jobs.filter((job) => !isDone(job)) ?? [];
  if (unfinished.length > 0) {
    const causes = await explain(
      ports,
      unfinished.map(({ id }) => ({ pipeline, run, job: id })),
    );
    const named = causes.slice(0, CAUSES_IN_ALERT).map(({ message }) => message);
    const message = `${pipeline} ${run} is past its deadline: ${named.join('; ')}`;
    ports.log({ severity: 'ERROR', event: 'overdue', incident: `overdue/${pipeline}/${run}`, pipeline, run, message });
  }
  const overdue = unfinished.length > 0 || undefined;
  await change(ports, entry, (record) => record && { ...record, deadlineAt: undefined, overdue });
}
