// Why a job has not succeeded, and what a person can do about it.
import pMap from 'p-map';
import { reach } from '../compiler/graph.ts';
import { plainName } from '../compiler/ingest/file-names.ts';
import { runIfAny } from '../time/runs.ts';
import { absenceOf, readFacts, readInputs, readRun, readRunStatus, readView, type JobView } from './facts.ts';
import type { Reader } from './job-kind.ts';
import { findEnd, findHindrance, findUnbuiltBefore, readRefreshing } from './refresh-facts.ts';
import { backfillCommand } from './rules/backfills.ts';
import { runBefore, spokenFor } from './rules/batches.ts';
import { isDenial } from './rules/denials.ts';
import type { FailedCheck } from './rules/failed-check.ts';
import { adviceInAlert, repairOf, type Repair, viewsToBlame } from './rules/faults.ts';
import { isMissing, type Reading } from './rules/inputs.ts';
import { isDone, wouldRepeatWork, needsPerson, type Failure, type JobRecord } from './rules/job-record.ts';
import { backfillKey, flagName, jobKey, pipelineKey, refOfKey, runKey } from './rules/keys.ts';
import { obstacleOf } from './rules/readiness.ts';
import type { BackfillRecord, JobRef, PipelineRecord, RunRef } from './rules/records.ts';
import { heldBy, mustRestart } from './rules/refresh.ts';
import { describeFailure, describeObstacle } from './rules/status.ts';
import { loggableFailure } from './rules/withheld.ts';
import { FAN_OUT, read, type ReadPorts, readBackfill } from './store.ts';
import { walking, type Walker } from './walk.ts';

/** What a person can do about a cause. */
export type Remedy =
  | { kind: 'run' | 'resume' }
  /** `unsafe`: the job has run, and may do the same thing twice. `leftOut`: a selection has skipped it. */
  | { kind: 'rerun'; unsafe?: boolean; leftOut?: true }
  /** A run that was cancelled is put aside, and is retried only when it is named. */
  | ({ kind: 'retry'; cancelled?: true } & Repair)
  /** `as` is the name of a bad file, which a corrected one is to replace. */
  | { kind: 'drop'; as?: string }
  /** `flag` is a `gs://` address, or a name in the flag bucket. */
  | { kind: 'touch'; flag: string }
  /** Each is a command's words, as in `Failure`. */
  | { kind: 'commands'; commands: string[][] };

export interface Cause extends JobRef {
  message: string;
  /** Stands in logs and alerts for a message that may quote the values of rows. */
  summary?: string;
  /** Unset if the cause will pass by itself. */
  remedy?: Remedy;
  /** The only cause is that the run is not due yet. */
  early?: true;
  /** The remedy is needed only if this cause remains when the others are gone. */
  secondary?: true;
  checks?: FailedCheck[];
  /** The waits that lead here, from the job that was asked about. */
  via: JobRef[];
}

interface Lead {
  ref: JobRef;
  from?: Lead;
}

/** `pipeline` is set if the remedy is for a pipeline other than the job's own. */
type Finding = Pick<Cause, 'message' | 'checks' | 'summary' | 'remedy' | 'early' | 'secondary'> & { pipeline?: string };

export interface Explanation {
  causes: Cause[];
  /** The jobs at which these causes were found, and all that were seen to wait for those, directly or not. */
  heldUpBy: (causes: Cause[]) => JobRef[];
}

/** Follows waits, across runs and pipelines, down to the jobs that wait for no other. */
export async function trace(source: Reader, refs: JobRef[]): Promise<Explanation> {
  const ports = walking(source);
  const causes = new Map<string, Cause>();
  /** The keys of the jobs that wait, by the key of a job or by a cause's message. */
  const waiters = new Map<string, string[]>();
  const note = (awaited: string, { ref }: Lead): unknown =>
    waiters.get(awaited)?.push(jobKey(ref)) ?? waiters.set(awaited, [jobKey(ref)]);
  const seen = new Set(refs.map(jobKey));
  let leads: Lead[] = refs.map((ref) => ({ ref }));
  while (leads.length > 0) {
    const results = await pMap(leads, async (lead) => ({ lead, ...(await examineOrName(ports, lead)) }), FAN_OUT);
    leads = [];
    for (const { lead, findings = [], upstream = [] } of results) {
      for (const finding of findings) {
        if (!causes.has(finding.message)) causes.set(finding.message, { ...lead.ref, ...finding, via: pathTo(lead) });
        note(finding.message, lead);
      }
      for (const ref of upstream) {
        if (!seen.has(jobKey(ref))) leads.push({ ref, from: lead });
        seen.add(jobKey(ref));
        note(jobKey(ref), lead);
      }
    }
  }
  const placeOf = ({ remedy, secondary }: Cause): number => (remedy ? Number(!!secondary) : 2);
  const waitersOf = (awaited: string): string[] => waiters.get(awaited) ?? [];
  return {
    causes: [...causes.values()].sort((a, b) => placeOf(a) - placeOf(b)),
    heldUpBy(some) {
      const nearest = some.flatMap(({ message }) => waitersOf(message));
      return [...reach(nearest, waitersOf)].map(refOfKey);
    },
  };
}

