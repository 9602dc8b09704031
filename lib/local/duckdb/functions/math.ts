import { computationOf, compute } from '../emit/computed.ts';
import { share, type Typed } from '../emit/fragment.ts';
import { fail, refuse } from '../../../sql/error.ts';
import { FLOAT64, isOrderable, typeName } from '../../../sql/types.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import {
  absolute,
  checkDecimal,
  divideRounded,
  floorDivide,
  SCALE,
  type DecimalKind,
} from '../../../sql/values/decimal.ts';
import { roundFloatTo } from '../values/rounding.ts';
import { computed, custom, folding, native, type FunctionTable, type Overload } from './definition.ts';
import { nonZero, onDecimals, SAFE_ARITHMETIC } from './arithmetic.ts';
import * as powers from '../values/powers.ts';

/** Finite arguments must give a finite result. */
function onFloats(name: string, run: (...values: number[]) => number, signature = 'FLOAT64 -> FLOAT64'): Overload {
  return computed(signature, (...values: number[]) => {
    const result = run(...values);
    return Number.isFinite(result) || !values.every(Number.isFinite)
      ? result
      : fail(`Floating point error in function: ${name}(${values.join(', ')})`);
  });
}

const TRIGONOMETRY: Record<string, (x: number) => number> = {
  ACOS: Math.acos,
  ACOSH: Math.acosh,
  ASIN: Math.asin,
  ASINH: Math.asinh,
  ATAN: Math.atan,
  ATANH: Math.atanh,
  COS: Math.cos,
  COSH: Math.cosh,
  COT: (x) => 1 / Math.tan(x),
  COTH: (x) => 1 / Math.tanh(x),
  CSC: (x) => 1 / Math.sin(x),
  CSCH: (x) => 1 / Math.sinh(x),
  SEC: (x) => 1 / Math.cos(x),
  SECH: (x) => 1 / Math.cosh(x),
  SIN: Math.sin,
  SINH: Math.sinh,
  TAN: Math.tan,
  TANH: Math.tanh,
};

function roundingDecimals(truncates: boolean): Overload {
  return computed(
    `NUMERIC|BIGNUMERIC, INT64=0${truncates ? '' : ", rounding_mode:STRING='ROUND_HALF_AWAY_FROM_ZERO'"} -> SAME`,
    {
      run([value, places, mode], _, { kind }) {
        if (mode && mode !== 'ROUND_HALF_EVEN' && mode !== 'ROUND_HALF_AWAY_FROM_ZERO')
          fail(`Invalid rounding mode: ${mode as string}`);
        const unit = 10n ** BigInt(Math.min(100, Math.max(0, SCALE[kind as DecimalKind] - Number(places))));
        const units = truncates
          ? (value as bigint) / unit
          : divideRounded(value as bigint, unit, mode === 'ROUND_HALF_EVEN');
        return checkDecimal(units * unit, kind as DecimalKind);
      },
    },
  );
}

const ROUND_FLOAT = computationOf((value: number, places: bigint) => roundFloatTo(value, Number(places), false));

/** DuckDB agrees except near a tie. */
const roundFloat = custom('FLOAT64, INT64 -> FLOAT64', ({ args: [value, places], safe }) => {
  const exact = (x: Typed): Typed => compute(ROUND_FLOAT, [x, places!], FLOAT64, safe);
  const count = places!.value;
  if (value!.value !== undefined || typeof count !== 'bigint' || count < 0n || count > 15n) return exact(value!);
  const isClear = ({ sql }: Typed): string =>
    `abs(${sql}) < 1e${12n - count} AND abs(abs(${sql} * 1e${count} - round(${sql} * 1e${count})) - 0.5) > 1e-3`;
  return share([value!], (x) => `CASE WHEN ${isClear(x)} THEN round(${x.sql}, ${count}) ELSE ${exact(x).sql} END`);
});

