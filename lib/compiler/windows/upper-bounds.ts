// What a read's own filters say of the periods after the run's.
import { isDeepStrictEqual } from 'node:util';
import { anchored, calculationsIn, coarseGrainOf, isFixed, plus, withStep } from '../../sql/windows/bounds.ts';
import { GRAINS } from '../../sql/windows/conversions.ts';
import type { Facts } from '../../sql/windows/facts.ts';
import { hullOf, isTimes, type Range, type Value } from '../../sql/windows/ranges.ts';
import type { Calendar, RunSelector } from '../../time/calendar.ts';
import { HOUR } from '../../time/duration.ts';
import type { Bound } from '../../time/windows.ts';
import type { Fill, PeriodColumn } from '../manifest.ts';
import { daysLater, followsRun, instantsOf, instantsOfGrains, reachOf } from './reach.ts';
import {
  type Calendars,
  endsAfterDue,
  endsLater,
  endsWithin,
  endsWithRuns,
  isOrdered,
  mayFindNextRun,
} from './samples.ts';

/**
 * Where the filters end. If those on two columns differ, the first of these counts:
 * - `ahead`: they ask for later periods, as `day <= @run_date + 7` does.
 * - `moving`: it makes no difference, since later runs give the rows that they pick a later time.
 * - `within`: with the period.
 * - `unclear`: days later, but in a column that does not tell a row's period. That may ask for the events of later
 *   periods, or for the bookings that have been made so far.
 * - `over`: just after the rows that the writer has by then, as a day of a time zone further west does.
 * - `rounded`: at a time such as the end of the run's month, which is only sometimes the end of its period.
 * - `open`: nowhere that can be told.
 */
const ENDS = ['ahead', 'moving', 'within', 'unclear', 'over', 'rounded', 'open'] as const;

export type End = (typeof ENDS)[number];

/** A table as one job reads it. */
export interface Source {
  fill: Fill;
  /** The writer's runs that the reader is to see. */
  runs: RunSelector;
  calendars: Calendars;
  /** The reader's. */
  lookback: number;
}

/** No two time zones that are in use together differ by more. */
const WIDEST_ZONE_GAP = 22 * HOUR;
const LONGEST_DAY = 25 * HOUR;

const isLong = ({ period: { unit } }: Calendar): boolean => unit === 'week' || unit === 'month';

/**
 * Whether a column holds each key's latest time. A merge's filter and `order_by` do not show that, since a merge of
 * events by id has the same as one of users, so it goes by a MAX or by the name. A whole table may be a plain copy of the rows that were updated.
 */
function isMoving(name: string, { by, columns, latest = [] }: Fill): boolean {
  const words = by === 'rebuild' ? /(?:^|_)(?:last|latest)_/ : /(?:^|_)(?:last|latest)_|updat|modifi/;
  return columns.length === 0 && (latest.includes(name) || words.test(name));
}

/**
 * `day <= CURRENT_DATE()` and `day <= DATE(@period_end)` mean "so far", though they may take in another whole day. In a
 * week or a month, one more day is a BETWEEN that ends with the next one's first.
 */
function looksAhead(to: Bound, { reader }: Calendars): boolean {
  const calculations = calculationsIn(to);
  if (calculations.some(({ anchor }) => anchor === 'due')) return endsAfterDue(plus(to, -LONGEST_DAY), reader);
  const isDayOfEnd = calculations.some(
    ({ anchor, steps }) => anchor === 'end' && steps.some((step) => 'floor' in step),
  );
  return endsLater(plus(to, -(isDayOfEnd || isLong(reader) ? LONGEST_DAY : WIDEST_ZONE_GAP)), reader);
}

/** The end of the period whose run writes the last rows before `to`, or an earlier time in that period. */
function writtenBy(to: Bound, column: PeriodColumn | undefined, calendar: Calendar): Bound {
  if (column?.isPeriodBehind) return withStep(plus(to, -1), { periods: 2 });
  return column?.daysBehind ? daysLater(to, column.daysBehind, calendar) : to;
}

