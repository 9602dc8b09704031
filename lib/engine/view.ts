import type { Job } from '../compiler/manifest.ts';
import type { Entry } from '../ports/records.ts';
import type { Graph } from '../compiler/graph.ts';
import { inputsOf, type Input, type JobInRun } from './rules/inputs.ts';
import { newJobRecord, type JobRecord, type JobRef, type RunRef } from './rules/job-record.ts';
import { jobKey, jobsPrefix, runKey } from './rules/keys.ts';
import type { RunRecord } from './rules/records.ts';
import { runOf } from '../time/runs.ts';
import { loadRevision } from './catalogue.ts';
import { list, readMany, type ReadPorts } from './store.ts';

/** One job in one open run, as last read. */
export interface JobView extends JobInRun {
  graph: Graph;
  /** Undefined while nothing has happened to the job; `record` is then a new one. */
  entry: Entry<JobRecord> | undefined;
  inputs: Input[];
}

export interface JobAndRun {
  entry: Entry<JobRecord> | undefined;
  run: RunRecord | undefined;
}

export async function readJobAndRun(ports: ReadPorts, ref: JobRef): Promise<JobAndRun> {
  const [entry, run] = await readMany(ports, [jobKey(ref), runKey(ref)]);
  return { entry: entry as Entry<JobRecord> | undefined, run: run?.value as RunRecord | undefined };
}

/** Undefined when the run is not open or has no such job. An attempt under way keeps the revision that it began on. */
export async function viewOf(ports: ReadPorts, ref: JobRef, { entry, run }: JobAndRun): Promise<JobView | undefined> {
  if (!run) return undefined;
  const record = entry?.value ?? newJobRecord(ref, ports.clock.now());
  const graph = await loadRevision(ports, ref.pipeline, (record.live && record.revision) ?? run.revision);
  const job: Job | undefined = graph.job(ref.job);
  if (!job) return undefined;
  const { manifest } = graph;
  const context = { manifest, job, run, record, time: runOf(manifest.calendar, run.run) };
  return { ...context, graph, entry, inputs: inputsOf(context, ports.objects.names.flags) };
}

export async function readView(ports: ReadPorts, ref: JobRef): Promise<JobView | undefined> {
  return viewOf(ports, ref, await readJobAndRun(ports, ref));
}

export async function readJobsOfRun(ports: ReadPorts, ref: RunRef): Promise<JobRecord[]> {
  return (await list<JobRecord>(ports, { prefix: jobsPrefix(ref) })).map(({ value }) => value);
}
