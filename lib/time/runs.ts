import { UserError } from '../user-error.ts';
import type { Calendar, RunSelector, RunTime } from './calendar.ts';
import type { Span } from './periods.ts';
import { type Timeline, timelineOf } from './timeline.ts';

/** The run with this id. A time with no offset is local; the result's `id` is always the canonical one. */
export function runOf(calendar: Calendar, id: string): RunTime {
  return timelineOf(calendar).runNamed(id);
}

/** The run whose period holds `instant`. */
export function runAt(calendar: Calendar, instant: number): RunTime {
  const timeline = timelineOf(calendar);
  return timeline.runStartingAt(timeline.spanAt(instant).start);
}

/** The run `by` periods later, or earlier, whether or not the schedule covers it. */
export function shiftRun(calendar: Calendar, run: RunTime, by: number): RunTime {
  const timeline = timelineOf(calendar);
  return timeline.runStartingAt(timeline.shift(timeline.spanAt(run.start), by).start);
}

/** A run for every period from `from` to `to`, both included. */
export function* runsBetween(calendar: Calendar, from: RunTime, to: RunTime): Iterable<RunTime> {
  for (let run = from; run.start <= to.start; run = runAt(calendar, run.end)) yield run;
}

export function isBeforeStart(calendar: Calendar, run: RunTime): boolean {
  return calendar.start !== undefined && run.start < runOf(calendar, calendar.start).start;
}

/** Whether the schedule opens this run. Without a schedule, any run may be opened. */
export function isCovered(calendar: Calendar, run: RunTime): boolean {
  return calendar.schedule === undefined || timelineOf(calendar).spanAt(run.due).firing !== undefined;
}

/** The newest run due at or before `now`, even if that is before the calendar's start. */
export function latestDue(calendar: Calendar, now: number): RunTime {
  const timeline = timelineOf(calendar);
  let span = timeline.spanAt(now);
  if (calendar.schedule !== undefined) {
    while (span.firing === undefined || span.firing > now) span = timeline.shift(span, -1);
  }
  return timeline.runDueIn(span);
}

/** The periods in which the schedule fires in (after, until], for runs that are not before the start. */
function* firingSpans(calendar: Calendar, timeline: Timeline, after: number, until: number): Generator<Span, void> {
  if (calendar.schedule === undefined) return;
  const from = calendar.start === undefined ? after : Math.max(after, runOf(calendar, calendar.start).due - 1);
  for (let span = timeline.spanAt(from); span.start <= until; span = timeline.shift(span, 1)) {
    if (span.firing !== undefined && span.firing > from && span.firing <= until) yield span;
  }
}

/** The scheduled runs with after < due <= until, oldest first. */
export function* dueBetween(calendar: Calendar, after: number, until: number): Iterable<RunTime> {
  const timeline = timelineOf(calendar);
  for (const span of firingSpans(calendar, timeline, after, until)) yield timeline.runDueIn(span);
}

/** When the next scheduled run is due. */
export function nextDue(calendar: Calendar, after: number): number | undefined {
  const [span] = firingSpans(calendar, timelineOf(calendar), after, Infinity);
  return span?.firing;
}

/** The last run before this one that the schedule covers. */
export function previousRun(calendar: Calendar, run: RunTime): RunTime | undefined {
  const previous = latestDue(calendar, run.due - 1);
  return isBeforeStart(calendar, previous) ? undefined : previous;
}

/**
 * The runs of another pipeline that `run` waits for, oldest first. Offsets count from the first and the last of its
 * periods that overlap `run`. Runs that nothing would open are left out, since a wait for one would never end.
 */
export function selectRuns(upstream: Calendar, selector: RunSelector, run: RunTime): RunTime[] {
  let runs: RunTime[] = [];
  if (selector !== 'latest') {
    const { from, to } = selector === 'overlap' ? { from: 0, to: 0 } : selector;
    const first = shiftRun(upstream, runAt(upstream, run.start), from);
    const last = shiftRun(upstream, runAt(upstream, run.end - 1), to);
    runs = [...runsBetween(upstream, first, last)].filter((candidate) => isCovered(upstream, candidate));
  }
  if (runs.length === 0 && typeof selector === 'string') runs = [latestDue(upstream, run.due)];
  return runs.filter((candidate) => !isBeforeStart(upstream, candidate));
}

/** The run with this id, or the shorter runs that make up the day or month that it names. */
export function runsNamed(calendar: Calendar, text: string): RunTime[] {
  try {
    return [runOf(calendar, text)];
  } catch (error) {
    const unit = /^\d{4}-\d\d$/.test(text) ? 'month' : /^\d{4}-\d\d-\d\d$/.test(text) ? 'day' : undefined;
    if (!(error instanceof UserError) || !unit) throw error;
    const whole = runOf({ timezone: calendar.timezone, period: { unit }, lag: 0 }, text);
    const within = selectRuns(calendar, 'overlap', whole).filter(
      ({ start, end }) => start >= whole.start && end <= whole.end,
    );
    if (within.length === 0) throw error;
    return within;
  }
}
