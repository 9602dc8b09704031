import { backfillKey } from '../../lib/engine/rules/keys.ts';
import { isUnderWay, type BackfillRecord, type RunRecord, type RunRef } from '../../lib/engine/rules/records.ts';
import { read } from '../../lib/engine/store.ts';
import { latestDue, runOf } from '../../lib/time/runs.ts';
import type { PipelineSummary, RunSummary, UnopenedRun } from '../api/views.ts';
import type { RunCache } from '../cache/run-cache.ts';

export async function summarise(cache: RunCache, record: RunRecord): Promise<RunSummary> {
  return { pipeline: record.pipeline, run: record.run, state: await cache.stateOf(record) };
}

export async function readPipeline(cache: RunCache, pipeline: string): Promise<PipelineSummary> {
  const [{ record, entry, graph }, backfill] = await Promise.all([
    cache.pipeline(pipeline),
    read<BackfillRecord>(cache.ports, backfillKey(pipeline)),
  ]);
  const { calendar, jobs } = graph.manifest;
  return {
    pipeline,
    paused: record.paused,
    nextDue: record.nextDue,
    skipped: record.skipped,
    jobs: jobs.length,
    schedule: calendar.schedule,
    timezone: calendar.timezone,
    retired: entry.retired === true,
    backfill: backfill && isUnderWay(backfill.value) ? backfill.value : undefined,
    latestDue: latestDue(calendar, cache.ports.clock.now()).id,
  };
}

export async function describeUnopened(cache: RunCache, { pipeline, run }: RunRef): Promise<UnopenedRun> {
  const { graph, record } = await cache.pipeline(pipeline);
  const { id, due } = runOf(graph.manifest.calendar, run);
  return { pipeline, run: id, state: 'unopened', due, pausedBy: record.paused?.by };
}
