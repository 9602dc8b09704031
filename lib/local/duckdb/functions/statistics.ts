import { refuse } from '../../../sql/error.ts';
import { FLOAT64, INT64, isDecimal, type Type } from '../../../sql/types.ts';
import { divideRounded, ONE } from '../../../sql/values/decimal.ts';
import { makeInterval, type Interval } from '../../../sql/values/interval.ts';
import { cast } from '../fragments/cast.ts';
import { computationOf, compute } from '../fragments/computed.ts';
import { refusalSql } from '../fragments/errors.ts';
import { constant, derive, type Fragment } from '../fragments/fragment.ts';
import { aggregate, expand, type Aggregate, type Aggregation } from './aggregation.ts';
import { checkedFormula, DIVIDE, onDecimals } from './arithmetic.ts';
import { DIVIDE_INTERVAL } from './date-arithmetic.ts';
import { custom, on, type FunctionTable } from './definition.ts';

// Sums, averages and statistics.

/** DuckDB's running totals overflow to infinity without a word, which values up to these cannot bring about. */
const MAX_SUMMED = 1e290;
const MAX_SQUARED = 1e140;

function bounded(limit: number, implementation: Aggregate): Aggregate {
  const refusal = (): string => refusalSql(`A sum or statistic of values beyond ${limit}`);
  return {
    ...implementation,
    prepare: (arg) => (arg.type.kind === 'FLOAT64' ? checkedFormula(arg.formula ?? [arg], limit, refusal()) : arg),
  };
}

/** Decimals become FLOAT64 first, and must not lose the digits in which they differ. */
function roundingGuard(call: Aggregation, decimal: Fragment): string {
  const [low, high] = ['min', 'max'].map((name) => derive(call.of(name, decimal.sql), decimal.type, []));
  const [from, to] = [low!, high!].map((end) => cast(end, FLOAT64).sql);
  const refusal = refusalSql('A statistic of decimals that differ only after their ninth digit');
  return `WHEN ${low!.sql} < ${high!.sql} AND ${to} - ${from} < 1e-9 * abs(${to}) THEN ${refusal} `;
}

/** `$1` and `$2` in the template are the arguments as FLOAT64. An input that is not finite makes the result NaN. */
function statistic(template: string): Aggregate {
  const render = (call: Aggregation): string => {
    const guards = call.args.filter(({ type }) => isDecimal(type)).map((arg) => roundingGuard(call, arg));
    const args = call.args.map((arg) => cast(arg, FLOAT64));
    const isFinite = call.of('bool_and', `isfinite(${args.map(({ sql }) => sql).join(' * 0 + ')})`);
    return `(${expand(template, { ...call, args })} + CASE ${guards.join('')}WHEN ${isFinite} THEN 0 ELSE 'nan'::DOUBLE END)`;
  };
  return bounded(MAX_SQUARED, custom(render));
}

const sumOf = (call: Aggregation): Fragment => derive(expand('{sum($1)}', call), call.returns, []);
const divisorOf = (call: Aggregation): Fragment => derive(expand('nullif({count($1)}, 0)', call), INT64, []);

const NUMERIC: Type = { kind: 'NUMERIC' };
const BIGNUMERIC: Type = { kind: 'BIGNUMERIC' };

/** It takes 1e11 values below this to overflow DuckDB's running total. */
const LARGE_NUMERIC = '1000000000000000000';

const QUOTIENT_OF_PARTS = onDecimals((_, small, large, count) =>
  divideRounded(small + large / (ONE.BIGNUMERIC / ONE.NUMERIC), count),
);

/**
 * The sum of NUMERIC values over `divisor`. A running total may pass the type's limit though the result fits, so large
 * values are summed apart, as BIGNUMERIC. `usual` gives the result where there are none.
 */
