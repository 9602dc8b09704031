import { fail } from '../../../sql/error.ts';
import { INT64, STRING } from '../../../sql/types.ts';
import { addMonths, MICROS } from '../../../sql/values/calendar.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { ONE, type DecimalKind } from '../../../sql/values/decimal.ts';
import { DAYS, MONTHS } from '../../../sql/values/interval.ts';
import { computationOf, compute } from '../fragments/computed.ts';
import { constant, derive, type Fragment } from '../fragments/fragment.ts';
import { computed, custom, fill, folding, native, on, type FunctionTable, type Invocation } from './definition.ts';

export const MAX_GENERATED = 10_000_000;
export const TOO_LONG = `Cannot generate an array of more than ${MAX_GENERATED} elements`;

/** From `start` while `end` is not passed. Each `next` goes on by `step` or more. */
function sequence<N extends number | bigint>(start: N, end: N, step: number | bigint, next: (value: N) => N): N[] {
  if (!Number(step) || !Number.isFinite(Number(step))) fail('Sequence step cannot be 0, NaN or infinite');
  if ((Number(end) - Number(start)) / Number(step) >= MAX_GENERATED) fail(TOO_LONG);
  const values: N[] = [];
  for (let value = start; step > 0 ? value <= end : value >= end; value = next(value)) {
    if (values.push(value) > MAX_GENERATED) fail(TOO_LONG);
  }
  return values;
}

const DATES = computationOf((start: number, end: number, count: bigint, part: string) => {
  return sequence(start, end, count, (days) =>
    part in DAYS ? days + Number(count) * DAYS[part]! : addMonths(days, Number(count) * MONTHS[part]!),
  );
});

const TIMESTAMPS = computationOf((start: bigint, end: bigint, count: bigint, part: string) => {
  const unit = MICROS[part as keyof typeof MICROS];
  return sequence(start, end, count * unit, (instant) => instant + count * unit);
});

function generateTimes({ args: [start, end, step], returns, safe }: Invocation): Fragment {
  const { amount, part } = step?.interval ?? { amount: constant(1n, INT64), part: 'DAY' };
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

const CONCATENATE = '(CASE WHEN $1 IS NOT NULL AND $2 IS NOT NULL THEN list_concat($1, $2) END)';

export const CONCAT_ARRAYS = on(
  'ARRAY',
  custom(({ args }) => args.reduce((a, b) => derive(fill(CONCATENATE, [a, b]), a.type, [a, b]))),
);

export const ARRAYS: FunctionTable = {
  ARRAY_CONCAT: CONCAT_ARRAYS,
  ARRAY_FIRST: native(
    'CASE WHEN len($1) = 0 THEN FAIL(ARRAY_FIRST cannot get the first element of an empty array) ELSE $1[1] END',
  ),
  ARRAY_LAST: native(
    'CASE WHEN len($1) = 0 THEN FAIL(ARRAY_LAST cannot get the last element of an empty array) ELSE $1[-1] END',
  ),
  ARRAY_LENGTH: folding(native('len($1)'), (items: Datum[]) => BigInt(items.length)),
  ARRAY_REVERSE: native('$1[:-:-1]'),
  ARRAY_SLICE: native(
    `CASE WHEN $2 IS NOT NULL AND $3 IS NOT NULL THEN $1[greatest(${position('$2')}, 1) : greatest(${position('$3')}, 0)] END`,
  ),
  ARRAY_TO_STRING: [
    on('ARRAY<STRING>, STRING', native(JOIN.replace('ITEM', 'e'))),
    on(
      'ARRAY<STRING>, STRING, STRING',
      native(`CASE WHEN $3 IS NOT NULL THEN ${JOIN.replace('ITEM', () => 'coalesce(e, $3)')} END`),
    ),
    on('ARRAY<BYTES>, BYTES', computed(joinBytes)),
  ],
  GENERATE_ARRAY: [
    on(
      'INT64, INT64',
      native(
        // The check is inside the call, since DuckDB works out a call of constants even in a branch that is not taken.
        `generate_series($1, CASE WHEN $3 = 0 AND $1 IS NOT NULL AND $2 IS NOT NULL THEN FAIL(Sequence step cannot be 0) WHEN ($2::DOUBLE - $1) / nullif($3, 0) >= ${MAX_GENERATED} THEN FAIL(${TOO_LONG}) ELSE $2 END, $3)`,
      ),
    ),
    on(
      'FLOAT64, FLOAT64',
      computed((start: number, end: number, step: number) => sequence(start, end, step, (x) => x + step)),
    ),
    on(
      'NUMERIC|BIGNUMERIC',
      computed({
        run(values, [type]) {
          const [start, end, step = ONE[type!.kind as DecimalKind]] = values as [bigint, bigint, bigint?];
          return sequence(start, end, step, (n) => n + step);
        },
      }),
    ),
  ],
  GENERATE_DATE_ARRAY: custom(generateTimes),
  GENERATE_TIMESTAMP_ARRAY: custom(generateTimes),
};
