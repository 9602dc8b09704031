import pMap from 'p-map';
import { plainName } from '../compiler/ingest/file-names.ts';
import { flagName } from './rules/flags.ts';
import { isDone, needsPerson, type JobRef } from './rules/job-record.ts';
import { jobKey, pipelineKey, runKey, turnKey } from './rules/keys.ts';
import type { PipelineRecord, TurnRecord } from './rules/records.ts';
import { describeFailure, describeObstacle } from './rules/status.ts';
import { runOf } from '../time/runs.ts';
import { loadCurrent } from './catalogue.ts';
import { absenceOf, readInputs } from './inputs.ts';
import { readingAhead, type WalkPorts } from './read-ahead.ts';
import { FAN_OUT, read, type ReadPorts } from './store.ts';
import { readView, type JobView } from './view.ts';

/** What a person can do about a cause. */
export type Remedy =
  | { kind: 'run' | 'resume' }
  /** `unsafe`: the job has run, and may do the same thing twice. */
  | { kind: 'rerun'; unsafe?: boolean }
  /** A run that was cancelled is put aside, and is retried only when it is named. */
  | { kind: 'retry'; cancelled?: true }
  /** `as` is the name of a bad file, which a corrected one is to replace. */
  | { kind: 'drop'; as?: string }
  /** `flag` is a `gs://` address, or a name in the flag bucket. */
  | { kind: 'touch'; flag: string };

export interface Cause extends JobRef {
  message: string;
  /** Unset when it passes by itself. */
  remedy?: Remedy;
  /** Set when it is only that the run is not due yet. */
  early?: true;
  /** The waits that lead here, from the job that was asked about. */
  via: JobRef[];
}

interface Lead {
  ref: JobRef;
  from?: Lead;
}

type Finding = Pick<Cause, 'message' | 'remedy' | 'early'>;

/** Follows waits, across runs and pipelines, down to the jobs that wait for no other. */
export async function explain(source: ReadPorts, refs: JobRef[]): Promise<Cause[]> {
  const ports = readingAhead(source);
  const causes = new Map<string, Cause>();
  const seen = new Set(refs.map(jobKey));
  let leads: Lead[] = refs.map((ref) => ({ ref }));
  while (leads.length > 0) {
    const results = await pMap(leads, async (lead) => ({ lead, ...(await examine(ports, lead.ref)) }), FAN_OUT);
    leads = [];
    for (const { lead, findings = [], upstream = [] } of results) {
      for (const finding of findings) {
        if (!causes.has(finding.message)) causes.set(finding.message, { ...lead.ref, ...finding, via: pathTo(lead) });
      }
      for (const ref of upstream) {
        if (!seen.has(jobKey(ref))) leads.push({ ref, from: lead });
        seen.add(jobKey(ref));
      }
    }
  }
  return [...causes.values()].sort((a, b) => Number(!a.remedy) - Number(!b.remedy));
}

function pathTo(lead: Lead): JobRef[] {
  const path: JobRef[] = [];
  for (let step = lead.from; step; step = step.from) path.push(step.ref);
  return path.reverse();
}

async function examine(ports: WalkPorts, ref: JobRef): Promise<{ findings?: Finding[]; upstream?: JobRef[] }> {
  const view = await readView(ports, ref);
  if (!view) return { findings: [await whyNotOpen(ports, ref)] };
  const { record, job } = view;
  const name = `${ref.pipeline} ${ref.run} ${ref.job}`;
  const found = (message: string, remedy?: Remedy): { findings: Finding[] } => ({
    findings: [{ message: `${name} ${message}`, remedy }],
  });

  if (record.state === 'failed' && record.error) {
    const { rawFile } = record.error;
    const remedy: Remedy = rawFile === undefined ? { kind: 'retry' } : { kind: 'drop', as: plainName(rawFile) };
    return found(`failed: ${describeFailure(job.file, record.error)}`, remedy);
  }
  if (record.state === 'stale')
    return found(`is stale: ${record.error?.message}`, { kind: 'rerun', unsafe: record.unsafe });
  if (needsPerson(record)) return found(`was cancelled by ${record.by}`, { kind: 'retry', cancelled: true });
  if (isDone(record) && !record.result) return found(`was left out by ${record.by}`, { kind: 'rerun' });
  if (isDone(record)) return record.unannounced ? found('has just finished') : whyNoFlag(ports, view, name);
  if (record.state !== 'waiting') return found(`is ${record.state}`);

  const { obstacle } = record;
  if (obstacle?.kind === 'rebuild') return { upstream: obstacle.jobs.map((id) => ({ ...ref, job: id })) };
  if (obstacle?.kind === 'turn') {
    const holder = (await read<TurnRecord>(ports, turnKey(ref.pipeline)))?.value.holder;
    return found(`waits for its turn, which ${holder ?? 'no run'} holds`);
  }
  const early = view.run.origin === 'file' ? notDue(ports, ref, view.time.due) : undefined;
  if (obstacle?.kind === 'schedule') return { findings: [early ?? notRun(ref)] };
  if (obstacle && obstacle.kind !== 'input') return found(`waits for ${describeObstacle(obstacle)}`);
  const { findings, upstream } = await whyInputsAreMissing(ports, view, name);
  // Nobody should be told to run other periods for a run that a file has opened ahead of its time.
  const own = upstream.filter((input) => runKey(input) === runKey(ref));
  return early && own.length < upstream.length
    ? { findings: [...findings, early], upstream: own }
    : { findings, upstream };
}