function numericTotal(call: Aggregation, divisor: Fragment, usual: (sum: Fragment) => Fragment): string {
  const [value] = call.args as [Fragment];
  const isSmall = `${value.sql} BETWEEN -${LARGE_NUMERIC} AND ${LARGE_NUMERIC}`;
  const sumWhere = (condition: string, { sql }: Fragment): string =>
    call.of('sum', `${call.distinct ? 'DISTINCT ' : ''}CASE WHEN ${condition} THEN ${sql} END`);
  const small = derive(sumWhere(isSmall, value), NUMERIC, []);
  const large = derive(sumWhere(`NOT ${isSmall}`, cast(value, BIGNUMERIC)), BIGNUMERIC, []);
  const parts = [derive(`coalesce(${small.sql}, 0)`, NUMERIC, []), large, divisor];
  return `CASE WHEN ${large.sql} IS NULL THEN ${usual(small).sql} ELSE ${compute(QUOTIENT_OF_PARTS, parts, NUMERIC).sql} END`;
}

const averageOf = (call: Aggregation, sum: Fragment): Fragment =>
  compute(DIVIDE, [sum, cast(divisorOf(call), call.returns)], call.returns);

const CHECKED_DECIMAL = onDecimals((_, n) => n);

/** Each part is summed apart, as DuckDB has no sum of intervals. */
const SUM_OF_INTERVALS = `to_months({sum(year($1) * 12 + month($1))}::INTEGER) + to_days({sum(day($1))}::INTEGER)
  + to_microseconds({sum((hour($1) * 60 + minute($1)) * 60000000 + microsecond($1))}::BIGINT)`;

const CHECKED_INTERVAL = computationOf(({ months, days, micros }: Interval) => makeInterval(months, days, micros));

const sumIntervals = (call: Aggregation): Fragment =>
  call.distinct
    ? refuse('DISTINCT in a sum of intervals')
    : derive(`(${expand(SUM_OF_INTERVALS, call)})`, call.returns, []);

export const STATISTICS: FunctionTable<Aggregation> = {
  AVG: [
    on('INT64', aggregate('{avg($1)}')),
    // Faster than avg, since DuckDB can share the count.
    bounded(MAX_SUMMED, on('FLOAT64', aggregate('{sum($1)} / nullif({count($1)}, 0)'))),
    on(
      'NUMERIC',
      custom((call) => numericTotal(call, divisorOf(call), (sum) => averageOf(call, sum))),
    ),
    on(
      'BIGNUMERIC',
      custom((call) => averageOf(call, sumOf(call))),
    ),
    on(
      'INTERVAL',
      custom((call) => compute(DIVIDE_INTERVAL, [sumIntervals(call), divisorOf(call)], call.returns)),
    ),
  ],
  CORR: statistic('CASE WHEN {regr_count($1, $2)} > 1 THEN {corr($1, $2)} END'),
  COVAR_POP: statistic('{covar_pop($1, $2)}'),
  COVAR_SAMP: statistic('{covar_samp($1, $2)}'),
  STDDEV: statistic('{stddev_samp($1)}'),
  STDDEV_POP: statistic('{stddev_pop($1)}'),
  STDDEV_SAMP: statistic('{stddev_samp($1)}'),
  SUM: [
    on('INT64', aggregate('{sum($1)}')),
    on(
      'NUMERIC',
      custom((call) => numericTotal(call, constant(1n, INT64), (sum) => sum)),
    ),
    bounded(MAX_SUMMED, on('FLOAT64', aggregate('{sum($1)}'))),
    on(
      'INTERVAL',
      custom((call) => compute(CHECKED_INTERVAL, [sumIntervals(call)], call.returns)),
    ),
    on(
      'BIGNUMERIC',
      custom((call) => compute(CHECKED_DECIMAL, [sumOf(call)], call.returns)),
    ),
  ],
  VAR_POP: statistic('{var_pop($1)}'),
  VAR_SAMP: statistic('{var_samp($1)}'),
  VARIANCE: statistic('{var_samp($1)}'),
};
