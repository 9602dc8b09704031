import type { Calendar } from '../time/calendar.ts';
import { DAY, parseDuration } from '../time/duration.ts';
import { runOf } from '../time/runs.ts';
import {
  checkCron,
  checkTimezone,
  findDoubleFiring,
  findUncovered,
  inferPeriod,
  parsePeriod,
} from '../time/schedule.ts';
import type { Config } from './config.ts';
import type { Manifest } from './manifest.ts';
import { type Findings, placed } from './problems.ts';

const DEFAULT_CATCH_UP = 24;
const DEFAULT_RETENTION_MS = 400 * DAY;

export function calendarOf({ settings, placeOf }: Config, findings: Findings): Calendar | undefined {
  const { timezone = 'UTC', schedule, period, lag = 0, start } = settings;
  const check = <T>(key: string, step: () => T): T | undefined =>
    findings.attempt(() => placed(() => placeOf(key), step));
  const before = findings.problems.length;
  if (settings.timezone !== undefined) check('timezone', () => checkTimezone(timezone));
  if (schedule !== undefined) check('schedule', () => checkCron(schedule));
  const stated = period === undefined ? undefined : check('period', () => parsePeriod(period));
  if (stated?.unit === 'since_last' && schedule === undefined) {
    findings.refuse('`period: since_last` runs from one firing to the next. Add a `schedule:`.', placeOf('period'));
  }
  if (findings.problems.length > before) return undefined;

  const calendar: Calendar = { timezone, period: stated ?? inferPeriod(schedule), ...(schedule && { schedule }), lag };
  const twice = findDoubleFiring(calendar);
  if (twice !== undefined) {
    const problem = `The schedule fires more than once in a period (${twice}), and a period has one run.`;
    findings.refuse(`${problem} Set a shorter \`period:\`, or \`period: since_last\`.`, placeOf('schedule'));
    return undefined;
  }
  const uncovered = findUncovered(calendar);
  if (uncovered !== undefined) {
    findings.note(
      'uncovered',
      `No run covers ${uncovered}. With \`period: since_last\` the next run would.`,
      placeOf('schedule'),
    );
  }
  return start === undefined ? calendar : check('start', () => ({ ...calendar, start: runOf(calendar, start).id }));
}

export type RunSettings = Pick<Manifest, 'deadlineMs' | 'catchUp' | 'maxRunning' | 'retentionMs'>;

export function runSettingsOf({ settings, placeOf }: Config, findings: Findings): RunSettings {
  const duration = (key: 'deadline' | 'retention'): number | undefined => {
    const value = settings[key];
    return value === undefined ? undefined : findings.attempt(() => parseDuration(String(value), placeOf(key)));
  };
  const { catch_up: catchUp = true, max_running: maxRunning } = settings;
  const deadlineMs = duration('deadline');
  return {
    ...(deadlineMs !== undefined && { deadlineMs }),
    catchUp: catchUp === true ? DEFAULT_CATCH_UP : Number(catchUp),
    ...(maxRunning !== undefined && { maxRunning }),
    retentionMs: duration('retention') ?? DEFAULT_RETENTION_MS,
  };
}
