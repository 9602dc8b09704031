import { fail, refuse } from '../../../sql/error.ts';
import type { Type } from '../../../sql/types.ts';
import { MICROS, startOf } from '../../../sql/values/calendar.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { divideRounded, floorDivide } from '../../../sql/values/decimal.ts';
import type { Interval } from '../../../sql/values/interval.ts';

const MAX_BUCKETS = 10_000_000n;

/** 1950-01-01, from which buckets are counted unless a query says otherwise. */
export const BUCKET_ORIGIN = startOf(-7305);

export interface Point {
  time: bigint;
  value: Datum;
}

/** The starts of the buckets from `first` to `last`. */
export function bucketsBetween(
  first: bigint,
  last: bigint,
  { months, days, micros }: Interval,
  origin: bigint,
): bigint[] {
  if (months) refuse('GAP_FILL with buckets of months');
  const width = BigInt(days) * MICROS.DAY + micros;
  if (width <= 0n) fail('The bucket width of GAP_FILL must be positive');
  if ((last - first) / width > MAX_BUCKETS) fail(`GAP_FILL cannot make more than ${MAX_BUCKETS} rows for one series`);
  const starts = [];
  for (let time = origin - floorDivide(origin - first, width) * width; time <= last; time += width) starts.push(time);
  return starts;
}

function interpolate(before: Point, after: Point, time: bigint, type: Type): Datum {
  if (before.value === null || after.value === null) return null;
  const [passed, span] = [time - before.time, after.time - before.time];
  if (type.kind === 'FLOAT64') {
    const [from, to] = [before.value as number, after.value as number];
    return from + (to - from) * (Number(passed) / Number(span));
  }
  return divideRounded((before.value as bigint) * (span - passed) + (after.value as bigint) * passed, span);
}

/** A column's value at each of `times`. Those and `points` are in order. */
export function fillGaps(points: Point[], times: bigint[], method: string, type: Type): Datum[] {
  let next = 0;
  return times.map((time) => {
    while (next < points.length && points[next]!.time <= time) next++;
    const [before, after] = [points[next - 1], points[next]];
    if (!before) return null;
    if (before.time === time || method === 'locf') return before.value;
    return method === 'linear' && after ? interpolate(before, after, time, type) : null;
  });
}
