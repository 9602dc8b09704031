import { fail, refuse } from '../../../sql/error.ts';
import {
  contains,
  hasLimits,
  isDecimal,
  sameType,
  storageOf,
  STRING,
  typeName,
  type ScalarKind,
  type ScalarType,
  type Type,
} from '../../../sql/types.ts';
import { CONVERSIONS, convert } from '../../../sql/values/convert.ts';
import { structSql, type Datum } from '../../../sql/values/datum.ts';
import { absolute, divideRounded, SCALE } from '../../../sql/values/decimal.ts';
import { compute, type Computation } from './computed.ts';
import { constant, fieldAt, mapArray, share, structFrom, valuesOf, type Typed } from './fragment.ts';

const CONVERT: Computation = {
  run: ([value], [from], to) => convert(value!, from!.kind as ScalarKind, to.kind as ScalarKind),
};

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
  INT64: String.raw`-?\d+`,
  NUMERIC: String.raw`-?\d+(\.\d{1,9})?`,
  FLOAT64: String.raw`-?\d{1,99}(\.\d+)?`,
  DATE: String.raw`[1-9]\d{3}-\d\d-\d\d`,
  DATETIME: String.raw`[1-9]\d{3}-\d\d-\d\d[ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?`,
  TIMESTAMP: String.raw`[1-9]\d{3}-\d\d-\d\d([ T]([01]\d|2[0-3]):\d\d:\d\d(\.\d{1,6})?(Z| UTC|\+00(:00)?)?)?`,
};

function castScalar(value: Typed, to: Type, safe: boolean): Typed {
  const slow = (arg: Typed): Typed => compute(CONVERT, [arg], to, safe);
  const storage = storageOf(to);
  const pair = `${value.type.kind} ${to.kind}`;
  if (value.digits && isDecimal(to)) return slow(constant(value.digits, STRING));
  if (value.value !== undefined) return slow(value);
  if (NATIVE.has(pair)) return { sql: `${value.sql}::${storage}`, type: to };
  if (pair === 'STRING BYTES') return { sql: `encode(${value.sql})`, type: to };
  if (pair === 'FLOAT64 INT64' || pair === 'NUMERIC INT64') {
    return { sql: `${safe ? 'TRY_CAST' : 'CAST'}(round(${value.sql}) AS BIGINT)`, type: to };
  }
  if (pair === 'NUMERIC FLOAT64') return { sql: `${value.sql}::VARCHAR::DOUBLE`, type: to };
  const plain = value.type.kind === 'STRING' && PLAIN_TEXT[to.kind];
  if (!plain) return slow(value);
  const quick = ({ sql }: Typed): string =>
    `CASE WHEN regexp_full_match(${sql}, '${plain}') THEN TRY_CAST(${sql} AS ${storage}) END`;
  return { sql: share([value], (text) => `coalesce(${quick(text)}, ${slow(text).sql})`), type: to };
}

function isCastable(from: Type, to: Type): boolean {
  if (from.kind === 'ARRAY' || to.kind === 'ARRAY') return sameType(from, to);
  if (from.kind !== 'STRUCT') return to.kind === from.kind || to.kind in CONVERSIONS[from.kind];
  if (to.kind !== 'STRUCT' || from.fields.length !== to.fields.length) return false;
  return from.fields.every((field, i) => isCastable(field.type, to.fields[i]!.type));
}

export function arrayFrom(parts: Typed[], type: Type): Typed {
  const values = valuesOf(parts);
  return values
    ? { ...constant(values, type), parts }
    : { sql: `[${parts.map((part) => part.sql).join(', ')}]`, type, parts };
}

export function cast(value: Typed, to: Type, safe = false): Typed {
  if (value.untyped && value.value === undefined) return { sql: value.sql.replace(/BIGINT$/, storageOf(to)), type: to };
  if (value.untyped && (value.value === null || to.kind === 'ARRAY')) return constant(value.value!, to);
  if (sameType(value.type, to)) return { sql: value.sql, type: to, value: value.value };
  if (to.kind === 'ARRAY' && value.type.kind === 'ARRAY' && value.literal && value.parts && !safe) {
    return arrayFrom(
      value.parts.map((part) => cast(part, to.element, safe)),
      to,
    );
  }
  const isBuilt = to.kind === 'STRUCT' && value.type.kind === 'STRUCT' && value.parts?.length === to.fields.length;
  if (!isBuilt && !isCastable(value.type, to)) fail(`Invalid cast from ${typeName(value.type)} to ${typeName(to)}`);
  if (to.kind !== 'STRUCT') return castScalar(value, to, safe);
  if (safe) refuse('SAFE_CAST between STRUCT types');
  if (isBuilt) return structFrom(to.fields.map(({ name, type }, i) => ({ name, value: cast(value.parts![i]!, type) })));
  const rebuild = (struct: Typed): string =>
    structSql(to.fields.map(({ type }, i) => cast(fieldAt(struct, i), type).sql));
  return {
    sql: share([value], (struct) => `CASE WHEN ${struct.sql} IS NOT NULL THEN ${rebuild(struct)} END`),
    type: to,
  };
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
export function conform(value: Typed, type: Type, inTable: boolean): Typed {
  if (!hasLimits(type) && !(inTable && contains(type, 'ARRAY'))) return value;
  if (type.kind === 'STRUCT') {
    const fields = (struct: Typed): string[] =>
      type.fields.map((field, i) => conform(fieldAt(struct, i), field.type, inTable).sql);

    return {
      sql: share([value], (struct) => `CASE WHEN ${struct.sql} IS NOT NULL THEN ${structSql(fields(struct))} END`),
      type,
    };
  }
  if (type.kind !== 'ARRAY') return compute(LIMIT, [value], type);

  const sql = mapArray(value, (element) => {
    const kept = conform(element, type.element, inTable).sql;
    return inTable
      ? `CASE WHEN ${element.sql} IS NULL THEN error('Array cannot have a null element') ELSE ${kept} END`
      : kept;
  });
  return { sql: inTable ? `coalesce(${sql}, [])` : sql, type };
}
