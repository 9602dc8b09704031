import { cast } from '../emit/cast.ts';
import { constant, type Typed } from '../emit/fragment.ts';
import { fail } from '../../../sql/error.ts';
import { TIMESTAMP } from '../../../sql/types.ts';
import * as calendar from '../../../sql/values/calendar.ts';
import { floorDivide } from '../../../sql/values/decimal.ts';
import { makeInterval, type Interval } from '../../../sql/values/interval.ts';
import { formatMoment } from '../values/time-format.ts';
import { parseMoment } from '../values/time-parse.ts';
import { adding, addToMoment, inRange } from './date-arithmetic.ts';
import {
  DAWN,
  difference,
  extract,
  extractFromInterval,
  lastDay,
  toInstant,
  toWall,
  truncate,
  unitsSinceDawn,
} from './date-parts.ts';
import { computed, custom, native, type FunctionTable, type Invocation, type Overload } from './definition.ts';

const { MICROS, startOf, checkDate, checkMoment } = calendar;

function dateOf(year: bigint, month: bigint, day: bigint): number {
  return checkDate(
    calendar.dateFrom(Number(year), Number(month), Number(day)) ??
      fail(`Input calculates to invalid date: ${year}-${month}-${day}`),
  );
}

function timeOf(hour: bigint, minute: bigint, second: bigint): bigint {
  const isValid = hour >= 0n && hour < 24n && minute >= 0n && minute < 60n && second >= 0n && second <= 60n;
  return isValid
    ? hour * MICROS.HOUR + minute * MICROS.MINUTE + second * MICROS.SECOND
    : fail(`Input calculates to invalid time: ${hour}:${minute}:${second}`);
}

const converted = ({ args, returns, safe }: Invocation): Typed => cast(args[0]!, returns, safe);
const inZone = ({ args: [instant, zone], returns, safe }: Invocation): Typed =>
  cast(toWall(instant!, zone, safe), returns);

const current = (kind: string): Overload[] => [
  custom(`STRING? -> ${kind}`, (call) => inZone({ ...call, args: [constant(call.now, TIMESTAMP), ...call.args] })),
];

/** The functions named for DATE also take the other two. A string literal becomes the first. */
const DATE_KINDS = 'DATE|DATETIME|TIMESTAMP';

const truncating = (kinds: string): Overload[] => [
  custom(`${kinds}, WORD -> SAME`, truncate),
  custom('TIMESTAMP, WORD, STRING -> TIMESTAMP', truncate),
];

const differing = (kinds: string): Overload[] => [
  custom(`${kinds}, ${kinds.includes('|') ? 'SAME' : kinds}, WORD -> INT64`, difference),
];

const FORMATTING = {
  DATE: computed('STRING, DATE -> STRING', (format: string, days: number) =>
    formatMoment(format, startOf(days), 'DATE'),
  ),
  DATETIME: computed('STRING, DATETIME -> STRING', (format: string, wall: bigint) =>
    formatMoment(format, wall, 'DATETIME'),
  ),
  TIMESTAMP: computed("STRING, TIMESTAMP, STRING='UTC' -> STRING", (format: string, instant: bigint, zone: string) =>
    formatMoment(format, instant, 'TIMESTAMP', zone),
  ),
};

const fromEpoch = (unit: bigint): Overload[] => [
  custom('INT64 -> TIMESTAMP', ({ args, safe }) =>
    inRange(`make_timestamp(${args[0]!.sql} * ${unit})`, TIMESTAMP, safe),
  ),
];

const toEpoch = (unit: bigint): Overload[] => [
  native('TIMESTAMP -> INT64', `${unitsSinceDawn('$1', unit)} - ${DAWN / unit}`),
];

/** Carries time into days, days into months or both, and gives the parts one sign. */
function justify({ months, days, micros }: Interval, hours: boolean, daysToo: boolean): Interval {
  const total = (daysToo ? BigInt(months) * 30n : 0n) * MICROS.DAY + startOf(days) + (hours ? micros : 0n);
  const allDays = Number(total / MICROS.DAY);
  return makeInterval(
    daysToo ? Math.trunc(allDays / 30) : months,
    daysToo ? allDays % 30 : allDays,
    hours ? total % MICROS.DAY : micros,
  );
}

