import type { Manifest, Wait } from '../../lib/compiler/manifest.ts';
import type { Calendar } from '../../lib/time/calendar.ts';
import { HOUR } from '../../lib/time/duration.ts';
import { isBeforeStart, isCovered, latestDue, runAt, selectRuns } from '../../lib/time/runs.ts';
import { isSame } from './changes.ts';

export interface TroubledWaits {
  /** They would never end. */
  broken: string[];
  /** They would end, but were compiled for a calendar that has since changed. */
  outdated: string[];
}

/** A wait holds its upstream's job and calendar as they were. Looks at those from or to a pipeline that is `changing`. */
export function troubledWaits(pipelines: Map<string, Manifest>, changing: Set<string>, now: number): TroubledWaits {
  const deployed = new Set(
    [...pipelines.values()].flatMap(({ pipeline, jobs }) => jobs.map(({ id }) => `${pipeline}/${id}`)),
  );
  const broken: string[] = [];
  const outdated = new Set<string>();
  for (const { pipeline, calendar, jobs } of pipelines.values()) {
    for (const { id, waits } of jobs) {
      for (const wait of waits) {
        if (wait.kind !== 'job' || !(changing.has(pipeline) || changing.has(wait.pipeline))) continue;
        const awaited = `${wait.pipeline}/${wait.job}`;
        const upstream = deployed.has(awaited) ? pipelines.get(wait.pipeline)?.calendar : undefined;
        if (upstream && isSame(wait.calendar, upstream)) continue;
        const run = upstream && runNeverOpened(calendar, wait, upstream, now);
        if (!upstream) broken.push(`${pipeline}/${id} waits for ${awaited}, which would not be deployed`);
        else if (run)
          broken.push(`${pipeline}/${id} would wait for ${awaited} in ${run}, a run that would not be opened`);
        else outdated.add(`deploy ${pipeline} again, so that it waits by ${wait.pipeline}'s new calendar`);
      }
    }
  }
  return { broken, outdated: [...outdated] };
}

/** Steps of 25 hours meet every hour of the day, weekday and end of a month. */
const LOOKS = Array.from({ length: 64 }, (_, step) => step * 25 * HOUR);

function runNeverOpened(
  reader: Calendar,
  wait: Wait & { kind: 'job' },
  upstream: Calendar,
  now: number,
): string | undefined {
  const awaited = LOOKS.flatMap((later) => selectRuns(wait.calendar, wait.runs, latestDue(reader, now + later)));
  return awaited.find(({ id, start, end, due }) => {
    if (due <= now) return false;
    // A change of zone moves a period by some hours, and keeps its name.
    const run = runAt(upstream, (start + end) / 2);
    return run.id !== id || !isCovered(upstream, run) || isBeforeStart(upstream, run);
  })?.id;
}