export const explain = async (source: Reader, refs: JobRef[]): Promise<Cause[]> => (await trace(source, refs)).causes;

/** A cause's message and what to fix before a retry, fit for a log. */
export function loggable({ message, summary = message, remedy }: Cause): string {
  return summary + (remedy?.kind === 'retry' ? adviceInAlert(remedy) : '');
}

function pathTo(lead: Lead): JobRef[] {
  const path: JobRef[] = [];
  for (let step = lead.from; step; step = step.from) path.push(step.ref);
  return path.reverse();
}

interface Examination {
  findings?: Finding[];
  upstream?: JobRef[];
}

/** The person who asks may lack a permission that the functions have, and that must not hide the other causes. */
function examineOrName(ports: Walker, lead: Lead): Promise<Examination> {
  return examine(ports, lead).catch((error: unknown) => {
    if (!isDenial(error)) throw error;
    return found(lead.ref, `could not be looked into: ${error.message}`);
  });
}

const lookAgain = ({ run }: RunRef): Remedy => ({ kind: 'commands', commands: [['retry', 'PATH', '--for', run]] });

async function examine(ports: Walker, { ref, from }: Lead): Promise<Examination> {
  const view = await readView(ports, ref);
  if (!view) return { findings: [await whyNotOpen(ports, ref, from?.ref ?? ref)] };
  const { record, job } = view;
  // A job that has ended and told the others is not held up, whatever an earlier call or a look at its inputs has met.
  if (record.denial !== undefined && (record.outbox || !(isDone(record) || needsPerson(record)))) {
    return found(ref, `is held up: ${record.denial}`, record.state === 'waiting' ? lookAgain(ref) : undefined);
  }
  switch (record.state) {
    case 'waiting':
      return whyWaiting(ports, view, ref);
    case 'failed':
    case 'stale': {
      const { error, state } = record;
      const what = state === 'failed' ? `failed: ${describeFailure(job.file, error)}` : `is stale: ${error.message}`;
      // A job that has been deleted can't be named in a command. A retry moves its run to a revision without it.
      const isDeleted = (await ports.current(ref.pipeline))?.job(ref.job) === undefined;
      const [finding] = found(ref, what, isDeleted ? { kind: 'retry' } : remedyOf(view, error)).findings;
      const isWithheld = error.summary !== undefined || error.rawFile !== undefined;
      const summary = isWithheld
        ? `${ref.pipeline} ${ref.run} ${ref.job} failed: ${loggableFailure(error)}`
        : undefined;
      return {
        findings: [{ ...finding!, summary, checks: error.checks, ...(error.after && { secondary: true }) }],
        upstream: error.after && [error.after],
      };
    }
    case 'cancelled':
      return found(ref, `was cancelled by ${record.by}`, { kind: 'retry', cancelled: true });
  }
  if (!isDone(record)) return found(ref, `is ${record.state}`);
  if (!record.result) return found(ref, `was left out by ${record.by}`, { kind: 'rerun', leftOut: true });
  if (record.outbox) return found(ref, 'has just finished');
  const flag = flagName(ref);
  return (await ports.hasFlag(flag)) ? {} : found(ref, 'succeeded, but its flag was deleted', { kind: 'touch', flag });
}

function remedyOf({ record, job, graph }: JobView, error: Failure): Remedy {
  const { remedy, rawFile } = error;
  if (remedy) return { kind: 'commands', commands: remedy };
  if (record.state === 'stale' || wouldRepeatWork(record)) return { kind: 'rerun', unsafe: record.unsafe };
  if (rawFile !== undefined) return { kind: 'drop', as: plainName(rawFile) };
  const views = viewsToBlame(error, job, graph);
  return { kind: 'retry', ...repairOf(record, error, !job.atomic), ...(views.length > 0 && { views }) };
}

function found({ pipeline, run, job }: JobRef, message: string, remedy?: Remedy): { findings: Finding[] } {
  return { findings: [{ message: `${pipeline} ${run} ${job} ${message}`, remedy }] };
}

