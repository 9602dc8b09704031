import type { Message } from '../../ports/bus.ts';
import type { JobRef, RunRef } from './job-record.ts';

export type Event =
  /** From Cloud Scheduler: a run of this pipeline may be due. */
  | { kind: 'tick'; pipeline: string }
  | { kind: 'sweep' }
  /** A record may need action. `raised` says that this attempt's flag is written; `silent`, that the sweep sent it. */
  | { kind: 'look'; key: string; raised?: number; silent?: boolean }
  /** From a person: open this run, or retry what failed in it. */
  | ({ kind: 'run' } & RunRef)
  /** From Cloud Storage: an object was written. `md5` is of its body, in base64. */
  | { kind: 'object'; bucket: string; name: string; md5?: string }
  /** A Cloud Storage notification of any other type. */
  | { kind: 'irrelevant' }
  | { kind: 'malformed'; problem: string };

export type JobMessage =
  /** The dispatcher's. */
  | ({ kind: 'attempt'; attempt: number; hop: number } & JobRef)
  /** A person's. */
  | ({ kind: 'recover' } & JobRef)
  | { kind: 'malformed'; problem: string };

export function lookMessage(key: string, hints: { raised?: number; silent?: boolean } = {}): Message {
  return { data: JSON.stringify({ look: key, ...hints }), attributes: {} };
}

/** What Cloud Storage sends when an object is written. */
export function objectMessage(bucket: string, name: string): Message {
  return { data: '{}', attributes: { eventType: 'OBJECT_FINALIZE', bucketId: bucket, objectId: name } };
}

export function recoveryData({ pipeline, run, job }: RunRef & { job?: string }): string {
  return JSON.stringify({ pipeline, run, job });
}

export function attemptMessage(ref: JobRef, attempt: number, hop: number): Message {
  return { data: recoveryData(ref), attributes: { attempt: String(attempt), hop: String(hop) } };
}

export function parseEvent({ data, attributes }: Message): Event {
  const { eventType, bucketId, objectId } = attributes;
  const { md5Hash, look, raised, silent, tick, sweep, pipeline, run, job } = fieldsOf(data);
  if (eventType && bucketId && objectId) {
    return eventType === 'OBJECT_FINALIZE'
      ? { kind: 'object', bucket: bucketId, name: objectId, md5: typeof md5Hash === 'string' ? md5Hash : undefined }
      : { kind: 'irrelevant' };
  }
  if (typeof look === 'string' && /^\w+\|[^/]+$/.test(look)) {
    return {
      kind: 'look',
      key: look,
      raised: typeof raised === 'number' ? raised : undefined,
      silent: silent === true,
    };
  }
  if (isName(tick)) return { kind: 'tick', pipeline: tick };
  if (sweep === true) return { kind: 'sweep' };
  if (isName(pipeline) && isName(run) && job === undefined) return { kind: 'run', pipeline, run };
  return malformed(
    data,
    '{"pipeline":"…","run":"…"}, {"tick":"…"} or {"sweep":true}; one with a "job" goes to the jobs topic',
  );
}

export function parseJobMessage({ data, attributes }: Message): JobMessage {
  const { pipeline, run, job } = fieldsOf(data);
  if (!isName(pipeline) || !isName(run) || !isName(job)) return malformed(data, '{"pipeline":"…","run":"…","job":"…"}');
  if (attributes.attempt === undefined) return { kind: 'recover', pipeline, run, job };
  return { kind: 'attempt', pipeline, run, job, attempt: Number(attributes.attempt), hop: Number(attributes.hop ?? 0) };
}

export function chunkMessage(key: string): Message {
  return { data: JSON.stringify({ chunk: key }), attributes: {} };
}

export function parseChunkMessage({ data }: Message): { kind: 'chunk'; key: string } | ReturnType<typeof malformed> {
  const { chunk } = fieldsOf(data);
  const isKey = typeof chunk === 'string' && /^chunk(\|[^/|]{1,400}){4}$/.test(chunk);
  return isKey ? { kind: 'chunk', key: chunk } : malformed(data, 'none: only the job function publishes to this topic');
}

function fieldsOf(data: string): Record<string, unknown> {
  try {
    return { ...(JSON.parse(data) as object) };
  } catch {
    return {};
  }
}

/** Fit to be one segment of a key and of an object's name. */
function isName(value: unknown): value is string {
  return typeof value === 'string' && /^[^/|\p{Cc}]{1,400}$/u.test(value);
}

function malformed(data: string, expected: string): { kind: 'malformed'; problem: string } {
  return { kind: 'malformed', problem: `found ${JSON.stringify(data.slice(0, 200))}, expected ${expected}` };
}
