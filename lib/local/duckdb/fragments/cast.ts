import { fail, refuse } from '../../../sql/error.ts';
import { contains, hasLimits, sameType, type ScalarType, type Type } from '../../../sql/types.ts';
import { convertValue } from '../../../sql/values/convert.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { absolute, divideRounded, SCALE } from '../../../sql/values/decimal.ts';
import { storageOf } from '../storage.ts';
import { compute, type Computation } from './computed.ts';
import { errorSql } from './errors.ts';
import { COSTLY, derive, fieldAt, mapArray, mapStruct, share, type Fragment } from './fragment.ts';

const CONVERT: Computation = { run: ([value], [from], to) => convertValue(value!, from!, to) };

/** Casts that DuckDB does exactly as GoogleSQL does, and that cannot fail. */
const NATIVE = new Set([
  ...['BOOL', 'NUMERIC', 'FLOAT64', 'STRING'].map((to) => `INT64 ${to}`),
  ...['DATE', 'TIME', 'DATETIME', 'TIMESTAMP'].flatMap((to) => [`DATETIME ${to}`, `TIMESTAMP ${to}`, `DATE ${to}`]),
  'BOOL INT64',
  'BOOL STRING',
  'DATE STRING',
]);

/** Text that DuckDB reads as GoogleSQL does, which is most text; the rest goes to JavaScript. */
const PLAIN_TEXT: Partial<Record<Type['kind'], string>> = {
  INT64: String.raw`-?\d+|0x[\da-f]{1,15}`,
  NUMERIC: String.raw`-?\d+(\.\d{1,9})?`,
  FLOAT64: String.raw`-?\d{1,99}(\.\d+)?`,
  DATE: String.raw`[1-9]\d{3}-\d\d-\d\d`,
  DATETIME: String.raw`[1-9]\d{3}-\d\d-\d\d[ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?`,
  TIMESTAMP: String.raw`[1-9]\d{3}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z| UTC|\+00(:00)?)?)?`,
};

function castScalar(value: Fragment, to: Type, safe: boolean): Fragment {
  const slow = (arg: Fragment): Fragment => compute(CONVERT, [arg], to, safe);
  const storage = storageOf(to);
  const pair = `${value.type.kind} ${to.kind}`;
  if (value.value !== undefined) return slow(value);
  if (NATIVE.has(pair)) return { ...derive(`${value.sql}::${storage}`, to, [value]), isPlain: value.isPlain };
  if (pair === 'STRING BYTES') return derive(`encode(${value.sql})`, to, [value]);
  if (pair === 'NUMERIC FLOAT64') return derive(`${value.sql}::VARCHAR::DOUBLE`, to, [value]);

  // DuckDB converts most values and gives NULL for the rest. JavaScript converts those, or raises GoogleSQL's error.
  const plain = value.type.kind === 'STRING' && PLAIN_TEXT[to.kind];
  const isRounding = pair === 'FLOAT64 INT64' || pair === 'NUMERIC INT64';
  if (!plain && !isRounding) return slow(value);
  const quick = ({ sql }: Fragment): string =>
    plain
      ? `CASE WHEN regexp_full_match(${sql}, '${plain}') THEN TRY_CAST(${sql} AS ${storage}) END`
      : `TRY_CAST(round(${sql}) AS BIGINT)`;
  const either = (given: Fragment): string =>
    `CASE WHEN ${given.sql} IS NOT NULL THEN coalesce(${quick(given)}, ${slow(given).sql}) END`;
  return derive(`(${share([value], either)})`, to, [value], COSTLY);
}

/** For a pair of types that the analyser allows. */
export function cast(value: Fragment, to: Type, safe = false): Fragment {
  if (sameType(value.type, to)) return { ...value, type: to, parts: undefined };
  if (to.kind === 'ARRAY') refuse('A cast between ARRAY types');
  if (to.kind !== 'STRUCT') return castScalar(value, to, safe);
  // One field that fails makes the whole STRUCT NULL, which DuckDB cannot say.
  if (safe) return compute(CONVERT, [value], to, safe);
  return mapStruct(value, to, (struct) => to.fields.map(({ type }, i) => cast(fieldAt(struct, i), type)));
}

function enforceLimits(value: Datum, { kind, limits = [] }: ScalarType): Datum {
  const [size = 0, scale = 0] = limits;
  const tooBig = (): never => fail(`Value does not fit in ${kind}(${limits.join(', ')})`);
  if (kind !== 'NUMERIC' && kind !== 'BIGNUMERIC') {
    return Array.from(value as Iterable<unknown>).length > size ? tooBig() : value;
  }
  const unit = 10n ** BigInt(SCALE[kind] - scale);
  const units = divideRounded(value as bigint, unit);
  return absolute(units) < 10n ** BigInt(size) ? units * unit : tooBig();
}

const LIMIT: Computation = { run: ([value], _, type) => enforceLimits(value!, type as ScalarType) };

/** Applies the limits of a type such as `NUMERIC(5, 2)`. A table also keeps a NULL array as an empty one, and no NULL element. */
export function conform(value: Fragment, type: Type, inTable: boolean): Fragment {
  if (!hasLimits(type) && !(inTable && contains(type, 'ARRAY'))) return value;
  if (type.kind === 'STRUCT') {
    return mapStruct(value, type, (struct) =>
      type.fields.map((field, i) => conform(fieldAt(struct, i), field.type, inTable)),
    );
  }
  if (type.kind !== 'ARRAY') return compute(LIMIT, [value], type);

  const sql = mapArray(value, (element) => {
    const kept = conform(element, type.element, inTable).sql;
    return inTable
      ? `CASE WHEN ${element.sql} IS NULL THEN ${errorSql('Array cannot have a null element')} ELSE ${kept} END`
      : kept;
  });
  return derive(inTable ? `coalesce(${sql}, [])` : sql, type, [value], COSTLY);
}
