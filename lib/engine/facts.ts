// Reads what the rules need to know of a job or a run. Nothing here writes.
import pMap from 'p-map';
import type { Graph } from '../compiler/graph.ts';
import { usesIncremental } from '../compiler/manifest.ts';
import type { Entry } from '../ports/records.ts';
import { previousRun, runOf } from '../time/runs.ts';
import { loadRevision } from './catalogue.ts';
import type { Reader } from './job-kind.ts';
import { readRefreshTurn } from './refresh-facts.ts';
import { needsAdmission } from './rules/admission.ts';
import { batchObstacle } from './rules/batches.ts';
import {
  inputsOf,
  isMissing,
  isReplaced,
  NARROW_JOIN,
  type Input,
  type JobInRun,
  type Reading,
} from './rules/inputs.ts';
import { attemptOf, newJobRecord, versionOf, type JobRecord } from './rules/job-record.ts';
import {
  admissionKey,
  backfillKey,
  flagName,
  flagsPrefix,
  jobKey,
  jobsPrefix,
  probeKey,
  probesPrefix,
  runKey,
  versionOfReceipt,
  watchFolderPrefix,
  watchPrefix,
} from './rules/keys.ts';
import { leavesNewerRows } from './rules/newest-only.ts';
import { answerFor, isAwaited, isOutsideWait, subjectOf } from './rules/probes.ts';
import { rankRange } from './rules/ranks.ts';
import type { Facts } from './rules/readiness.ts';
import type { AdmissionRecord, JobRef, ProbeRecord, RunRecord, RunRef, WatchRecord } from './rules/records.ts';
import { isRefreshable } from './rules/refresh.ts';
import { runStateOf, statusesOf, type JobStatus, type RunState } from './rules/status.ts';
import { canReuse, mayReuse } from './rules/timeless.ts';
import { FAN_OUT, list, read, readMany, type ReadPorts } from './store.ts';
import { findUnsettled } from './windows.ts';

export interface JobAndRun {
  /** Undefined while nothing has happened to the job. */
  entry: Entry<JobRecord> | undefined;
  /** Undefined unless the run is open. */
  run: RunRecord | undefined;
}

/** One job in one open run, as last read. Without an `entry`, its `record` is a new one. */
export interface JobView extends JobInRun, Pick<JobAndRun, 'entry'> {
  graph: Graph;
  inputs: Input[];
}

export const ifOpen = (run: RunRecord | undefined): RunRecord | undefined =>
  run?.expiry === 'deleting' ? undefined : run;

export async function readRun(ports: ReadPorts, ref: RunRef): Promise<RunRecord | undefined> {
  return ifOpen((await read<RunRecord>(ports, runKey(ref)))?.value);
}

export async function readJobAndRun(ports: ReadPorts, ref: JobRef): Promise<JobAndRun> {
  const [entry, run] = await readMany(ports, [jobKey(ref), runKey(ref)]);
  return { entry: entry as JobAndRun['entry'], run: ifOpen(run?.value as JobAndRun['run']) };
}

/** Undefined when the run is not open or has no such job. An attempt under way keeps the revision that it began on. */
export async function readView(ports: ReadPorts, ref: JobRef): Promise<JobView | undefined> {
  const { entry, run } = await readJobAndRun(ports, ref);
  if (!run) return undefined;
  const record = entry?.value ?? newJobRecord(ref, ports.clock.now());
  const graph = await loadRevision(ports, ref.pipeline, (record.live && record.revision) ?? run.revision);
  const job = graph.job(ref.job);
  if (!job) return undefined;
  const { manifest } = graph;
  const context = { manifest, job, run, record, time: runOf(manifest.calendar, run.run) };
  const isFirst = run.first ?? (await isNewlyIncremental(ports, context));
  return { ...context, graph, entry, inputs: inputsOf(context, ports.objects.names.flags, isFirst) };
}

/** A job that uses `@incremental` knows how to make its first build, so it does not wait for a run from before it was added. */
async function isNewlyIncremental(ports: ReadPorts, { job, manifest, time }: JobInRun): Promise<boolean> {
  const { action, waits } = job;
  if (action.kind !== 'select' || !waits.some(({ kind }) => kind === 'previous') || !usesIncremental(action))
    return false;
  const previous = previousRun(manifest.calendar, time);
  const before = previous && (await readRun(ports, { pipeline: manifest.pipeline, run: previous.id }));
  return !!before && !(await loadRevision(ports, manifest.pipeline, before.revision)).job(job.id);
}

