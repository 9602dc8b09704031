import { createHash } from 'node:crypto';
import { RECORD_FORMAT, type JobRecord, type JobRef } from './job-record.ts';

export const flagsPrefix = (pipeline: string, run: string): string => `flags/${pipeline}/${run}/`;
export const flagName = ({ pipeline, run, job }: JobRef): string => flagsPrefix(pipeline, run) + job;

export function refOfFlag(name: string): JobRef | undefined {
  const [, pipeline, run, job] = /^flags\/([^/|]+)\/([^/|]+)\/([^/|]+)$/.exec(name) ?? [];
  return pipeline && run && job ? { pipeline, run, job } : undefined;
}

export function receiptOf({ pipeline, run, job, result, consumed }: JobRecord): string {
  return JSON.stringify({ format: RECORD_FORMAT, pipeline, run, job, ...result, consumed });
}

/** As Cloud Storage's notification gives it. */
export const receiptMd5 = (record: JobRecord): string => createHash('md5').update(receiptOf(record)).digest('base64');

/** The attempt that a flag's receipt names. A flag from another tool names none. */
export function attemptOfReceipt(body: Uint8Array): number | undefined {
  try {
    const receipt = JSON.parse(new TextDecoder().decode(body)) as Record<string, unknown>;
    const isOurs = typeof receipt.format === 'number' && typeof receipt.revision === 'string';
    return isOurs && typeof receipt.attempt === 'number' ? receipt.attempt : undefined;
  } catch {
    return undefined;
  }
}

export const foreignVersion = (generation: string): string => `g${generation}`;