function extreme(name: 'greatest' | 'least'): Overload[] {
  const render: Overload['render'] = ({ args, returns }) => {
    if (!isOrderable(returns)) fail(`${name.toUpperCase()} is not defined for ${typeName(returns)}`);
    return share(args, (...values) => {
      const list = values.map(({ sql }) => sql).join(', ');
      const nan = returns.kind === 'FLOAT64' ? `WHEN isnan(greatest(${list})) THEN 'nan'::DOUBLE ` : '';
      return `CASE WHEN ${values.map(({ sql }) => `${sql} IS NULL`).join(' OR ')} THEN NULL ${nan}ELSE ${name}(${list}) END`;
    });
  };
  return [custom('T... -> T', render)];
}

const POWER = [
  onFloats(
    'POW',
    (x, y) => (x === 1 || (x === -1 && Math.abs(y) === Infinity) ? 1 : x ** y),
    'FLOAT64, FLOAT64 -> FLOAT64',
  ),
  computed('NUMERIC|BIGNUMERIC, SAME -> SAME', onDecimals(powers.power)),
];

const logarithm = (name: string, fn: string, base?: bigint): Overload[] => [
  native(
    'FLOAT64 -> FLOAT64',
    `CASE WHEN isinf($1) AND $1 < 0 THEN 'nan'::DOUBLE WHEN $1 <= 0 THEN FAIL(${name} needs a positive argument) ELSE ${fn}($1) END`,
  ),
  computed(
    'NUMERIC|BIGNUMERIC -> SAME',
    onDecimals((one, n) => powers.logarithm(one, n, base && base * one)),
  ),
];

const CEILING = [
  native('FLOAT64 -> FLOAT64', 'ceil($1)'),
  computed(
    'NUMERIC|BIGNUMERIC -> SAME',
    onDecimals((one, n) => -floorDivide(-n, one) * one),
  ),
];

function rangeBucket(point: Datum, boundaries: Datum[]): Datum {
  const bounds = boundaries as number[];
  if (bounds.some((bound, i) => bound === null || Number.isNaN(bound) || (i > 0 && bound < bounds[i - 1]!))) {
    fail('The boundaries of RANGE_BUCKET must be sorted, and none may be NULL or NaN');
  }
  if (typeof point === 'object') refuse('RANGE_BUCKET of this type');
  return Number.isNaN(point) ? null : BigInt(bounds.filter((bound) => bound <= (point as number)).length);
}

function distance(run: (pairs: [number, number][]) => number): Overload[] {
  return [
    computed('ARRAY<FLOAT64>, ARRAY<FLOAT64> -> FLOAT64', (a: (number | null)[], b: (number | null)[]) =>
      a.length !== b.length || a.includes(null) || b.includes(null)
        ? fail('Vectors must have the same length and no NULL element')
        : run(a.map((x, i) => [x!, b[i]!])),
    ),
  ];
}

const total = (pairs: [number, number][], term: (x: number, y: number) => number): number =>
  pairs.reduce((sum, [x, y]) => sum + term(x, y), 0);