/** The keys of the records that a job's facts come from, so that they can be read in one call. */
export function keysOfFacts(ref: JobRef, graph: Graph | undefined): string[] {
  const job = graph?.job(ref.job);
  const admission = graph && job && needsAdmission({ job, manifest: graph.manifest });
  // A wide join is looked at once for each of its inputs, so reading them all each time would be quadratic.
  const upstream = job && job.upstream.length <= NARROW_JOIN ? job.upstream : [];
  const jobs = [ref.job, ...upstream].map((id) => jobKey({ ...ref, job: id }));
  const backfill = job && isRefreshable(job) ? [backfillKey(ref.pipeline)] : [];
  return [...jobs, runKey(ref), ...(admission ? [admissionKey(ref.pipeline)] : []), ...backfill];
}

export async function readFacts(ports: ReadPorts, view: JobView, readings: Reading[]): Promise<Facts> {
  const { job, run, record } = view;
  const isDue = (record.state === 'waiting' || record.state === 'queued') && !readings.some(isMissing);
  const writerKeys = job.periodInputs.map((id) => jobKey({ ...run, job: id }));
  const keys = isDue && needsAdmission(view) && !batchObstacle(view) ? [admissionKey(run.pipeline), ...writerKeys] : [];
  const [entries, unsettled, isReusable, refresh] = await Promise.all([
    readMany(ports, keys),
    isDue ? findUnsettled(ports, view) : undefined,
    isDue && mayReuse(view) && findReusable(ports, view),
    isDue ? readRefreshTurn(ports, view) : undefined,
  ]);
  const [admission, ...writers] = entries.map((entry) => entry?.value) as [
    AdmissionRecord?,
    ...(JobRecord | undefined)[],
  ];
  const now = ports.clock.now();
  return {
    ...view,
    readings,
    unsettled,
    needsNoBuild: isReusable || leavesNewerRows(view, admission, now),
    refresh,
    admission,
    writers: writers.filter((writer) => writer !== undefined),
    now,
  };
}

async function findReusable(ports: ReadPorts, view: JobView): Promise<boolean> {
  const { record, job } = view;
  const keys = job.upstream.map((id) => jobKey({ ...record, job: id }));
  const [[earlier], upstream] = await Promise.all([
    list<JobRecord>(ports, { ranks: rankRange(record, 'done', { to: record.run }), descending: true, limit: 1 }),
    readMany<JobRecord>(ports, keys),
  ]);
  return canReuse(
    view,
    earlier?.value,
    upstream.map((entry) => entry?.value),
  );
}

/**
 * Any one missing input, going by the flags alone. A wide join first tries the input last found missing, which is the
 * one likely to come last, so most events cost a single look-up.
 */
export async function findMissing(ports: Reader, view: JobView, knownPresent?: string): Promise<Reading | undefined> {
  let unknown = view.inputs.filter((input) => !input.optional && input.name !== knownPresent).reverse();
  if (unknown.length > NARROW_JOIN) {
    const { obstacle } = view.record;
    const suspect = unknown.find((input) => obstacle?.kind === 'input' && input.name === obstacle.name);
    const stillMissing = suspect && (await absenceOf(ports, view, suspect));
    if (stillMissing) return stillMissing;

    const prefix = flagsPrefix(view.run);
    const raised = new Set((await ports.objects.flags.list(prefix)).map(({ name }) => name));
    unknown = unknown.filter(({ name }) => !raised.has(name));
    const input = unknown.find(({ name }) => name.startsWith(prefix));
    if (input) return { input };
  }
  for (let at = 0; at < unknown.length; at += NARROW_JOIN) {
    const some = unknown.slice(at, at + NARROW_JOIN);
    const found = (await Promise.all(some.map((input) => absenceOf(ports, view, input)))).find(Boolean);
    if (!found) continue;
    // Whether the job gets a record depends on whether the flag is still to come.
    const key = !view.entry && found.input.kind === 'job' && jobKey(found.input.ref);
    return key ? { ...found, record: (await read<JobRecord>(ports, key))?.value } : found;
  }
  return undefined;
}

/** Undefined if the input is there. */
export async function absenceOf(
  ports: Reader,
  view: JobView,
  input: Input,
  hasFlag: (name: string) => Promise<unknown> = (name) => ports.objects.flags.stat(name),
): Promise<Reading | undefined> {
  if (input.kind === 'job') return (await hasFlag(input.name)) ? undefined : { input };
  const reading = await readInput(ports, view, input);
  return reading.version === undefined ? reading : undefined;
}

/** The current version of each input. For our own jobs the record has the last word, since a flag can trail it. */
export async function readInputs(ports: Reader, view: JobView, inputs: Input[]): Promise<Reading[]> {
  const keys = inputs.flatMap((input) => (input.kind === 'job' ? [jobKey(input.ref)] : []));
  const records = new Map((await readMany<JobRecord>(ports, keys)).map((entry) => [entry?.key, entry?.value]));
  const recordOf = (input: Input): JobRecord | undefined => records.get('ref' in input ? jobKey(input.ref) : '');
  return pMap(inputs, (input) => readInput(ports, view, input, recordOf(input)), FAN_OUT);
}

