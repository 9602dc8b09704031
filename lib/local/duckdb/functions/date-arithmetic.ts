import { fail } from '../../../sql/error.ts';
import { DATETIME, INT64, INTERVAL, STRING, type Type } from '../../../sql/types.ts';
import { addMonths, checkMoment, dayOf, MICROS, startOf, timeOf } from '../../../sql/values/calendar.ts';
import { addIntervals, DAYS, intervalOf, makeInterval, MONTHS, type Interval } from '../../../sql/values/interval.ts';
import { cast } from '../fragments/cast.ts';
import { computationOf, compute } from '../fragments/computed.ts';
import { constant, derive, valuesOf, type Fragment } from '../fragments/fragment.ts';
import { computed, custom, fill, on, type Implementation } from './definition.ts';

const IN_RANGE =
  "CASE WHEN $1 NOT BETWEEN DATE '0001-01-01' AND TIMESTAMP '9999-12-31 23:59:59.999999' THEN FAIL(Date or time overflow) ELSE $1 END";

/** The date or time that `template` makes of `args`, with a check that it is in range. */
export function inRange(template: string, args: Fragment[], type: Type, safe: boolean): Fragment {
  const moment = derive(`(${fill(template, args)})`, type, args);
  return derive(`(${fill(IN_RANGE, [moment], safe)})`, type, args);
}

export const INTERVAL_OF = computationOf(intervalOf);

function addPart(value: Fragment, amount: Fragment, part: string, sign: bigint, safe: boolean): Fragment {
  const { type } = value;
  const args = [value, amount];
  if (type.kind !== 'TIME' && valuesOf(args)) {
    const step = compute(INTERVAL_OF, [amount, constant(part, STRING)], INTERVAL);
    const moment = compute(SHIFT_DATETIME, [cast(value, DATETIME), step, constant(sign, INT64)], DATETIME);
    if (moment.value !== undefined) return cast(moment, type);
  }
  const times = (factor: number | bigint): string => `$2 * ${sign * BigInt(factor)}`;
  if (type.kind === 'DATE' && part in DAYS) return inRange(`$1 + (${times(DAYS[part]!)})::INTEGER`, args, type, safe);
  const micros = part === 'WEEK' ? 7n * MICROS.DAY : MICROS[part as keyof typeof MICROS];
  if (type.kind === 'TIME')
    return derive(
      `(${value.sql} + to_microseconds((${amount.sql} % ${MICROS.DAY / micros}) * ${sign * micros}))`,
      type,
      args,
    );
  const step = part in MONTHS ? `to_months((${times(MONTHS[part]!)})::INTEGER)` : `to_microseconds(${times(micros)})`;
  return inRange(`($1 + ${step})${type.kind === 'DATE' ? '::DATE' : ''}`, args, type, safe);
}

/** DATE_ADD and its kin, which take `INTERVAL n part` and no other interval. */
export const adding = (sign: bigint): Implementation =>
  custom(({ args: [value, step], safe }) => addPart(value!, step!.interval!.amount, step!.interval!.part, sign, safe));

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
export function dateOperators(sign: bigint): Implementation[] {
  const shift = (given: Fragment, step: Fragment): Fragment => {
    const value = given.type.kind === 'DATE' ? cast(given, DATETIME) : given;
    const isTimestamp = value.type.kind === 'TIMESTAMP';
    if (step.interval && !(isTimestamp && step.interval.part in MONTHS))
      return addPart(value, step.interval.amount, step.interval.part, sign, false);
    return compute(isTimestamp ? SHIFT_TIMESTAMP : SHIFT_DATETIME, [value, step, constant(sign, INT64)], value.type);
  };
  const shared = [
    on(
      'DATE, INT64',
      custom(({ args }) => addPart(args[0]!, args[1]!, 'DAY', sign, false)),
    ),
    on(
      'TIMESTAMP|DATE|DATETIME, INTERVAL',
      custom(({ args }) => shift(args[0]!, args[1]!)),
    ),
    on(
      'INTERVAL, INTERVAL',
      computed((a: Interval, b: Interval) => addIntervals(a, scale(b, sign))),
    ),
  ];
  if (sign > 0n) {
    return [
      ...shared,
      on(
        'INT64, DATE',
        custom(({ args }) => addPart(args[1]!, args[0]!, 'DAY', sign, false)),
      ),
      on(
        'INTERVAL, TIMESTAMP|DATE|DATETIME',
        custom(({ args }) => shift(args[1]!, args[0]!)),
      ),
    ];
  }
  return [
    ...shared,
    on(
      'DATE, DATE',
      computed((a: number, b: number) => makeInterval(0, a - b, 0n)),
    ),
    on(
      'TIMESTAMP|TIME',
      computed((a: bigint, b: bigint) => makeInterval(0, 0, a - b)),
    ),
    on(
      'DATETIME, DATETIME',
      computed((a: bigint, b: bigint) => makeInterval(0, Number((a - b) / MICROS.DAY), (a - b) % MICROS.DAY)),
    ),
  ];
}

export const INTERVAL_PRODUCTS = [
  on('INTERVAL, INT64', computed(scale)),
  on(
    'INT64, INTERVAL',
    computed((by: bigint, interval: Interval) => scale(interval, by)),
  ),
];

/** What is left of the months becomes days, 30 to a month, and what is left of the days becomes time. */
export const DIVIDE_INTERVAL = computationOf(({ months, days, micros }: Interval, by: bigint) => {
  if (by === 0n) fail('division by zero');
  const allDays = BigInt(days) + (BigInt(months) % by) * 30n;
  return makeInterval(Number(BigInt(months) / by), Number(allDays / by), (micros + (allDays % by) * MICROS.DAY) / by);
});
