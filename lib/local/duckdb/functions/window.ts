import { fail, refuse } from '../../../sql/error.ts';
import { cast } from '../emit/cast.ts';
import type { Typed } from '../emit/fragment.ts';
import { FLOAT64, isDecimal, isOrderable, typeName } from '../../../sql/types.ts';
import { ONE, parseDecimal } from '../../../sql/values/decimal.ts';
import { exactOf } from '../../../sql/values/printf.ts';
import type { Aggregation } from './aggregation.ts';
import { custom, refusalSql, type FunctionTable, type Overload } from './definition.ts';

function windowed(signature: string, name: string, least?: bigint): Overload<Aggregation>[] {
  return [
    custom(signature, (call) => {
      const count = call.args[name === 'ntile' ? 0 : 1]?.value;

      if (least !== undefined && !(typeof count === 'bigint' && count >= least)) {
        fail(`The position or count in ${name.toUpperCase()} must be a literal of at least ${least}`);
      }
      return call.of(
        `${name}(${call.args.map((arg) => arg.sql).join(', ')}${call.nulls === 'IGNORE' ? ' IGNORE NULLS' : ''})`,
      );
    }),
  ];
}

/** DuckDB sorts NaN last, and interpolates between infinities in its own way. */
function percentile(call: Aggregation, name: string): string {
  const { sql, type } = call.args[0]!;
  if (type.kind !== 'FLOAT64') return finitePercentile(call, name);
  const refusal = refusalSql('A percentile of values that include NaN or infinity');
  return `(CASE WHEN ${call.of(`bool_or(NOT isfinite(${sql}))`)} THEN ${refusal} ELSE ${finitePercentile(call, name)} END)`;
}

/** Enough to survive DuckDB's rounding, and too little to pass a row. */
const NUDGE = 1e-13;

/** The rank is worked out exactly, and the FLOAT64 0.1 is a little over a tenth: of 100 values it takes the 11th. */
function nudged(fraction: number, given: Typed): number {
  const { numerator, denominator } = exactOf(given.value as number | bigint, given.type);
  const isOver = numerator * ONE.BIGNUMERIC > parseDecimal(`${fraction}`, 'BIGNUMERIC') * denominator;
  return Math.min(1, Math.max(0, fraction + (isOver ? NUDGE : -NUDGE)));
}

function finitePercentile(call: Aggregation, name: string): string {
  const [{ sql, type }, given] = call.args as [Typed, Typed];
  const { value } = cast(given, FLOAT64);
  if (typeof value !== 'number' || !(value >= 0 && value <= 1)) fail('A percentile must be a literal in [0, 1]');
  const fraction = name === 'quantile_disc' ? nudged(value, given) : value;
  if (!isOrderable(type)) fail(`A percentile is not defined for ${typeName(type)}`);
  const values = `list_sort(${call.of(`list(${sql})`)}, 'ASC', 'NULLS FIRST')`;
  const count = call.of('count(*)');
  if (call.nulls !== 'RESPECT') return call.of(`${name}(${sql}, ${fraction}::DOUBLE)`);
  if (name === 'quantile_disc') return `${values}[greatest(1, ceil(${fraction}::DOUBLE * ${count})::BIGINT)]`;
  // Between a NULL and a number, the result is the number.
  const position = `(${fraction}::DOUBLE * (${count} - 1))`;
  const [low, high] = ['floor', 'ceil'].map((round) => `${values}[${round}(${position})::BIGINT + 1]`);
  return `coalesce(${low} + (${high} - ${low}) * (${position} - floor(${position})), ${high})`;
}

export const WINDOW: FunctionTable<Aggregation> = {
  CUME_DIST: windowed('-> FLOAT64', 'cume_dist'),
  DENSE_RANK: windowed('-> INT64', 'dense_rank'),
  FIRST_VALUE: windowed('T -> T', 'first_value'),
  LAG: windowed('T, INT64=1, T? -> T', 'lag', 0n),
  LAST_VALUE: windowed('T -> T', 'last_value'),
  LEAD: windowed('T, INT64=1, T? -> T', 'lead', 0n),
  NTH_VALUE: windowed('T, INT64 -> T', 'nth_value', 1n),
  NTILE: windowed('INT64 -> INT64', 'ntile', 1n),
  PERCENT_RANK: windowed('-> FLOAT64', 'percent_rank'),
  PERCENTILE_CONT: [
    custom('FLOAT64, FLOAT64|NUMERIC|BIGNUMERIC -> FLOAT64', (call) =>
      isDecimal(call.args[1]!.type)
        ? refuse('PERCENTILE_CONT with a NUMERIC percentile')
        : percentile(call, 'quantile_cont'),
    ),
  ],
  PERCENTILE_DISC: [custom('T, FLOAT64|NUMERIC|BIGNUMERIC -> T', (call) => percentile(call, 'quantile_disc'))],
  RANK: windowed('-> INT64', 'rank'),
  ROW_NUMBER: windowed('-> INT64', 'row_number'),
};