/**
 * Whether an outside input changed during the attempt. Our own flags need no check: withdrawing one marks the record.
 */
export async function isReplacedUnannounced(ports: Reader, view: JobView, record: JobRecord): Promise<boolean> {
  return record.pollUntil !== undefined && isReplaced(record, await readInputs(ports, view, view.inputs));
}

async function readInput(ports: Reader, view: JobView, input: Input, record?: JobRecord): Promise<Reading> {
  if (input.kind === 'files') return { input, ...(await ports.kinds[view.job.action.kind].readFiles?.(ports, view)) };
  if (input.kind === 'job') {
    const version = await versionOfJob(ports, input.ref, record);
    // A job's own lookback never runs it again.
    const isOwn = input.ref.pipeline === view.run.pipeline && input.ref.job === view.job.id;
    return { input, record, version: isOwn && attemptOf(version) ? String(attemptOf(version)) : version };
  }
  if (input.kind === 'probe') {
    const { id, question } = input.probe;
    const answer = answerFor((await read<ProbeRecord>(ports, probeKey(view.run, id)))?.value, view.run);
    return { input, answer, version: answer?.version, detail: answer ? answer.detail : subjectOf(question) };
  }
  const found = await ports.objects.bucket(input.bucket).stat(input.object);
  return { input, version: found && foreignVersion(found) };
}

const foreignVersion = ({ generation }: { generation: string }): string => `g${generation}`;

async function versionOfJob(ports: ReadPorts, ref: JobRef, record?: JobRecord): Promise<string | undefined> {
  if (record?.outbox?.lower !== undefined) return undefined;
  const version = record?.result && versionOf(record.result);
  // Until the result has been announced, the flag that let a job be queued may have been an earlier attempt's.
  const mayTrail = record?.outbox && record.result?.attempt !== 1;
  if (version !== undefined && !mayTrail) return version;
  const flag = await readFlag(ports, ref);
  if (!flag) return undefined;
  if (flag.version === undefined) return version === undefined ? foreignVersion(flag) : undefined;
  return !record || flag.version === version ? flag.version : undefined;
}

/** A flag that another tool wrote names no version. */
export async function readFlag(
  ports: ReadPorts,
  ref: JobRef,
): Promise<{ generation: string; version?: string } | undefined> {
  const object = await ports.objects.flags.read(flagName(ref));
  return object && { generation: object.generation, version: versionOfReceipt(object.body) };
}

/** The watches on one input, or on all the flags of a run. */
export async function readWatches(ports: ReadPorts, on: string | RunRef): Promise<WatchRecord[]> {
  const prefix = typeof on === 'string' ? watchPrefix(on) : watchFolderPrefix(flagsPrefix(on));
  return (await list<WatchRecord>(ports, { prefix })).map(({ value }) => value);
}

export const downstreamOf = ({ pipeline, run, job }: JobRef, graph: Graph | undefined): JobRef[] =>
  (graph?.downstream(job) ?? []).map((id) => ({ pipeline, run, job: id }));

/** The jobs of open runs, in any pipeline, that wait for this one. */
export async function readDependants(ports: ReadPorts, ref: JobRef): Promise<JobRef[]> {
  const [run, watchers] = await Promise.all([readRun(ports, ref), readWatches(ports, flagName(ref))]);
  const graph = run && (await loadRevision(ports, run.pipeline, run.revision));
  return [...downstreamOf(ref, graph), ...watchers];
}

export async function readJobsOfRun(ports: ReadPorts, ref: RunRef): Promise<JobRecord[]> {
  return (await list<JobRecord>(ports, { prefix: jobsPrefix(ref) })).map(({ value }) => value);
}

export interface RunStatus {
  record: RunRecord;
  graph: Graph;
  state: RunState;
  jobs: JobStatus[];
}

export async function readRunStatus(ports: ReadPorts, ref: RunRef): Promise<RunStatus | undefined> {
  const record = await readRun(ports, ref);
  if (!record) return undefined;
  const [graph, records] = await Promise.all([
    loadRevision(ports, ref.pipeline, record.revision),
    readJobsOfRun(ports, ref),
  ]);
  const jobs = statusesOf(graph.manifest, ref.run, records);
  const state = record.outbox ? 'running' : runStateOf(jobs);
  return {
    record,
    graph,
    jobs,
    state: state !== 'running' && (await isProbing(ports, ref, graph)) ? 'running' : state,
  };
}

async function isProbing(ports: ReadPorts, ref: RunRef, { manifest }: Graph): Promise<boolean> {
  if (!manifest.jobs.some(({ waits }) => waits.some(isOutsideWait))) return false;
  return (await list<ProbeRecord>(ports, { prefix: probesPrefix(ref) })).some(({ value }) => isAwaited(value));
}