function bucket(moment: bigint, { months, days, micros }: Interval, origin = startOf(-7305)): bigint {
  if (months < 0 || days < 0 || micros < 0n || [months, days, micros].filter(Boolean).length !== 1) {
    fail('A bucket width must be positive, and in months, in days or in time but no mixture');
  }
  const width = startOf(days) + micros;
  if (!months) return checkMoment(origin + floorDivide(moment - origin, width) * width);
  const [to, from] = [moment, origin].map((value) => calendar.civilOf(calendar.dayOf(value)));
  const steps = Math.floor(((to!.year - from!.year) * 12 + to!.month - from!.month) / months);
  const start = (count: number): bigint => addToMoment(origin, makeInterval(count * months, 0, 0n));
  return start(steps) <= moment ? start(steps) : start(steps - 1);
}

const BUCKETS = [
  computed('DATE, INTERVAL, DATE? -> DATE', (days: number, width: Interval, origin?: number) =>
    width.micros
      ? fail('A bucket of dates cannot have a time part')
      : calendar.dayOf(bucket(startOf(days), width, origin === undefined ? origin : startOf(origin))),
  ),
  computed('DATETIME, INTERVAL, DATETIME? -> DATETIME', bucket),
  computed('TIMESTAMP, INTERVAL, TIMESTAMP? -> TIMESTAMP', (instant: bigint, width: Interval, origin?: bigint) =>
    width.months ? fail('A bucket of timestamps cannot be in months') : bucket(instant, width, origin),
  ),
];

