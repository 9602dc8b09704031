import { computationOf, compute } from '../emit/computed.ts';
import { constant, type Typed } from '../emit/fragment.ts';
import { fail } from '../../../sql/error.ts';
import { INT64, STRING } from '../../../sql/types.ts';
import { addMonths, MICROS } from '../../../sql/values/calendar.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { ONE, type DecimalKind } from '../../../sql/values/decimal.ts';
import { DAYS, MONTHS } from '../../../sql/values/interval.ts';
import { computed, custom, fill, folding, native, type FunctionTable, type Invocation } from './definition.ts';

const MAX_GENERATED = 10_000_000;
const TOO_LONG = `Cannot generate an array of more than ${MAX_GENERATED} elements`;

/** From `start` while `end` is not passed. */
function sequence<N extends number | bigint>(start: N, end: N, step: number | bigint, next: (value: N) => N): N[] {
  if (!Number(step) || !Number.isFinite(Number(step))) fail('Sequence step cannot be 0, NaN or infinite');
  const values: N[] = [];
  for (let value = start; step > 0 ? value <= end : value >= end; value = next(value)) {
    if (values.push(value) > MAX_GENERATED) fail(TOO_LONG);
  }
  return values;
}

const DATES = computationOf((start: number, end: number, count: bigint, part: string) => {
  if (!(part in DAYS || part in MONTHS)) fail(`Unsupported date part ${part} in GENERATE_DATE_ARRAY`);
  return sequence(start, end, count, (days) =>
    part in DAYS ? days + Number(count) * DAYS[part]! : addMonths(days, Number(count) * MONTHS[part]!),
  );
});

const TIMESTAMPS = computationOf((start: bigint, end: bigint, count: bigint, part: string) => {
  const unit = MICROS[part as keyof typeof MICROS] ?? fail(`Unsupported date part ${part} in GENERATE_TIMESTAMP_ARRAY`);
  return sequence(start, end, count, (instant) => instant + count * unit);
});

function generateTimes({ args: [start, end, step], returns, safe }: Invocation): Typed {
  const { amount, part } = step
    ? (step.interval ?? fail('Expected INTERVAL expression, such as INTERVAL 1 DAY'))
    : { amount: constant(1n, INT64), part: 'DAY' };
  return compute(
    start!.type.kind === 'DATE' ? DATES : TIMESTAMPS,
    [start!, end!, amount, constant(part, STRING)],
    returns,
    safe,
  );
}

export function joinBytes(
  parts: (Uint8Array | null)[],
  separator: Uint8Array = Buffer.from(','),
  filler?: Uint8Array,
): Datum {
  const kept = parts.map((part) => part ?? filler).filter((part) => part !== undefined);
  return Buffer.concat(kept.flatMap((part, i) => (i > 0 ? [separator, part] : [part])));
}

const JOIN =
  "CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN substring(coalesce(list_aggregate(list_transform($1, lambda e: $2 || ITEM), 'string_agg', ''), ''), length($2) + 1) END";
const position = (offset: string): string =>
  `(CASE WHEN ${offset} < 0 THEN len($1) + ${offset} ELSE least(${offset}, len($1)) END + 1)`;

export const ARRAYS: FunctionTable = {
  ARRAY_CONCAT: [
    custom('ARRAY<T>... -> ARRAY<T>', ({ args }) =>
      args
        .map(({ sql }) => sql)
        .reduce((a, b) =>
          fill(
            '(CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN list_concat($1, $2) END)',
            [a, b].map((sql) => ({ sql, type: args[0]!.type })),
          ),
        ),
    ),
  ],
  ARRAY_FIRST: [
    native(
      'ARRAY<T> -> T',
      'CASE WHEN len($1) = 0 THEN FAIL(ARRAY_FIRST cannot get the first element of an empty array) ELSE $1[1] END',
    ),
  ],
  ARRAY_LAST: [
    native(
      'ARRAY<T> -> T',
      'CASE WHEN len($1) = 0 THEN FAIL(ARRAY_LAST cannot get the last element of an empty array) ELSE $1[-1] END',
    ),
  ],
  ARRAY_LENGTH: [folding(native('ARRAY<T> -> INT64', 'len($1)'), (items: Datum[]) => BigInt(items.length))],
  ARRAY_REVERSE: [native('ARRAY<T> -> ARRAY<T>', '$1[:-:-1]')],
  ARRAY_SLICE: [
    native(
      'ARRAY<T>, INT64, INT64 -> ARRAY<T>',
      `CASE WHEN $2 IS NOT NULL AND $3 IS NOT NULL THEN $1[greatest(${position('$2')}, 1) : greatest(${position('$3')}, 0)] END`,
    ),
  ],
  ARRAY_TO_STRING: [
    native('ARRAY<STRING>, STRING -> STRING', JOIN.replace('ITEM', 'e')),
    native(
      'ARRAY<STRING>, STRING, STRING -> STRING',
      `CASE WHEN $3 IS NOT NULL THEN ${JOIN.replace('ITEM', () => 'coalesce(e, $3)')} END`,
    ),
    computed('ARRAY<BYTES>, BYTES, BYTES? -> BYTES', joinBytes),
  ],
  GENERATE_ARRAY: [
    native(
      'INT64, INT64, INT64=1 -> ARRAY<INT64>',
      `CASE WHEN $3 = 0 THEN FAIL(Sequence step cannot be 0) WHEN ($2::DOUBLE - $1) / $3 >= ${MAX_GENERATED} THEN FAIL(${TOO_LONG})
        ELSE generate_series($1, $2, $3) END`,
    ),
    computed('FLOAT64, FLOAT64, FLOAT64=1 -> ARRAY<FLOAT64>', (start: number, end: number, step: number) =>
      sequence(start, end, step, (x) => x + step),
    ),
    computed('NUMERIC|BIGNUMERIC, SAME, SAME? -> ARRAY<SAME>', {
      run(values, [type]) {
        const [start, end, step = ONE[type!.kind as DecimalKind]] = values as [bigint, bigint, bigint?];
        return sequence(start, end, step, (n) => n + step);
      },
    }),
  ],
  GENERATE_DATE_ARRAY: [custom('DATE, DATE, INTERVAL? -> ARRAY<DATE>', generateTimes)],
  GENERATE_TIMESTAMP_ARRAY: [custom('TIMESTAMP, TIMESTAMP, INTERVAL -> ARRAY<TIMESTAMP>', generateTimes)],
};
