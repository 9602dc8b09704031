import { cast } from '../emit/cast.ts';
import { computationOf, compute } from '../emit/computed.ts';
import { constant, valuesOf, type Typed } from '../emit/fragment.ts';
import { fail } from '../../../sql/error.ts';
import { DATETIME, INT64, INTERVAL, STRING, type Type } from '../../../sql/types.ts';
import { addMonths, checkMoment, dayOf, MICROS, startOf, timeOf } from '../../../sql/values/calendar.ts';
import { addIntervals, DAYS, intervalOf, makeInterval, MONTHS, type Interval } from '../../../sql/values/interval.ts';
import { computed, custom, fill, type Invocation, type Overload } from './definition.ts';

const IN_RANGE =
  "CASE WHEN $1 NOT BETWEEN DATE '0001-01-01' AND TIMESTAMP '9999-12-31 23:59:59.999999' THEN FAIL(Date or time overflow) ELSE $1 END";

export const inRange = (sql: string, type: Type, safe: boolean): Typed => ({
  sql: `(${fill(IN_RANGE, [{ sql, type }], safe)})`,
  type,
});

export function checkPart(part: string, allowed: RegExp, type: Type): void {
  if (!allowed.test(part)) fail(`Unsupported date part ${part} for a ${type.kind}`);
}

const STEPS: Partial<Record<Type['kind'], RegExp>> = {
  DATE: /^(DAY|WEEK|MONTH|QUARTER|YEAR)$/,
  DATETIME: /./,
  TIMESTAMP: /SECOND|MINUTE|HOUR|DAY/,
  TIME: /SECOND|MINUTE|HOUR/,
};

export const INTERVAL_OF = computationOf(intervalOf);

function addPart(value: Typed, amount: Typed, part: string, sign: bigint, safe: boolean): Typed {
  const { type } = value;
  checkPart(part, STEPS[type.kind]!, type);
  if (type.kind !== 'TIME' && valuesOf([value, amount])) {
    const step = compute(INTERVAL_OF, [amount, constant(part, STRING)], INTERVAL);
    const moment = compute(SHIFT_DATETIME, [cast(value, DATETIME), step, constant(sign, INT64)], DATETIME);
    if (moment.value !== undefined) return cast(moment, type);
  }
  const times = (factor: number | bigint): string => `${amount.sql} * ${sign * BigInt(factor)}`;
  if (type.kind === 'DATE' && part in DAYS)
    return inRange(`(${value.sql} + (${times(DAYS[part]!)})::INTEGER)`, type, safe);
  const micros = part === 'WEEK' ? 7n * MICROS.DAY : MICROS[part as keyof typeof MICROS];
  if (type.kind === 'TIME')
    return {
      sql: `(${value.sql} + to_microseconds((${amount.sql} % ${MICROS.DAY / micros}) * ${sign * micros}))`,
      type,
    };
  const step = part in MONTHS ? `to_months((${times(MONTHS[part]!)})::INTEGER)` : `to_microseconds(${times(micros)})`;
  return inRange(`(${value.sql} + ${step})${type.kind === 'DATE' ? '::DATE' : ''}`, type, safe);
}

/** DATE_ADD and its kin, which take `INTERVAL n part` and no other interval. */
export const adding = (kinds: string, sign: bigint): Overload[] => [
  custom(
    `${kinds}, INTERVAL -> ${kinds.includes('|') ? 'SAME' : kinds}`,
    ({ args: [value, step], safe }: Invocation) => {
      const { amount, part } = step!.interval ?? fail('Expected INTERVAL expression, such as INTERVAL 1 DAY');
      return addPart(value!, amount, part, sign, safe);
    },
  ),
];

export function addToMoment(moment: bigint, { months, days, micros }: Interval): bigint {
  return checkMoment(startOf(addMonths(dayOf(moment), months) + days) + timeOf(moment) + micros);
}

const scale = ({ months, days, micros }: Interval, by: bigint): Interval =>
  makeInterval(months * Number(by), days * Number(by), micros * by);

const SHIFT_DATETIME = computationOf((moment: bigint, step: Interval, sign: bigint) =>
  addToMoment(moment, scale(step, sign)),
);
const SHIFT_TIMESTAMP = computationOf((moment: bigint, step: Interval, sign: bigint) =>
  step.months
    ? fail('TIMESTAMP +/- INTERVAL is not supported for intervals with non-zero MONTH or YEAR part')
    : addToMoment(moment, scale(step, sign)),
);

/** What `+` and `-` do with dates, times and intervals. */
export function dateOperators(sign: bigint): Overload[] {
  const shift = (given: Typed, step: Typed): Typed => {
    const value = given.type.kind === 'DATE' ? cast(given, DATETIME) : given;
    const isTimestamp = value.type.kind === 'TIMESTAMP';
    if (step.interval && !(isTimestamp && !STEPS.TIMESTAMP!.test(step.interval.part)))
      return addPart(value, step.interval.amount, step.interval.part, sign, false);
    return compute(isTimestamp ? SHIFT_TIMESTAMP : SHIFT_DATETIME, [value, step, constant(sign, INT64)], value.type);
  };
  const shared = [
    custom('DATE, INT64 -> DATE', ({ args }) => addPart(args[0]!, args[1]!, 'DAY', sign, false)),
    custom('TIMESTAMP|DATE|DATETIME, INTERVAL -> ANY', ({ args }) => shift(args[0]!, args[1]!)),
    computed('INTERVAL, INTERVAL -> INTERVAL', (a: Interval, b: Interval) => addIntervals(a, scale(b, sign))),
  ];
  if (sign > 0n) {
    return [
      ...shared,
      custom('INT64, DATE -> DATE', ({ args }) => addPart(args[1]!, args[0]!, 'DAY', sign, false)),
      custom('INTERVAL, TIMESTAMP|DATE|DATETIME -> ANY', ({ args }) => shift(args[1]!, args[0]!)),
    ];
  }
  return [
    ...shared,
    computed('DATE, DATE -> INTERVAL', (a: number, b: number) => makeInterval(0, a - b, 0n)),
    computed('TIMESTAMP|TIME, SAME -> INTERVAL', (a: bigint, b: bigint) => makeInterval(0, 0, a - b)),
    computed('DATETIME, DATETIME -> INTERVAL', (a: bigint, b: bigint) =>
      makeInterval(0, Number((a - b) / MICROS.DAY), (a - b) % MICROS.DAY),
    ),
  ];
}

export const INTERVAL_PRODUCTS = [
  computed('INTERVAL, INT64 -> INTERVAL', scale),
  computed('INT64, INTERVAL -> INTERVAL', (by: bigint, interval: Interval) => scale(interval, by)),
];

/** What is left of the months becomes days, 30 to a month, and what is left of the days becomes time. */
export const DIVIDE_INTERVAL = computationOf(({ months, days, micros }: Interval, by: bigint) => {
  if (by === 0n) fail('division by zero');
  const allDays = BigInt(days) + (BigInt(months) % by) * 30n;
  return makeInterval(Number(BigInt(months) / by), Number(allDays / by), (micros + (allDays % by) * MICROS.DAY) / by);
});