async function whyWaiting(ports: Walker, view: JobView, ref: JobRef): Promise<Examination> {
  const facts = await readFacts(ports, view, await readAllMissing(ports, view));
  const obstacle = obstacleOf(facts);
  const holder = facts.admission?.holder;
  const early = view.run.origin === 'file' ? notDue(ports, ref, view.time.due) : undefined;
  if (!obstacle || (obstacle.kind === 'turn' && holder === undefined)) return found(ref, 'is about to start');
  if (obstacle.kind === 'turn') return found(ref, `waits for its turn, which ${holder} holds`);
  if (obstacle.kind === 'rebuild') return { upstream: obstacle.jobs.map((job) => ({ ...ref, job })) };
  if (obstacle.kind === 'period') {
    const { pipeline, run, job, unfilled } = obstacle;
    if (job === undefined) return whyNotTakenUp(ports, obstacle);
    if (!unfilled) return { upstream: [{ pipeline, run, job }] };
    const commands = [['backfill', 'PATH', '--from', unfilled.first, '--to', unfilled.last, '--missing']];
    const message = `${pipeline} ${job} is new, and has not been run for ${unfilled.first} to ${unfilled.last}, which ${ref.job} reads`;
    return { findings: [{ pipeline, message, remedy: { kind: 'commands', commands } }] };
  }
  if (obstacle.kind === 'batch') return whyNotBatched(ports, view, ref);
  if (obstacle.kind === 'refresh') return whyNotRefreshed(ports, view, ref);
  if (obstacle.kind === 'schedule') return { findings: [early ?? notRun(ref)] };
  if (obstacle.kind !== 'input') return found(ref, `waits for ${describeObstacle(obstacle)}`);

  const upstream = facts.readings.flatMap(({ input }) => (input.kind === 'job' ? [input.ref] : []));
  const findings = facts.readings.flatMap((reading) => whyMissing(ref, reading));
  // Nobody should be told to run other periods for a run that a file has opened ahead of its time.
  const own = upstream.filter((input) => runKey(input) === runKey(ref));
  return early && own.length < upstream.length
    ? { findings: [...findings, early], upstream: own }
    : { findings, upstream };
}

function whyMissing(ref: JobRef, { input: { kind, name }, detail = name, answer }: Reading): Finding[] {
  if (kind === 'job') return [];
  if (kind !== 'probe') {
    return found(ref, `waits for ${detail}`, kind === 'files' ? { kind: 'drop' } : { kind: 'touch', flag: name })
      .findings;
  }
  if (!answer) return found(ref, `waits for a look at ${detail}`).findings;
  const summary = answer.summary && `${ref.pipeline} ${ref.run} ${ref.job} waits for ${answer.summary}`;
  return found(ref, `waits for ${detail}`, lookAgain(ref)).findings.map((finding) => ({ ...finding, summary }));
}

/** A batch waits for the period that is to lead it, and that one for the backfill. */
async function whyNotBatched(ports: Walker, { manifest, record }: JobView, ref: JobRef): Promise<Examination> {
  const before = { ...ref, run: runBefore(manifest.calendar, ref) ?? '' };
  const [earlier, backfill] = await Promise.all([
    read<JobRecord>(ports, jobKey(before)),
    read<BackfillRecord>(ports, backfillKey(ref.pipeline)),
  ]);
  if (earlier?.value.obstacle?.kind === 'batch' || spokenFor(earlier?.value, record) > 0) return { upstream: [before] };
  const [finding] = found(ref, 'waits for the rest of its batch', backfill && resuming(backfill.value)).findings;
  return { findings: [{ ...finding!, secondary: true }] };
}

const resuming = (backfill: BackfillRecord): Remedy => ({ kind: 'commands', commands: [backfillCommand(backfill)] });

/** Leads to the period that a full refresh needs next, or to the one that is to swap its table in. */
async function whyNotRefreshed(ports: Walker, view: JobView, ref: JobRef): Promise<Examination> {
  const refreshing = await readRefreshing(ports, view);
  if (!refreshing) return found(ref, 'is about to start');
  const { backfill, aside } = refreshing;
  const waiting = (what: string, remedy: Remedy): Examination => ({
    findings: [{ pipeline: ref.pipeline, message: `the full refresh of ${ref.job} ${what}`, remedy, secondary: true }],
  });
  if (backfill.cancelled)
    return waiting('is being cancelled', { kind: 'commands', commands: [['cancel', 'PATH', '--backfill']] });
  if (aside.swapped) return whyNotTakenUp(ports, ref);
  const isOwn = view.record.aside?.id === aside.id && !view.record.aside.built;
  const next =
    (isOwn ? await findUnbuiltBefore(ports, refreshing, ref.run) : await findHindrance(ports, refreshing)) ??
    (await findEnd(ports, refreshing, 'aside', true));
  const record = next && (await read<JobRecord>(ports, jobKey(next)))?.value;
  const isAwaited = record && !isDone(record) && record.run !== ref.run && !mustRestart(view.record, view.job);
  if (isAwaited && (record.aside?.id === aside.id || record.obstacle?.kind !== 'refresh'))
    return { upstream: [{ ...ref, run: record.run }] };
  return backfill.next === undefined
    ? waiting('has yet to go on', resuming(backfill))
    : whyNotTakenUp(ports, { ...ref, run: backfill.next });
}

