import type { Job, Manifest, Wait } from '../../compiler/manifest.ts';
import type { RunTime } from '../../time/calendar.ts';
import { fillPattern } from '../../time/pattern.ts';
import { previousRun, selectRuns } from '../../time/runs.ts';
import { flagName } from './flags.ts';
import type { JobRecord, JobRef } from './job-record.ts';
import type { RunRecord } from './records.ts';

/** Something with a version that a job waits for. */
export type Input = {
  /** What receipts and events call it. */
  name: string;
  /** The job may start without it, and runs again if it appears. */
  optional?: boolean;
  /** The run's own graph does not lead from it to the job, so the job registers for its events. */
  watched?: boolean;
} & ({ kind: 'job'; ref: JobRef } | { kind: 'object'; bucket: string; object: string } | { kind: 'files' });

export const FILES_INPUT = 'files';

export interface JobInRun {
  manifest: Manifest;
  job: Job;
  run: RunRecord;
  time: RunTime;
  record: JobRecord;
}

export function inputsOf(context: JobInRun, flagBucket: string): Input[] {
  const { job, run, record } = context;
  const optional = new Set(record.selection?.optional);
  const inRun = (id: string): Input => jobInput({ pipeline: run.pipeline, run: run.run, job: id });
  return [
    ...(job.action.kind === 'ingest' ? [{ kind: 'files' as const, name: FILES_INPUT }] : []),
    ...job.waits.flatMap((wait) => waitedFor(wait, context, flagBucket)).map((input) => ({ ...input, watched: true })),
    ...(record.selection?.after ?? []).map((id) => ({ ...inRun(id), watched: true })),
    ...job.upstream.map((id) => (optional.has(id) ? { ...inRun(id), optional: true } : inRun(id))),
  ];
}

function waitedFor(wait: Wait, { manifest, job, run, time }: JobInRun, flagBucket: string): Input[] {
  switch (wait.kind) {
    case 'job':
      return selectRuns(wait.calendar, wait.runs, time).map(({ id }) =>
        jobInput({ pipeline: wait.pipeline, run: id, job: wait.job }),
      );
    case 'previous': {
      const previous = previousRun(manifest.calendar, time);
      if (!previous) return [];
      return [{ ...jobInput({ pipeline: run.pipeline, run: previous.id, job: job.id }), optional: run.first }];
    }
    case 'flag': {
      const { bucket, object } = splitUri(fillPattern(wait.uri, time));
      return [{ kind: 'object', bucket, object, name: objectInputName(bucket, object, flagBucket) }];
    }
  }
}

const jobInput = (ref: JobRef): Input => ({ kind: 'job', ref, name: flagName(ref) });

export function splitUri(uri: string): { bucket: string; object: string } {
  const [bucket = '', ...path] = uri.slice('gs://'.length).split('/');
  return { bucket, object: path.join('/') };
}

export function objectInputName(bucket: string, object: string, flagBucket: string): string {
  return bucket === flagBucket ? object : `gs://${bucket}/${object}`;
}