export const MATH: FunctionTable = {
  ...Object.fromEntries(Object.entries(TRIGONOMETRY).map(([name, run]) => [name, [onFloats(name, run)]])),
  ABS: [
    native('INT64|FLOAT64|NUMERIC -> SAME', 'abs($1)'),
    computed(
      'BIGNUMERIC -> BIGNUMERIC',
      onDecimals((_, n) => absolute(n)),
    ),
  ],
  ATAN2: [native('FLOAT64, FLOAT64 -> FLOAT64', 'atan2($1, $2)')],
  BIT_COUNT: [
    native('INT64 -> INT64', 'bit_count($1)'),
    computed('BYTES -> INT64', (bytes: Uint8Array) =>
      BigInt(
        Array.from(bytes, (byte) => byte.toString(2))
          .join('')
          .replaceAll('0', '').length,
      ),
    ),
  ],
  CBRT: [onFloats('CBRT', Math.cbrt), computed('NUMERIC|BIGNUMERIC -> SAME', onDecimals(powers.cubeRoot))],
  CEIL: CEILING,
  CEILING,
  COSINE_DISTANCE: distance(
    (pairs) =>
      1 -
      total(pairs, (x, y) => x * y) /
        nonZero(Math.sqrt(total(pairs, (x) => x * x)) * Math.sqrt(total(pairs, (_, y) => y * y))),
  ),
  DIV: [
    native(
      'INT64, INT64 -> INT64',
      'CASE WHEN $2 = 0 AND $1 IS NOT NULL THEN FAIL(division by zero) ELSE $1 // $2 END',
    ),
    computed(
      'NUMERIC|BIGNUMERIC, SAME -> SAME',
      onDecimals((one, a, b) => (a / nonZero(b)) * one),
    ),
  ],
  EUCLIDEAN_DISTANCE: distance((pairs) => Math.sqrt(total(pairs, (x, y) => (x - y) ** 2))),
  EXP: [
    native(
      'FLOAT64 -> FLOAT64',
      'CASE WHEN isinf(exp($1)) AND isfinite($1) THEN FAIL(Floating point overflow in EXP) ELSE exp($1) END',
    ),
    computed('NUMERIC|BIGNUMERIC -> SAME', onDecimals(powers.exponential)),
  ],
  FLOOR: [
    native('FLOAT64 -> FLOAT64', 'floor($1)'),
    computed(
      'NUMERIC|BIGNUMERIC -> SAME',
      onDecimals((one, n) => floorDivide(n, one) * one),
    ),
  ],
  GREATEST: extreme('greatest'),
  IEEE_DIVIDE: [computed('FLOAT64, FLOAT64 -> FLOAT64', (a: number, b: number) => a / b)],
  IS_INF: [native('FLOAT64 -> BOOL', 'isinf($1)')],
  IS_NAN: [native('FLOAT64 -> BOOL', 'isnan($1)')],
  LEAST: extreme('least'),
  LN: logarithm('LN', 'ln'),
  LOG: [
    ...logarithm('LOG', 'ln'),
    onFloats(
      'LOG',
      (x, base) => (base === Infinity || base === 0 ? NaN : Math.log(x) / Math.log(base)),
      'FLOAT64, FLOAT64 -> FLOAT64',
    ),
    computed('NUMERIC|BIGNUMERIC, SAME -> SAME', onDecimals(powers.logarithm)),
  ],
  LOG10: logarithm('LOG10', 'log10', 10n),
  MOD: [
    folding(
      native(
        'INT64, INT64 -> INT64',
        'CASE WHEN $2 = 0 AND $1 IS NOT NULL THEN FAIL(division by zero) WHEN $2 = -1 THEN $1 % 1 ELSE $1 % $2 END',
      ),
      (a: bigint, b: bigint) => a % nonZero(b),
    ),
    computed(
      'NUMERIC|BIGNUMERIC, SAME -> SAME',
      onDecimals((_, a, b) => a % nonZero(b)),
    ),
  ],
  POW: POWER,
  POWER,
  RAND: [native('-> FLOAT64', 'random()')],
  RANGE_BUCKET: [computed('T, ARRAY<T> -> INT64', rangeBucket)],
  ROUND: [native('FLOAT64 -> FLOAT64', 'round($1)'), roundFloat, roundingDecimals(false)],
  ...SAFE_ARITHMETIC,
  SIGN: [
    native('INT64 -> INT64', 'sign($1)'),
    native('FLOAT64 -> FLOAT64', 'CASE WHEN isnan($1) THEN $1 ELSE sign($1)::DOUBLE END'),
    computed(
      'NUMERIC|BIGNUMERIC -> SAME',
      onDecimals((one, n) => (n < 0n ? -one : n && one)),
    ),
  ],
  SQRT: [
    native('FLOAT64 -> FLOAT64', 'sqrt($1)'),
    computed('NUMERIC|BIGNUMERIC -> SAME', onDecimals(powers.squareRoot)),
  ],
  TRUNC: [
    native('FLOAT64 -> FLOAT64', 'trunc($1)'),
    computed('FLOAT64, INT64 -> FLOAT64', (value: number, places: bigint) => roundFloatTo(value, Number(places), true)),
    roundingDecimals(true),
  ],
};