/** Leads to what holds up the backfill's active runs, since it opens more only as those end. */
async function whyNotTakenUp(ports: Walker, { pipeline, run }: RunRef): Promise<Examination> {
  const backfill = await readBackfill(ports, pipeline);
  if (!backfill) return {};
  const paused = await whyPaused(ports, pipeline);
  if (paused) return { findings: [paused] };
  const statuses = await Promise.all(backfill.active.map((active) => readRunStatus(ports, { pipeline, run: active })));
  // What waits for a full refresh's swap does not hold the backfill up.
  const held = statuses[0] && heldBy(backfill, statuses[0].graph.manifest);
  const unfinished = statuses.flatMap((status) => status?.jobs.filter((job) => !isDone(job)) ?? []);
  const awaited = unfinished.filter(({ id, record }) => record?.obstacle?.kind !== 'refresh' && !held?.has(id));
  if (awaited.length > 0) return { upstream: awaited.map((job) => ({ pipeline, run: job.run, job: job.id })) };
  const message = `the backfill of ${pipeline} has yet to reach ${run}`;
  return { findings: [{ pipeline, message, remedy: resuming(backfill), secondary: true }] };
}

async function whyPaused(ports: ReadPorts, pipeline: string): Promise<Finding | undefined> {
  const { paused } = (await read<PipelineRecord>(ports, pipelineKey(pipeline)))?.value ?? {};
  return paused && { pipeline, message: `${pipeline} was paused by ${paused.by}`, remedy: { kind: 'resume' } };
}

async function readAllMissing(ports: Walker, view: JobView): Promise<Reading[]> {
  const needed = view.inputs.filter(({ optional }) => !optional);
  const absences = await pMap(needed, (input) => absenceOf(ports, view, input, ports.hasFlag), FAN_OUT);
  const missing = absences.filter((absence) => absence !== undefined);
  // An outside table is first looked at once nothing else is missing.
  const known = missing.filter(({ input, answer }) => input.kind !== 'probe' || answer);
  if (missing.length > 0) return known.length > 0 ? known : missing;
  // A call that stalled can raise a flag whose record has since withdrawn it.
  const flags = needed.filter(({ kind }) => kind === 'job');
  return (await readInputs(ports, view, flags)).filter(isMissing);
}

function notDue({ clock }: ReadPorts, { pipeline, run }: JobRef, due: number): Finding | undefined {
  if (due <= clock.now()) return undefined;
  return { message: `${pipeline} ${run} is not due until ${new Date(due).toISOString()}`, early: true };
}

function notRun({ pipeline, run }: JobRef): Finding {
  return { message: `${pipeline} ${run} has not been run`, remedy: { kind: 'run' } };
}

async function whyNotOpen(ports: Walker, ref: JobRef, waiting: JobRef): Promise<Finding> {
  const { pipeline, run, job } = ref;
  const flag = flagName(ref);
  const [graph, state, open] = await Promise.all([
    ports.current(pipeline),
    read<PipelineRecord>(ports, pipelineKey(pipeline)),
    readRun(ports, ref),
  ]);
  if (graph && !state) return { message: `${flag} has not been raised by the deployment that runs ${pipeline}` };
  if (open) {
    const first = state?.value.earliest?.run;
    if (graph?.job(job) && first !== undefined && waiting.pipeline === pipeline && waiting.job === job) {
      // Its earlier runs would each wait for the one before in turn.
      const commands = [['backfill', 'PATH', '--from', first, '--to', run, '--missing']];
      const message = `${job} is new in ${pipeline}, and builds on its earlier runs, which have not been made`;
      return { message, remedy: { kind: 'commands', commands } };
    }
    // The job is either newer than its run, or gone since the waiting run was opened. A retry brings either up to date.
    const outdated = graph?.job(job) ? ref : waiting;
    const remedy: Remedy = { kind: 'commands', commands: [['retry', 'PATH', '--for', outdated.run]] };
    return { pipeline: outdated.pipeline, message: `${pipeline} ${run} has no job ${job} to raise ${flag}`, remedy };
  }
  const time = graph && runIfAny(graph.manifest.calendar, run);
  if (graph && !time)
    return {
      message: `${pipeline} has no run ${run} since its periods changed, so \`noroshi retry\` the run that waits for it`,
    };
  const due = time && state?.value.nextDue !== undefined ? time.due : 0;
  return (await whyPaused(ports, pipeline)) ?? notDue(ports, ref, due) ?? notRun(ref);
}
