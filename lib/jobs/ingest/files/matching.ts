import { patternOf } from '../../../compiler/ingest/file-names.ts';
import type { Manifest } from '../../../compiler/manifest.ts';
import type { JobRef } from '../../../engine/rules/records.ts';
import type { RunTime } from '../../../time/calendar.ts';
import { isBeforeStart } from '../../../time/runs.ts';
import { markerOf, runOfObject, type RawObject } from './source-files.ts';

/** A job that a raw object is for. */
export interface Arrival {
  manifest: Manifest;
  time: RunTime;
  ref: JobRef;
  isDated: boolean;
}

/** The name patterns of the pipeline's raw files and markers. */
export function patternsOf({ jobs }: Manifest): { job: string; pattern: string }[] {
  return jobs.flatMap(({ id, action }) =>
    action.kind === 'ingest'
      ? [action.spec.files, markerOf(action.spec) ?? []].flat().map((pattern) => ({ job: id, pattern }))
      : [],
  );
}

export function arrivalsOf(manifests: Manifest[], object: RawObject): Arrival[] {
  return manifests.flatMap((manifest) =>
    patternsOf(manifest).flatMap(({ job, pattern }) => {
      const time = runOfObject(pattern, manifest.calendar, object);
      const ref = time && { pipeline: manifest.pipeline, run: time.id, job };
      return ref ? [{ manifest, time, ref, isDated: patternOf(pattern).dated }] : [];
    }),
  );
}

export const isEarly = ({ manifest, time }: Arrival): boolean => isBeforeStart(manifest.calendar, time);