function endOfColumn(name: string, value: Value, { fill, runs, calendars, lookback }: Source): End {
  if (!isTimes(value)) return 'open';
  const { reader: calendar, writer } = calendars;
  if (isMoving(name, fill) && value.ranges.some(({ low, high }) => [low, high].some((end) => end && !isFixed(end))))
    return 'moving';
  const column = fill.columns.find((one) => one.name === name);
  const type = value.format === undefined ? column?.type : 'text';
  const instantsIn = (zone: Calendar): Range[] =>
    column?.grain ? instantsOfGrains(value, column.grain, zone) : instantsOf(value, { name, type }, zone);
  const ranges = instantsIn(calendar);
  if (ranges.length === 0) return 'within';
  const { from, to } = reachOf(hullOf(ranges));
  // Only the writer's own calendar can count its periods.
  const isCounted = calendar === writer || !column?.isPeriodBehind;
  if (to && isCounted && endsWithin(writtenBy(to, column, calendar), calendar)) return 'within';
  const isWaitedFor = (): boolean => {
    const end = reachOf(hullOf(instantsIn(writer))).to!;
    return endsWithRuns(writtenBy(end, column, writer), runs, calendars);
  };
  // An ingest's earlier files may have rows of any time.
  const tellsPeriod = column !== undefined && (fill.by !== 'load' || column.type === 'text');
  if (!to) return tellsPeriod && from && endsLater(plus(from, 1), calendar) ? 'ahead' : 'open';
  if (isFixed(to)) return tellsPeriod ? 'within' : 'open';
  if (calendar !== writer && isWaitedFor()) return 'within';
  // With a `lookback` that is long enough, a later run writes the period again, once all its rows have come.
  const lastRewrite = withStep(plus(anchored('end'), -1), { periods: lookback + 1 });
  if (lookback > 0 && isCounted && isOrdered(writtenBy(to, column, calendar), lastRewrite, calendar)) return 'within';

  // A column that may be a DATETIME or a TIMESTAMP has been given the later of the two ends.
  const isSure = calendar.timezone === 'UTC' || (type ?? value.clock) !== undefined;
  // A week or a month is often picked by its year and its number, and only the year is understood.
  const mayBeNumbered = !column?.grain && isLong(calendar) && isDeepStrictEqual(coarseGrainOf(to), GRAINS.YEAR);
  const isPastRows = endsWithin(to, calendar) || endsLater(to, calendar);
  if (!isPastRows) return isSure && !mayBeNumbered ? 'rounded' : 'open';
  // A reader that is due late enough finds what it asks for, though it does not wait for it.
  if (mayFindNextRun(runs, fill.by === 'load', calendars)) return 'ahead';
  if (looksAhead(to, calendars)) return tellsPeriod ? 'ahead' : 'unclear';
  // `BETWEEN @period_start AND @period_end` is an instant too long, which matters only where periods are labelled so.
  return isSure && (column || !endsWithin(plus(to, -1), calendar)) ? 'over' : 'open';
}

/**
 * A bound on any column counts. One on the day of an event asks for that day's rows, even those that later periods have
 * brought.
 */
export function endOf(columns: Facts, source: Source): End {
  const ends = Array.from(columns, ([name, value]) => endOfColumn(name, value, source));
  return ENDS.find((end) => ends.includes(end)) ?? 'open';
}

/** The end of a place that is read several times, as a CTE may be. */
export const endOfAll = (ends: End[]): End =>
  (['ahead', 'moving', 'unclear', 'over', 'open', 'rounded'] as const).find((end) => ends.includes(end)) ?? 'within';

/** Whether some rows are picked as `day >= @run_date - 3` picks them. */
export const runsOnwards = (columns: Facts): boolean =>
  [...columns.values()].some((value) => isTimes(value) && followsRun(value.ranges) && !hullOf(value.ranges).high);
