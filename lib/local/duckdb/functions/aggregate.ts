import { computationOf, compute } from '../emit/computed.ts';
import { orderSql } from '../bind/scope.ts';
import { constant, shareOnce, type Typed } from '../emit/fragment.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { arrayOf, INT64, isOrderable, storageOf, STRING, typeName } from '../../../sql/types.ts';
import { aggregate, expand, type Aggregate, type Aggregation } from './aggregation.ts';
import { joinBytes } from './array.ts';
import { custom, fill, type FunctionTable } from './definition.ts';
import { STATISTICS } from './statistics.ts';
import { topValues } from './top-values.ts';

/** Longer lists lose their order under DISTINCT, which BigQuery does not promise either; keeping it is quadratic. */
const MAX_ORDERED_DISTINCT = 1000;
const KEEP_FIRST = `CASE WHEN $1 IS NULL THEN NULL WHEN len($1) <= ${MAX_ORDERED_DISTINCT} THEN list_filter($1, lambda e, i: list_position($1, e) = i)
  ELSE list_concat(list_distinct($1), list_filter($1, lambda e: e IS NULL)[:1]) END`;

/** The values as a list, NULL for none, after DISTINCT, ORDER BY and LIMIT. */
function collect(call: Aggregation, skipsNulls: boolean): Typed {
  const { args, order, distinct, limit } = call;
  const { sql: value, type } = args[0]!;
  const filter = skipsNulls ? `${value} IS NOT NULL` : undefined;
  if (limit === 1n) {
    // The usual way to pick each group's latest row, for which DuckDB need not sort.
    const first = call.of(`first(${value}${orderSql(order)})`, filter);
    return { sql: `(CASE WHEN ${call.of('count(*)', filter)} > 0 THEN [${first}] END)`, type: arrayOf(type) };
  }
  const isNative = distinct && order.every((key) => key.value.sql === value);
  let sql = call.of(`list(${isNative ? 'DISTINCT ' : ''}${value}${orderSql(order, !isNative)})`, filter);
  if (distinct && !isNative) sql = `(${shareOnce({ sql, type }, (list) => fill(KEEP_FIRST, [list]))})`;
  if (limit === 0n) sql = `NULL::${storageOf(type)}[]`;
  return { sql: limit ? `(${sql})[:${limit}]` : `(${sql})`, type: arrayOf(type) };
}

function extreme(name: 'min' | 'max'): Aggregate[] {
  return [
    custom('ANY -> ANY', (call) => {
      const { type } = call.args[0]!;
      if (!isOrderable(type)) fail(`${name.toUpperCase()} is not defined for ${typeName(type)}`);
      const template =
        type.kind === 'FLOAT64' && name === 'min'
          ? 'CASE WHEN isnan({max($1)}) THEN {max($1)} ELSE {min($1)} END'
          : `{${name}($1)}`;
      return { sql: `(${expand(template, call)})`, type };
    }),
  ];
}

function valueAt(call: Aggregation, extreme: string, by: Typed): Typed {
  if (!isOrderable(by.type)) fail(`Rows cannot be ranked by a value of type ${typeName(by.type)}`);
  const { sql, type } = call.args[0]!;
  return { sql: call.of(`arg_${extreme}_null(${sql}, ${by.sql})`, `${by.sql} IS NOT NULL`), type };
}

function anyValue(call: Aggregation): Typed {
  if (call.having) return valueAt(call, call.having.extreme.toLowerCase(), call.having.value);
  return { sql: call.of(`any_value(${call.args[0]!.sql}${orderSql(call.order)})`), type: call.args[0]!.type };
}

function arrayAgg(call: Aggregation): Typed {
  if (call.args[0]!.type.kind === 'ARRAY') fail('ARRAY_AGG cannot make an array of arrays; wrap the array in a STRUCT');
  return collect(call, call.nulls === 'IGNORE');
}

function approxQuantiles(call: Aggregation): Typed {
  const [value, { value: count }] = call.args as [Typed, Typed];
  if (typeof count !== 'bigint' || count < 1n) fail('The number of quantiles must be a positive literal');
  const sorted = collect({ ...call, order: [{ value }] }, call.nulls !== 'RESPECT');
  const template = `CASE WHEN $1 IS NOT NULL THEN list_transform(range(${count + 1n}), lambda q: $1[greatest(1, (q * len($1) + ${count - 1n}) // ${count})]) END`;
  return { sql: shareOnce(sorted, (list) => fill(template, [list])), type: sorted.type };
}

const JOIN_BYTES = computationOf(joinBytes);

function stringAgg(call: Aggregation): string {
  const [value, separator = constant(',', STRING)] = call.args as [Typed, Typed?];
  if (typeof separator.value !== 'string') refuse('STRING_AGG with a delimiter that is NULL or not a constant');
  if (call.distinct || call.limit !== undefined)
    return `list_aggregate(${collect(call, true).sql}, 'string_agg', ${separator.sql})`;
  return call.of(`string_agg(${value.sql}, ${separator.sql}${orderSql(call.order)})`);
}

export const AGGREGATE_FUNCTIONS: FunctionTable<Aggregation> = {
  ...STATISTICS,
  ANY_VALUE: [custom('ANY -> ANY', anyValue)],
  APPROX_COUNT_DISTINCT: [custom('ANY -> INT64', (call) => expand('{count($1)}', { ...call, distinct: true }))],
  APPROX_QUANTILES: [custom('ANY, INT64 -> ANY', approxQuantiles)],
  APPROX_TOP_COUNT: [
    custom('ANY, INT64 -> ANY', ({ args: [value, count], of }) =>
      topValues([value!, constant(1n, INT64), count!], 'count', of),
    ),
  ],
  APPROX_TOP_SUM: [
    custom('ANY, INT64|FLOAT64|NUMERIC, INT64 -> ANY', ({ args, of }) =>
      topValues(args as [Typed, Typed, Typed], 'sum', of),
    ),
  ],
  ARRAY_AGG: [custom('ANY -> ANY', arrayAgg)],
  ARRAY_CONCAT_AGG: [custom('ARRAY<T> -> ARRAY<T>', (call) => `flatten(${collect(call, true).sql})`)],
  BIT_AND: [aggregate('INT64 -> INT64', '{bit_and($1)}')],
  BIT_OR: [aggregate('INT64 -> INT64', '{bit_or($1)}')],
  BIT_XOR: [aggregate('INT64 -> INT64', '{bit_xor($1)}')],
  COUNT: [custom('ANY -> INT64', (call) => expand(call.args[0]!.value === true ? '{count(*)}' : '{count($1)}', call))],
  COUNTIF: [aggregate('BOOL -> INT64', '{count(CASE WHEN $1 THEN true END)}')],
  GROUPING: [custom('ANY -> INT64', () => fail('GROUPING needs GROUP BY'))],
  LOGICAL_AND: [aggregate('BOOL -> BOOL', '{bool_and($1)}')],
  LOGICAL_OR: [aggregate('BOOL -> BOOL', '{bool_or($1)}')],
  MAX: extreme('max'),
  MAX_BY: [custom('ANY, ANY -> ANY', (call) => valueAt(call, 'max', call.args[1]!))],
  MIN: extreme('min'),
  MIN_BY: [custom('ANY, ANY -> ANY', (call) => valueAt(call, 'min', call.args[1]!))],
  STRING_AGG: [
    custom('STRING, STRING? -> STRING', stringAgg),
    custom('BYTES, BYTES? -> BYTES', (call) =>
      compute(JOIN_BYTES, [collect(call, true), ...call.args.slice(1)], call.returns),
    ),
  ],
};
