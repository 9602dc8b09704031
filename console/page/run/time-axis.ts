import { SECOND } from '../../../lib/time/duration.ts';

interface Stretch {
  start: number;
  end: number;
}

/** Starts from the job that ended last, and follows back whichever input ended last. */
export function criticalPath(jobs: { id: string; inputs: string[]; last: Stretch }[]): string[] {
  const byId = new Map(jobs.map((job) => [job.id, job]));
  const latest = (among: typeof jobs) => among.toSorted((a, b) => a.last.end - b.last.end).at(-1);
  const path: string[] = [];
  for (let job = latest(jobs); job; job = latest(job.inputs.flatMap((id) => byId.get(id) ?? []))) path.push(job.id);
  return path.reverse();
}

export interface Axis {
  /** From 0 to 1. */
  place: (instant: number) => number;
  /** The stretches that are drawn to scale. Between two, nothing ran for a long time. */
  stretches: Stretch[];
  /** What the whole axis would span at that scale. */
  lengthMs: number;
}

const LEAST_PAUSE_MS = SECOND;
const PAUSE_SHARE = 0.1;
const MOST_PAUSES = 5;

/** A retry on the next morning would squeeze the night's work to nothing, so long pauses are cut short. */
export function axisOf(spans: Stretch[]): Axis {
  const busy = joinAcross(
    spans.toSorted((a, b) => a.start - b.start),
    0,
  );
  const gaps = busy
    .slice(1)
    .map(({ start }, at) => start - busy[at]!.end)
    .sort((a, b) => b - a);
  const stretches = joinAcross(busy, Math.max(LEAST_PAUSE_MS, lengthOf(busy) / 2, gaps[MOST_PAUSES] ?? 0));
  const pause = Math.max(1, lengthOf(stretches)) * PAUSE_SHARE;
  const whole = Math.max(1, lengthOf(stretches) + pause * (stretches.length - 1));
  function place(instant: number): number {
    const index = Math.max(
      0,
      stretches.findLastIndex(({ start }) => start <= instant),
    );
    return (lengthOf(stretches.slice(0, index)) + index * pause + instant - stretches[index]!.start) / whole;
  }
  return { place, stretches, lengthMs: whole };
}

const lengthOf = (stretches: Stretch[]): number => stretches.reduce((sum, { start, end }) => sum + end - start, 0);

function joinAcross(sorted: Stretch[], gapMs: number): Stretch[] {
  const joined: Stretch[] = [];
  for (const { start, end } of sorted) {
    const last = joined.at(-1);
    if (last && start - last.end <= gapMs) last.end = Math.max(last.end, end);
    else joined.push({ start, end });
  }
  return joined;
}