function notDue({ clock }: ReadPorts, { pipeline, run }: JobRef, due: number): Finding | undefined {
  if (due <= clock.now()) return undefined;
  return { message: `${pipeline} ${run} is not due until ${new Date(due).toISOString()}`, early: true };
}

function notRun({ pipeline, run }: JobRef): Finding {
  return { message: `${pipeline} ${run} has not been run`, remedy: { kind: 'run' } };
}

async function whyNoFlag(ports: WalkPorts, { record }: JobView, name: string): Promise<{ findings?: Finding[] }> {
  const flag = flagName(record);
  if (await ports.statFlag(flag)) return {};
  return { findings: [{ message: `${name} succeeded, but its flag was deleted`, remedy: { kind: 'touch', flag } }] };
}

async function whyInputsAreMissing(
  ports: WalkPorts,
  view: JobView,
  name: string,
): Promise<{ findings: Finding[]; upstream: JobRef[] }> {
  const findings: Finding[] = [];
  const needed = view.inputs.filter(({ optional }) => !optional);
  const awaited = needed.filter((input) => input.kind === 'job');
  const others = needed.filter((input) => input.kind !== 'job');
  const [flags, absences] = await Promise.all([
    pMap(awaited, (input) => ports.statFlag(input.name), FAN_OUT),
    pMap(others, (input) => absenceOf(ports, view, input), FAN_OUT),
  ]);
  const upstream = awaited.filter((_, at) => !flags[at]).map(({ ref }) => ref);
  others.forEach((input, at) => {
    const absence = absences[at];
    if (!absence) return;
    const remedy: Remedy = input.kind === 'files' ? { kind: 'drop' } : { kind: 'touch', flag: input.name };
    findings.push({ message: `${name} waits for ${describeObstacle(absence)}`, remedy });
  });
  if (findings.length + upstream.length > 0) return { findings, upstream };
  // A call that stalled can raise a flag whose record has since withdrawn it.
  const readings = await readInputs(ports, view, awaited);
  const withdrawn = awaited.filter((_, at) => readings[at]?.version === undefined).map(({ ref }) => ref);
  return { findings: withdrawn.length > 0 ? [] : [{ message: `${name} is about to start` }], upstream: withdrawn };
}

async function whyNotOpen(ports: ReadPorts, ref: JobRef): Promise<Finding> {
  const { pipeline, run, job } = ref;
  const flag = flagName(ref);
  const [graph, state, open] = await Promise.all([
    loadCurrent(ports, pipeline),
    read<PipelineRecord>(ports, pipelineKey(pipeline)),
    read(ports, runKey(ref)),
  ]);
  if (graph && !state) return { message: `${flag} has not been raised by the deployment that runs ${pipeline}` };
  if (open)
    return { message: `${pipeline} ${run} has no job ${job} to raise ${flag}`, remedy: { kind: 'touch', flag } };
  if (state?.value.paused)
    return { message: `${pipeline} was paused by ${state.value.paused.by}`, remedy: { kind: 'resume' } };
  const due = graph && state?.value.nextDue !== undefined ? runOf(graph.manifest.calendar, run).due : 0;
  return notDue(ports, ref, due) ?? notRun(ref);
}