export const DATE_AND_TIME: FunctionTable = {
  CURRENT_DATE: current('DATE'),
  CURRENT_DATETIME: current('DATETIME'),
  CURRENT_TIME: current('TIME'),
  CURRENT_TIMESTAMP: [custom('-> TIMESTAMP', ({ now }) => constant(now, TIMESTAMP))],
  DATE: [
    computed('INT64, INT64, INT64 -> DATE', dateOf),
    custom('TIMESTAMP, STRING? -> DATE', inZone),
    custom('DATE|DATETIME -> DATE', converted),
    custom('STRING -> DATE', ({ args, returns, safe }) => cast(cast(args[0]!, TIMESTAMP, safe), returns)),
  ],
  DATETIME: [
    computed(
      'INT64, INT64, INT64, INT64, INT64, INT64 -> DATETIME',
      (y: bigint, m: bigint, d: bigint, ...clock: [bigint, bigint, bigint]) =>
        checkMoment(startOf(dateOf(y, m, d)) + timeOf(...clock)),
    ),
    native('DATE, TIME -> DATETIME', '$1 + $2'),
    custom('TIMESTAMP, STRING? -> DATETIME', inZone),
    custom('DATE|DATETIME|STRING -> DATETIME', converted),
  ],
  TIME: [
    computed('INT64, INT64, INT64 -> TIME', (...clock: [bigint, bigint, bigint]) => calendar.timeOf(timeOf(...clock))),
    custom('TIMESTAMP, STRING? -> TIME', inZone),
    custom('TIME|DATETIME -> TIME', converted),
  ],
  TIMESTAMP: [
    custom('STRING|TIMESTAMP -> TIMESTAMP', converted),
    computed('STRING, STRING -> TIMESTAMP', calendar.parseTimestamp),
    custom('DATE|DATETIME, STRING? -> TIMESTAMP', ({ args: [wall, zone], safe }) => toInstant(wall!, zone, safe)),
  ],
  DATE_ADD: adding(DATE_KINDS, 1n),
  DATE_SUB: adding(DATE_KINDS, -1n),
  DATETIME_ADD: adding('DATETIME|TIMESTAMP', 1n),
  DATETIME_SUB: adding('DATETIME|TIMESTAMP', -1n),
  TIME_ADD: adding('TIME', 1n),
  TIME_SUB: adding('TIME', -1n),
  TIMESTAMP_ADD: adding('TIMESTAMP|DATETIME', 1n),
  TIMESTAMP_SUB: adding('TIMESTAMP|DATETIME', -1n),
  DATE_DIFF: differing(DATE_KINDS),
  DATETIME_DIFF: differing('DATETIME|TIMESTAMP'),
  TIME_DIFF: differing('TIME'),
  TIMESTAMP_DIFF: differing('TIMESTAMP|DATETIME'),
  DATE_TRUNC: truncating(DATE_KINDS),
  DATETIME_TRUNC: truncating('DATETIME|TIMESTAMP'),
  TIME_TRUNC: [custom('TIME, WORD -> TIME', truncate)],
  TIMESTAMP_TRUNC: truncating('TIMESTAMP|DATETIME'),
  DATE_BUCKET: BUCKETS,
  DATETIME_BUCKET: [BUCKETS[1]!, ...BUCKETS],
  TIMESTAMP_BUCKET: BUCKETS.toReversed(),
  EXTRACT: [
    custom('WORD, DATE|DATETIME|TIME -> ANY', extract),
    custom('WORD, TIMESTAMP, STRING? -> ANY', extract),
    custom('WORD, INTERVAL -> ANY', extractFromInterval),
  ],
  LAST_DAY: [custom('DATE|DATETIME, WORD=MONTH -> DATE', lastDay)],
  FORMAT_DATE: [FORMATTING.DATE, FORMATTING.DATETIME, FORMATTING.TIMESTAMP],
  FORMAT_DATETIME: [FORMATTING.DATETIME, FORMATTING.TIMESTAMP],
  FORMAT_TIME: [
    computed('STRING, TIME -> STRING', (format: string, time: bigint) => formatMoment(format, time, 'TIME')),
  ],
  FORMAT_TIMESTAMP: [FORMATTING.TIMESTAMP, FORMATTING.DATETIME],
  PARSE_DATE: [
    computed('STRING, STRING -> DATE', (format: string, text: string) =>
      calendar.dayOf(parseMoment(format, text, 'DATE')),
    ),
  ],
  PARSE_DATETIME: [
    computed('STRING, STRING -> DATETIME', (format: string, text: string) => parseMoment(format, text, 'DATETIME')),
  ],
  PARSE_TIME: [
    computed('STRING, STRING -> TIME', (format: string, text: string) =>
      calendar.timeOf(parseMoment(format, text, 'TIME')),
    ),
  ],
  PARSE_TIMESTAMP: [
    computed("STRING, STRING, STRING='UTC' -> TIMESTAMP", (format: string, text: string, zone: string) =>
      parseMoment(format, text, 'TIMESTAMP', zone),
    ),
  ],
  DATE_FROM_UNIX_DATE: [computed('INT64 -> DATE', (days: bigint) => checkDate(Number(days)))],
  UNIX_DATE: [native('DATE -> INT64', "$1 - DATE '1970-01-01'")],
  TIMESTAMP_SECONDS: fromEpoch(MICROS.SECOND),
  TIMESTAMP_MILLIS: fromEpoch(MICROS.MILLISECOND),
  TIMESTAMP_MICROS: fromEpoch(1n),
  UNIX_SECONDS: toEpoch(MICROS.SECOND),
  UNIX_MILLIS: toEpoch(MICROS.MILLISECOND),
  UNIX_MICROS: [native('TIMESTAMP -> INT64', 'epoch_us($1)')],
  MAKE_INTERVAL: [
    computed(
      'year:INT64=0, month:INT64=0, day:INT64=0, hour:INT64=0, minute:INT64=0, second:INT64=0 -> INTERVAL',
      (y: bigint, m: bigint, d: bigint, h: bigint, min: bigint, s: bigint) =>
        makeInterval(Number(y * 12n + m), Number(d), ((h * 60n + min) * 60n + s) * MICROS.SECOND),
    ),
  ],
  JUSTIFY_DAYS: [computed('INTERVAL -> INTERVAL', (interval: Interval) => justify(interval, false, true))],
  JUSTIFY_HOURS: [computed('INTERVAL -> INTERVAL', (interval: Interval) => justify(interval, true, false))],
  JUSTIFY_INTERVAL: [computed('INTERVAL -> INTERVAL', (interval: Interval) => justify(interval, true, true))],
};
