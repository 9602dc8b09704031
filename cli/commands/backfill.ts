import pMap from 'p-map';
import type { Job } from '../../lib/compiler/manifest.ts';
import { isAtWork } from '../../lib/engine/backfill.ts';
import { findLeaders } from '../../lib/engine/batches.ts';
import { readRunStatus } from '../../lib/engine/facts.ts';
import { startBackfill } from '../../lib/engine/operations/pipelines.ts';
import { currentGraph } from '../../lib/engine/operations/runs.ts';
import { isRefreshMoving } from '../../lib/engine/refresh.ts';
import { needsRunsInOrder } from '../../lib/engine/rules/admission.ts';
import { findOvertaken, jobsOf, paceOf, standingOf } from '../../lib/engine/rules/backfills.ts';
import { pipelineKey } from '../../lib/engine/rules/keys.ts';
import { isUnderWay, type PipelineRecord, type RunRef } from '../../lib/engine/rules/records.ts';
import { FAN_OUT, read, readBackfill } from '../../lib/engine/store.ts';
import { notesOnRefresh } from '../../lib/frontends/full-refresh.ts';
import { rangeOf } from '../../lib/frontends/ranges.ts';
import type { Ports } from '../../lib/ports/index.ts';
import { runOf } from '../../lib/time/runs.ts';
import { followSession, reportOn } from '../runs/follow.ts';
import { readRuns } from '../runs/report.ts';
import { selectedJobs, withSession } from '../runs/session.ts';
import { EXIT, type ExitCode, type SharedOptions } from '../terminal/conventions.ts';
import { print, printJson, warn } from '../terminal/output.ts';

interface Options extends SharedOptions {
  from: string;
  to: string;
  select?: string;
  base?: string;
  parallel?: number;
  missing?: boolean;
  fullRefresh?: boolean;
  force?: boolean;
  dryRun?: boolean;
}

export default function backfill(path: string, options: Options): Promise<ExitCode> {
  return withSession(path, options, async (session) => {
    const { backend, ports, by } = session;
    const { parallel, missing, fullRefresh, force } = options;
    const selected = await selectedJobs(session, path, options);
    const graphs = session.graphs.filter(({ manifest }) => selected?.has(manifest.pipeline) ?? true);
    const ranges = graphs.map(({ manifest }) => rangeOf(manifest, options));
    const jobs = graphs.map((graph) => jobsOf(graph, selected?.get(graph.manifest.pipeline)));
    jobs.forEach(warnIfUnbatched);
    if (fullRefresh) for (const note of notesOnRefresh(jobs.flat())) warn(note);
    if (options.dryRun || backend.dryRun) {
      const { describeTotal, estimate, formatEstimates } = await import('../runs/estimate.ts');
      const estimates = await pMap(graphs, ({ manifest }, at) => {
        const periods = ranges[at]!.runs.map(({ run }) => runOf(manifest.calendar, run));
        return estimate(backend, manifest, jobs[at]!, periods, paceOf(jobs[at]!, parallel));
      }).then((all) => all.flat());
      if (!options.dryRun) warn(describeTotal(estimates));
      else if (options.format === 'json') printJson({ jobs: estimates });
      else print(`${formatEstimates(estimates)}\n\n${describeTotal(estimates)}`);
      if (options.dryRun) return EXIT.done;
    }
    await backend.prepare?.(
      ranges.flatMap(({ pipeline, runs }) => runs.map((ref) => ({ ...ref, only: selected?.get(pipeline) }))),
    );
    for (const { pipeline, from, to } of ranges) {
      const only = selected?.get(pipeline);
      await startBackfill(ports, pipeline, { from, to, by, parallel, missing, fullRefresh, force, only });
    }

    const pipelines = ranges.map(({ pipeline }) => pipeline);
    const refs = ranges.flatMap(({ runs }) => runs);
    const printed = await followSession(session, {
      concerns: (record) => pipelines.includes(record.pipeline),
      async isOver() {
        if ((await Promise.all(pipelines.map((pipeline) => isMoving(ports, pipeline)))).includes(true)) return false;
        // A batch that has been released and not yet queued is in no index, and its first run may no longer be active.
        // No record need change while it is in that state, so `follow` would not notice it either. Only the runs' own
        // states show it.
        const states = await pMap(refs, async (ref) => (await readRunStatus(ports, ref))?.state, FAN_OUT);
        return !states.includes('running');
      },
    });
    const flags = [
      ...(missing ? ['--missing'] : []),
      ...(fullRefresh ? ['--full-refresh'] : []),
      ...(parallel === undefined ? [] : ['--parallel', String(parallel)]),
    ];
    const backfillOf = ({ pipeline, run }: RunRef): string[] | undefined => {
      const range = ranges.find((one) => one.pipeline === pipeline && one.runs.some((ref) => ref.run === run));
      const only = selected ? ['--select', selected.get(pipeline)?.join(',') ?? ''] : [];
      return range && ['--from', range.from, '--to', range.to, ...only, ...flags];
    };
    const code = await reportOn(
      { ...session, options: { ...session.options, backfillOf } },
      refs,
      printed,
      ({ pipeline, id, state }) => state === 'failed' || (selected?.get(pipeline)?.includes(id) ?? true),
    );
    const records = await Promise.all(pipelines.map((pipeline) => readBackfill(ports, pipeline)));
    const stalled = records.filter((record) => record?.next);
    for (const record of stalled)
      warn(
        `${record?.pipeline}: the backfill goes on with ${record?.next} once the runs before it have ended and the pipeline is not paused`,
      );
    if (code !== EXIT.done) return code;
    if (stalled.length > 0) return EXIT.waiting;
    const isUnfinishedRepeat =
      records.length > 0 && records.every((record) => record && record.pass > 1 && record.troubled > 0);
    if (!isUnfinishedRepeat || (await hasRunAny(ports, refs, records[0]?.startedAt))) return code;
    warn(
      'Nothing ran: a repeat only finishes the last backfill of this range, and that waits for jobs that are not selected. Once those are fixed, this command runs the whole range again.',
    );
    return EXIT.waiting;
  });
}

