import pMap from 'p-map';
import { kindOf } from '../../lib/compiler/manifest.ts';
import { readWatches } from '../../lib/engine/facts.ts';
import { wasMarked, type JobRecord } from '../../lib/engine/rules/job-record.ts';
import { runKey } from '../../lib/engine/rules/keys.ts';
import type { RunRecord, RunRef } from '../../lib/engine/rules/records.ts';
import { describeProgress, type JobStatus } from '../../lib/engine/rules/status.ts';
import { FAN_OUT, readMany } from '../../lib/engine/store.ts';
import { readDetailedStatus } from '../../lib/jobs/ingest/status.ts';
import type { ConsoleSession } from '../api/session.ts';
import type { RunJob, RunSummary, RunView, Span, UnopenedRun } from '../api/views.ts';
import type { RunCache } from '../cache/run-cache.ts';
import { findCauses, blockingJobsOf } from './causes.ts';
import { readOutside } from './outside.ts';
import { describeUnopened, summarise } from './summaries.ts';

export async function readRun(cache: RunCache, session: ConsoleSession, ref: RunRef): Promise<RunView | UnopenedRun> {
  const [status, dependants] = await Promise.all([readDetailedStatus(cache.ports, ref), readDependants(cache, ref)]);
  if (!status) {
    const unopened = await describeUnopened(cache, ref);
    // A person may have typed a time with no offset, so try again under the run's canonical id.
    return unopened.run === ref.run ? unopened : readRun(cache, session, { ...ref, run: unopened.run });
  }
  const { record, graph, state } = status;
  const [outside, causes] = await Promise.all([
    pMap(status.jobs, (job) => readOutside(cache, status, job), FAN_OUT),
    findCauses(cache, session, blockingJobsOf(status)),
  ]);
  const jobs = status.jobs.map((own, at): RunJob => {
    const job = graph.job(own.id)!;
    return {
      id: own.id,
      kind: kindOf(job),
      state: own.state,
      inputs: [...job.upstream, ...outside[at]!.map(({ id }) => id)],
      spans: spansOf(own.record),
      detail: detailOf(own),
      unsafe: own.record?.unsafe === true,
      rows: own.record?.result?.rows,
      bytes: own.record?.result?.bytes,
    };
  });
  const { revision, origin, by, openedAt, overdue } = record;
  const distinct = new Map(outside.flat().map((input) => [input.id, input]));
  return {
    ...ref,
    state,
    revision,
    origin,
    by,
    openedAt,
    overdue,
    jobs,
    outside: [...distinct.values()],
    causes,
    dependants,
  };
}

function spansOf(record: JobRecord | undefined): Span[] {
  const past = record?.history.map(({ startedAt, endedAt, outcome }) => ({ start: startedAt, end: endedAt, outcome }));
  return [...(past ?? []), ...(record?.live ? [{ start: record.live.startedAt, outcome: 'running' as const }] : [])];
}

function detailOf({ state, error, waitingFor, chunks, record }: JobStatus): string | undefined {
  if (state === 'blocked') return `blocked by ${waitingFor}`;
  if (state === 'waiting') return waitingFor && `waits for ${waitingFor}`;
  if (record?.live) return chunks ? `${chunks.done} of ${chunks.total} chunks` : describeProgress(record);
  if (state === 'cancelled') return `cancelled by ${record?.by}`;
  return record && wasMarked(record) ? `marked by ${record.by}` : (error ?? undefined);
}

async function readDependants(cache: RunCache, ref: RunRef): Promise<RunSummary[]> {
  const watches = (await readWatches(cache.ports, ref)).filter(({ pipeline }) => pipeline !== ref.pipeline);
  const runs = await readMany<RunRecord>(cache.ports, [...new Set(watches.map(runKey))].sort());
  return Promise.all(runs.flatMap((entry) => (entry ? summarise(cache, entry.value) : [])));
}
