import { anchored, difference, plus } from '../../sql/windows/bounds.ts';
import { boundedCache } from '../../time/bounded-cache.ts';
import type { Calendar, RunSelector, RunTime } from '../../time/calendar.ts';
import { DAY } from '../../time/duration.ts';
import { lastRunOf, runAt, selectRuns } from '../../time/runs.ts';
import { type Bound, type Interval, intervalOf, type Reach } from '../../time/windows.ts';
import { zoneNamed } from '../../time/zone.ts';
import { instantOfWall } from './reach.ts';

// Claims about bounds are tested on sample runs, which is enough because a bound is only calendar arithmetic. Two years
// have every length of month, a leap day and each change of the clocks. Two distant days expose a bound that is a fixed
// date.

const [FIRST_DAY, LAST_DAY] = [Date.UTC(2027, 0, 1), Date.UTC(2029, 0, 8)];
const DISTANT_DAYS = [Date.UTC(1980, 5, 18), Date.UTC(2200, 5, 18)];

export interface Calendars {
  reader: Calendar;
  writer: Calendar;
}

/** The calendar without its `start` and `earlier`, so that it applies to all time. */
export function timeless({ timezone, period, schedule, lag }: Calendar): Calendar {
  return { timezone, period, lag, ...(schedule !== undefined && { schedule }) };
}

/** One run of each day, and all the runs of the first day and of those around a change of the clocks. */
export function* sampleRuns({ reader, writer }: Calendars): Generator<RunTime> {
  const calendar = timeless(reader);
  const zones = [reader, writer].map(({ timezone }) => zoneNamed(timezone));
  const isSpecial = (day: number): boolean =>
    day === FIRST_DAY || zones.some((zone) => zone.changeBetween(day - DAY, day + 2 * DAY) !== undefined);
  for (let time = FIRST_DAY; time < LAST_DAY;) {
    const run = runAt(calendar, time);
    yield run;
    const day = time - (time % DAY);
    time = Math.max(run.end, isSpecial(day) ? 0 : day + DAY);
  }
  for (const day of DISTANT_DAYS) yield runAt(calendar, day);
}

const answers = boundedCache(1000, (_question: string): { answer?: boolean } => ({}));

function always(
  question: unknown,
  reach: Reach,
  calendars: Calendars,
  holds: (interval: Interval, run: RunTime) => boolean,
): boolean {
  const known = answers(JSON.stringify([question, reach, calendars]));
  if (known.answer !== undefined) return known.answer;
  for (const run of sampleRuns(calendars))
    if (!holds(intervalOf(reach, run, calendars), run)) return (known.answer = false);
  return (known.answer = true);
}

/** Whether the bound is exactly the period's start or end. These usual bounds need no sampling. */
function isEdge(bound: Bound, edge: 'start' | 'end', { period: { unit }, timezone }: Calendar): boolean {
  if (difference(bound, anchored(edge)) === 0) return true;
  // A date's end is either the end of its day or, if it is treated as a point, just after its first instant.
  const isAt = (offset: number): boolean =>
    difference(bound, instantOfWall(plus(anchored('date'), offset), timezone)) === 0;
  return unit === 'day' && (edge === 'end' ? [DAY, 1] : [0]).some(isAt);
}

/** Whether `from` is never earlier than the first of the writer's runs that `runs` selects. */
export function startsWithin(from: Bound | undefined, runs: RunSelector, calendars: Calendars): boolean {
  if (!from) return false;
  if (runs === 'overlap' && calendars.reader === calendars.writer && isEdge(from, 'start', calendars.reader))
    return true;
  const { reader, writer } = calendars;
  const endless = timeless(writer);
  const firstOf = (run: RunTime): RunTime => (reader === writer ? run : selectRuns(endless, runs, run)[0]!);
  return always([runs, reader === writer], { from }, calendars, (interval, run) => interval.from >= firstOf(run).start);
}

/** Whether `to` is never later than the end of the run's own period. */
export function endsWithin(to: Bound | undefined, calendar: Calendar): boolean {
  if (!to) return false;
  const calendars = { reader: calendar, writer: calendar };
  return isEdge(to, 'end', calendar) || always('end', { to }, calendars, (interval, run) => interval.to <= run.end);
}

/** Whether some of what comes before `to` lies after the run's own period, in every run. */
export function endsLater(to: Bound, calendar: Calendar): boolean {
  return always('later', { to }, { reader: calendar, writer: calendar }, (interval, run) => interval.to > run.end);
}

/** Whether `to` lies after both the run's period and its due time, in every run. */
export function endsAfterDue(to: Bound, calendar: Calendar): boolean {
  const calendars = { reader: calendar, writer: calendar };
  return always('after due', { to }, calendars, (interval, run) => interval.to > Math.max(run.end, run.due));
}

/** Whether `to` is never later than the end of the last of the writer's runs that `runs` selects. */
export function endsWithRuns(to: Bound, runs: RunSelector, calendars: Calendars): boolean {
  const writer = timeless(calendars.writer);
  return always(['ends', runs], { to }, calendars, (interval, run) => interval.to <= lastRunOf(writer, runs, run).end);
}

/**
 * Whether the writer's first run after those that `runs` selects may be there when the reader falls due. A file is
 * loaded when it comes, which is taken to be once its period has ended.
 */
export function mayFindNextRun(runs: RunSelector, isLoaded: boolean, calendars: Calendars): boolean {
  const writer = timeless(calendars.writer);
  return !always(['next', runs, isLoaded], {}, calendars, (_, run) => {
    const next = runAt(writer, lastRunOf(writer, runs, run).end);
    return (isLoaded ? next.end : next.due) > run.due;
  });
}

/** Whether `a` is no later than `b` in every run. */
export function isOrdered(a: Bound, b: Bound, calendar: Calendar): boolean {
  const gap = difference(b, a);
  if (gap !== undefined) return gap >= 0;
  const calendars = { reader: calendar, writer: calendar };
  return always('order', { from: b, to: a }, calendars, ({ from, to }) => from >= to);
}
