import type { Graph } from '../compiler/graph.ts';
import type { RunRef } from './rules/job-record.ts';
import { runKey } from './rules/keys.ts';
import type { RunRecord } from './rules/records.ts';
import { runStateOf, statusesOf, type JobStatus, type RunState } from './rules/status.ts';
import { addIngestStatus } from '../jobs/ingest/status.ts';
import { loadRevision } from './catalogue.ts';
import { read, type ReadPorts } from './store.ts';
import { readJobsOfRun } from './view.ts';

export interface RunStatus {
  record: RunRecord;
  graph: Graph;
  state: RunState;
  jobs: JobStatus[];
}

export async function readRunStatus(ports: ReadPorts, ref: RunRef): Promise<RunStatus | undefined> {
  const record = (await read<RunRecord>(ports, runKey(ref)))?.value;
  if (!record) return undefined;
  const [graph, records] = await Promise.all([
    loadRevision(ports, ref.pipeline, record.revision),
    readJobsOfRun(ports, ref),
  ]);
  const jobs = statusesOf(graph.manifest, ref.run, records);
  await addIngestStatus(ports, graph, jobs);
  return { record, graph, jobs, state: record.unannounced ? 'running' : runStateOf(jobs) };
}
