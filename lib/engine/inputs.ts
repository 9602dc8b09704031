import pMap from 'p-map';
import { flagsPrefix, foreignVersion } from './rules/flags.ts';
import type { Input } from './rules/inputs.ts';
import { RECORD_FORMAT, type JobRecord, type Obstacle } from './rules/job-record.ts';
import { jobKey } from './rules/keys.ts';
import type { WatchRecord } from './rules/records.ts';
import { stateOfFiles } from '../jobs/ingest/files.ts';
import { readFlag } from './flags.ts';
import { FAN_OUT, readMany, save, type ReadPorts } from './store.ts';
import type { JobView } from './view.ts';

/** Up to this many inputs are simply all looked up at once. */
export const NARROW_JOIN = 8;

/** Registers for the events of inputs from outside the run. True if there are any. */
export async function watchInputs(ports: ReadPorts, { inputs, record, run }: JobView): Promise<boolean> {
  const watched = inputs.filter((input) => input.watched);
  if (record.watching !== run.revision) {
    const watch = {
      format: RECORD_FORMAT,
      kind: 'watch',
      pipeline: run.pipeline,
      run: run.run,
      job: record.job,
    } as const;
    await pMap(watched, ({ name }) => save<WatchRecord>(ports, { ...watch, input: name }, undefined), FAN_OUT);
  }
  return watched.length > 0 || inputs[0]?.kind === 'files';
}

/**
 * Some input that is not there. In a wide join the one last found missing is tried first, and it is the one likely to
 * come last, so most events cost a single look-up.
 */
export async function missingInput(
  ports: ReadPorts,
  view: JobView,
  knownPresent?: string,
): Promise<Obstacle | undefined> {
  let unknown = view.inputs.filter((input) => !input.optional && input.name !== knownPresent).reverse();
  if (unknown.length > NARROW_JOIN) {
    const { obstacle } = view.record;
    const suspect = unknown.find((input) => obstacle?.kind === 'input' && input.name === obstacle.name);
    const stillMissing = suspect && (await absenceOf(ports, view, suspect));
    if (stillMissing) return stillMissing;

    const prefix = flagsPrefix(view.run.pipeline, view.run.run);
    const raised = new Set((await ports.objects.flags.list(prefix)).map(({ name }) => name));
    const inRun = unknown.find(({ name }) => name.startsWith(prefix) && !raised.has(name));
    if (inRun) return { kind: 'input', name: inRun.name };
    unknown = unknown.filter(({ name }) => !raised.has(name));
  }
  for (let at = 0; at < unknown.length; at += NARROW_JOIN) {
    const absences = await Promise.all(
      unknown.slice(at, at + NARROW_JOIN).map((input) => absenceOf(ports, view, input)),
    );
    const found = absences.find((absence) => absence !== undefined);
    if (found) return found;
  }
  return undefined;
}

export async function absenceOf(ports: ReadPorts, view: JobView, input: Input): Promise<Obstacle | undefined> {
  const { name } = input;
  if (input.kind === 'files') {
    const files = await stateOfFiles(ports, view);
    return 'missing' in files ? { kind: 'input', name, detail: files.missing } : undefined;
  }
  const found = await (input.kind === 'job'
    ? ports.objects.flags.stat(name)
    : ports.objects.bucket(input.bucket).stat(input.object));
  return found ? undefined : { kind: 'input', name };
}

export interface Reading {
  input: Input;
  /** Undefined when it is absent, or when its flag is no longer true. */
  version: string | undefined;
  /** Of the job behind it, when that job is this deployment's. */
  record?: JobRecord;
}

/** The current version of each input. For our own jobs the record has the last word, since a flag can trail it. */
export async function readInputs(ports: ReadPorts, view: JobView, inputs: Input[]): Promise<Reading[]> {
  const keys = inputs.flatMap((input) => (input.kind === 'job' ? [jobKey(input.ref)] : []));
  const records = new Map((await readMany<JobRecord>(ports, keys)).map((entry) => [entry?.key, entry?.value]));
  async function readOne(input: Input): Promise<Reading> {
    const record = input.kind === 'job' ? records.get(jobKey(input.ref)) : undefined;
    return { input, record, version: await versionOf(ports, view, input, record) };
  }
  return pMap(inputs, readOne, FAN_OUT);
}

async function versionOf(
  ports: ReadPorts,
  view: JobView,
  input: Input,
  record?: JobRecord,
): Promise<string | undefined> {
  if (input.kind === 'files') {
    const files = await stateOfFiles(ports, view);
    return 'version' in files ? files.version : undefined;
  }
  if (input.kind === 'object') {
    const found = await ports.objects.bucket(input.bucket).stat(input.object);
    return found && foreignVersion(found.generation);
  }
  if (record?.lowering !== undefined) return undefined;
  const attempt = record?.result?.attempt;
  // The flag that let this job be queued may have been an earlier attempt's.
  const mayTrail = record?.unannounced && attempt !== 1;
  if (attempt !== undefined && !mayTrail) return String(attempt);
  const flag = await readFlag(ports, input.ref);
  if (!flag) return undefined;
  if (flag.attempt === undefined) return attempt === undefined ? foreignVersion(flag.generation) : undefined;
  return !record || flag.attempt === attempt ? String(flag.attempt) : undefined;
}

/** An input that is there in another version than the job consumed. One that has gone, by retention say, is none. */
export function replacedInput({ consumed }: JobRecord, readings: Reading[]): Input | undefined {
  return readings.find(({ input, version }) => {
    const used = consumed?.[input.name];
    return version !== undefined && used !== undefined && used !== version;
  })?.input;
}