async function hasRunAny(ports: Ports, refs: RunRef[], since = 0): Promise<boolean> {
  const jobs = (await readRuns(ports, refs)).flatMap((run) => run.jobs);
  return jobs.some(({ record }) => (record?.history.at(-1)?.endedAt ?? 0) >= since);
}

async function isMoving(ports: Ports, pipeline: string): Promise<boolean> {
  const [record, graph] = await Promise.all([readBackfill(ports, pipeline), currentGraph(ports, pipeline)]);
  if (!record) return false;
  if (await isAtWork(ports, record, graph)) return true;
  for (const isDeferred of [false, true])
    if ((await findLeaders(ports, pipeline, graph.manifest.calendar, isDeferred)).length > 0) return true;
  if (!isUnderWay(record)) return false;
  if (record.opening !== undefined) return true;
  if (record.next === undefined && record.active.length === 0) return isRefreshMoving(ports, record, graph);
  if (record.active.length === 0) return !(await read<PipelineRecord>(ports, pipelineKey(pipeline)))?.value.paused;
  const statuses = await pMap(record.active, (run) => readRunStatus(ports, { pipeline, run }), FAN_OUT);
  if (statuses.some((status) => !status || status.state === 'running')) return true;
  const held = statuses.filter(
    (status) => standingOf(record, status!.graph.manifest, status!.record.run, status!.jobs) === 'active',
  );
  return held.length < Math.min(record.parallel, statuses.length);
}

function warnIfUnbatched(jobs: Job[]): void {
  if (!jobs.some(({ batch = 1 }) => batch > 1)) return;
  const [merge, reader] = [jobs.find(needsRunsInOrder), findOvertaken(jobs)];
  if (merge) warn(`No job is batched, since ${merge.id} must take its runs one at a time. Give it an order_by.`);
  else if (reader) warn(`No job is batched, since ${reader.id} would see later periods. \`noroshi check\` says where.`);
}
