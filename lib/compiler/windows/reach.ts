import { DAYS, isFixed, plus, withStep } from '../../sql/windows/bounds.ts';
import { after, before, grainOfFormat, GRAINS } from '../../sql/windows/conversions.ts';
import type { Facts } from '../../sql/windows/facts.ts';
import { hullOf, isOpen, isTimes, mapRanges, type Range, tidy, type Value } from '../../sql/windows/ranges.ts';
import type { Calendar } from '../../time/calendar.ts';
import { DAY } from '../../time/duration.ts';
import type { Bound, Grain, Reach } from '../../time/windows.ts';
import type { PeriodColumn } from '../manifest.ts';

// Converts the values of a table's columns to the instants of the writer's runs.

export const EVERYTHING: Range[] = [{}];
const WHOLE_DAYS = [{ floor: DAYS }];

export const instantOfWall = (wall: Bound, timezone: string): Bound =>
  timezone === 'UTC' ? wall : withStep(wall, { instantIn: timezone });

/** The same time of day, some days later. A day on which the clocks change is not 24 hours long. */
export function daysLater(instant: Bound, days: number, { timezone }: Calendar): Bound {
  if (days === 0 || timezone === 'UTC') return plus(instant, days * DAY);
  return instantOfWall(plus(withStep(instant, { wallIn: timezone }), days * DAY), timezone);
}

function instantsOfWall(ranges: Range[], timezone: string): Range[] {
  return mapRanges(
    tidy(ranges, 1),
    (low) => instantOfWall(low, timezone),
    (high) => plus(instantOfWall(plus(high, 1), timezone), -1),
  );
}

function instantsOfText(ranges: Range[], format: string, { period, timezone }: Calendar): Range[] {
  const grain = grainOfFormat(format);
  if (!grain) return EVERYTHING;
  const floor = [{ floor: grain }];
  // The text of an hour sorts after that of its day, so "after the 5th" takes in the hours of the 5th.
  const namesPeriods = grain === GRAINS[period.unit.toUpperCase()];
  return instantsOfWall(before(namesPeriods ? ranges : after(ranges, floor), floor), timezone);
}

const ofDays = new WeakMap<Range[], { timezone: string; instants: Range[] }>();

/** Cached, because most jobs pass the same ranges: their own day. */
function instantsOfDays(ranges: Range[], timezone: string): Range[] {
  if (ofDays.get(ranges)?.timezone !== timezone)
    ofDays.set(ranges, { timezone, instants: instantsOfWall(before(ranges, WHOLE_DAYS), timezone) });
  return ofDays.get(ranges)!.instants;
}

/** The instants that a column's values stand for. A date stands for its whole day. */
export function instantsOf(value: Value | undefined, { type }: PeriodColumn, calendar: Calendar): Range[] {
  if (!isTimes(value) || (value.format !== undefined) !== (type === 'text')) return EVERYTHING;
  const { ranges, format } = value;
  if (format !== undefined) return instantsOfText(ranges, format, calendar);
  if (type === 'date') return instantsOfDays(ranges, calendar.timezone);
  const clock = type ?? value.clock;
  if (clock === 'instant') return ranges;
  const asWall = instantsOfWall(ranges, calendar.timezone);
  return clock === 'wall' ? asWall : tidy([...ranges, ...asWall]);
}

/** The instants of all the months, or other grains, that a column's values name. */
export function instantsOfGrains(value: Value | undefined, grain: Grain, { timezone }: Calendar): Range[] {
  return isTimes(value) && !value.format
    ? instantsOfWall(before(value.ranges, [{ floor: grain }]), timezone)
    : EVERYTHING;
}

/** With `period: since_last`, a date belongs to the period in which its day ends. */
const goesByEnd = ({ type }: PeriodColumn, { period }: Calendar): boolean =>
  type === 'date' && period.unit === 'since_last';

/** The instants that stand for some values that a run writes, each as one point. */
export function writtenAt(value: Value | undefined, column: PeriodColumn, calendar: Calendar): Range[] {
  if (column.type !== 'date' || !isTimes(value) || value.format) return instantsOf(value, column, calendar);
  const days = after(value.ranges, WHOLE_DAYS);
  const points = goesByEnd(column, calendar) ? mapRanges(days, (day) => plus(day, DAY - 1)) : days;
  return instantsOfWall(points, calendar.timezone);
}

function periodsBy(value: Value | undefined, column: PeriodColumn, calendar: Calendar): Range[] {
  const ranges =
    goesByEnd(column, calendar) && isTimes(value)
      ? writtenAt({ ...value, ranges: before(value.ranges, WHOLE_DAYS) }, column, calendar)
      : instantsOf(value, column, calendar);
  return column.reachesBack && ranges.length > 0 ? [{ low: hullOf(ranges).low }] : ranges;
}

/** Whether every range has a lower bound that moves with the run. */
export const followsRun = (ranges: Range[]): boolean => ranges.every(({ low }) => low && !isFixed(low));

/**
 * Each choice alone covers all the wanted rows. This picks one that moves with the run, or else any that is bounded.
 */
export function narrowest<T extends { ranges: Range[] }>(choices: T[]): T | undefined {
  return choices.find(({ ranges }) => followsRun(ranges)) ?? choices.find(({ ranges }) => !ranges.some(isOpen));
}

/** The instants of the runs that may have written the rows that satisfy `wanted`. */
export function periodsOf(wanted: Facts, columns: PeriodColumn[], calendar: Calendar): Range[] {
  const choices = columns.map((column) => ({ ranges: periodsBy(wanted.get(column.name), column, calendar) }));
  return narrowest(choices)?.ranges ?? EVERYTHING;
}

export function reachOf({ low, high }: Range): Reach {
  return { ...(low && { from: low }), ...(high && { to: plus(high, 1) }) };
}
