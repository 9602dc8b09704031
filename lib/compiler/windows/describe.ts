import { counted } from '../../counted.ts';
import { isFixed } from '../../sql/windows/bounds.ts';
import { boundedCache } from '../../time/bounded-cache.ts';
import type { Calendar, RunTime } from '../../time/calendar.ts';
import { DAY, HOUR } from '../../time/duration.ts';
import { lengthOf } from '../../time/periods.ts';
import { runAt } from '../../time/runs.ts';
import { intervalOf } from '../../time/windows.ts';
import { wallAt, zoneNamed } from '../../time/zone.ts';
import type { Window } from '../manifest.ts';
import { sampleRuns, timeless } from './samples.ts';

function unitOf({ period: { unit } }: Calendar): string {
  return unit === 'minutes' || unit === 'since_last' ? 'period' : unit;
}

/** How many of the writer's periods the one that holds `earlier` comes before the one that holds `later`. */
function periodsBetween(writer: Calendar, earlier: number, later: number): number {
  const [from, to] = [runAt(writer, earlier), runAt(writer, later)];
  const usual = writer.period.unit === 'month' ? 30.44 * DAY : (lengthOf(writer.period) ?? to.end - to.start);
  return Math.round((to.start - from.start) / usual);
}

/** The unit, such as `month`, if in every run the window begins at the start of the month that holds the run. */
function unitSoFar(firsts: { run: RunTime; from: number }[], { timezone }: Calendar): string | undefined {
  const walls = firsts.map(({ run, from }) => [run.start, from].map((time) => wallAt(zoneNamed(timezone), time)));
  const isMonths = (months: number): boolean =>
    walls.every(([start, from]) => {
      const date = new Date(start!);
      return from === Date.UTC(date.getUTCFullYear(), date.getUTCMonth() - (date.getUTCMonth() % months));
    });
  const isLength = (length: number): boolean =>
    walls.every(
      ([start, from]) => start! - from! < length && (from! - walls[0]![1]!) % length === 0 && from! % HOUR === 0,
    );
  const units = {
    day: () => isLength(DAY),
    week: () => isLength(7 * DAY),
    month: () => isMonths(1),
    quarter: () => isMonths(3),
    year: () => isMonths(12),
  };
  return Object.entries(units).find(([, fits]) => fits())?.[0];
}

function wordsFor(window: Window, reader: Calendar): string {
  const { calendar: writer, from, to } = window;
  const calendars = { reader, writer };
  const unit = unitOf(writer);
  const own = `its own ${unitOf(reader)}`;
  const runs = [...sampleRuns(calendars)].slice(0, -2);
  const intervals = (from || to ? runs : runs.slice(0, 1)).map((run) => ({
    run,
    ...intervalOf(window, run, calendars),
  }));
  const nameOf = (instant: number): string => runAt(writer, instant).id;
  const [first] = intervals as [(typeof intervals)[number]];
  if (from && to && isFixed(from) && isFixed(to))
    return [...new Set([nameOf(first.from), nameOf(first.to - 1)])].join(' to ');
  const reachesOwn = intervals.some(({ run, to: end }) => end > run.start);
  if (!from || isFixed(from)) {
    const since = from ? ` since ${nameOf(first.from)}` : '';
    return reachesOwn ? `all ${unit}s${since || ' so far'}` : `all earlier ${unit}s${since}`;
  }
  const backs = intervals.map(({ run, from: start }) => periodsBetween(writer, start, run.start));
  const most = Math.max(...backs);
  if (most <= 0) return own;
  if (!reachesOwn) {
    const least = Math.min(...intervals.map(({ run, to: end }) => periodsBetween(writer, end - 1, run.start)));
    if (least === most) return most === 1 ? `the ${unit} before` : `the ${unit} that is ${counted(most, unit)} before`;
    return least <= 1 && backs.every((back) => back === most)
      ? `the ${counted(most, unit)} before`
      : `from ${most} to ${counted(least, unit)} before`;
  }
  const amount = unit === unitOf(reader) ? String(most) : counted(most, unit);
  if (backs.every((back) => back === most)) return `${own} and the ${most === 1 ? unit : amount} before`;
  const soFar = unitSoFar(intervals, writer);
  return soFar ? `the ${soFar} so far` : `${own} and up to ${amount} before`;
}

const described = boundedCache(1000, (question: string): string =>
  wordsFor(...(JSON.parse(question) as [Window, Calendar])),
);

/** What a job reads of one table. */
export interface WindowInWords {
  table: string;
  /** The job that fills the table. */
  pipeline: string;
  job: string;
  /** Such as `its own day and the 6 before`. */
  periods: string;
  /** Whether a change to one of them runs only the reader's newest run again. */
  newestOnly: boolean;
  /** The job reads nothing of these periods, and only waits for its own runs of them. */
  onlyOrders?: true;
}

/**
 * One for each table and writer. `reader` is the calendar of the job that has the windows, and `unread` are the tables
 * that it writes and does not read.
 */
export function describeWindows(
  windows: readonly Window[] | undefined,
  reader: Calendar,
  unread: string[] = [],
): WindowInWords[] {
  const byWriter = new Map<string, WindowInWords>();
  for (const { table, pipeline, job, calendar, from, to, column, newestOnly = false, ...rest } of windows ?? []) {
    // A job that overwrites rows has a window on its own table, so that later periods run again after an old one.
    const onlyOrders = rest.onlyOrders ?? (unread.includes(table) || undefined);
    const words = described(JSON.stringify([{ calendar: timeless(calendar), from, to }, reader]));
    const periods = column === undefined ? words : `${words}, by ${column}`;
    const key = JSON.stringify([table, pipeline, job, onlyOrders]);
    const known = byWriter.get(key);
    if (known) known.periods += `, and ${periods}`;
    else byWriter.set(key, { table, pipeline, job, periods, newestOnly, ...(onlyOrders && { onlyOrders }) });
  }
  return [...byWriter.values()];
}
