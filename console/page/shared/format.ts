import { DAY, HOUR, MINUTE } from '../../../lib/time/duration.ts';

export { formatDuration } from '../../../lib/time/duration.ts';
export { counted } from '../../../lib/counted.ts';

export const TIB = 2 ** 40;

const whole = new Intl.NumberFormat('en');
const rough = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat('en');
const clock = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const moment = new Intl.DateTimeFormat('en-GB', {
  day: 'numeric',
  month: 'short',
  year: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  second: '2-digit',
  timeZoneName: 'short',
});

export const formatCount = (count: number): string => whole.format(count);
/** In the browser's time zone. */
export const formatMoment = (instant: number): string => moment.format(instant);
export const formatClock = (instant: number): string => clock.format(instant);

export function formatBytes(bytes: number): string {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${rough.format(bytes / 1024 ** power)} ${units[power]}`;
}

export function formatDollars(dollars: number): string {
  return dollars > 0 && dollars < 0.005 ? '< $0.01' : `$${dollars.toFixed(2)}`;
}

/** `5 minutes ago`, `in 3 hours`. */
export function formatAge(instant: number, now: number): string {
  const gap = instant - now;
  if (Math.abs(gap) < MINUTE) return gap > MINUTE / 4 ? 'within a minute' : 'just now';
  if (Math.abs(gap) < HOUR) return relative.format(Math.trunc(gap / MINUTE), 'minute');
  return Math.abs(gap) < 2 * DAY
    ? relative.format(Math.trunc(gap / HOUR), 'hour')
    : relative.format(Math.trunc(gap / DAY), 'day');
}

/** `2027-01-02T0900+0900` is long for a column's head. */
export const shortRun = (run: string): string => run.replace(/^\d{4}-(\d\d-\d\d)T(\d\d)(\d\d).*$/, '$1 $2:$3');
