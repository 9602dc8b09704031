import { computationOf, compute, type Computation } from '../emit/computed.ts';
import { isRepeatable, share, valuesOf, type Typed } from '../emit/fragment.ts';
import { fail } from '../../../sql/error.ts';
import { FLOAT64 } from '../../../sql/types.ts';
import { checkDecimal, checkInt64, divideRounded, ONE, type DecimalKind } from '../../../sql/values/decimal.ts';
import { dateOperators, DIVIDE_INTERVAL, INTERVAL_PRODUCTS } from './date-arithmetic.ts';
import { computed, custom, fill, native, type FunctionTable, type Overload } from './definition.ts';

export const nonZero = <N extends bigint | number>(n: N): N => (Number(n) === 0 ? fail('division by zero') : n);

/** An operation on NUMERIC or BIGNUMERIC values, given the scaled integer for 1. */
export const onDecimals = (run: (one: bigint, ...values: bigint[]) => bigint): Computation => ({
  run: (values, _, { kind }) =>
    checkDecimal(run(ONE[kind as DecimalKind], ...(values as bigint[])), kind as DecimalKind),
});

const ADD = onDecimals((_, a, b) => a + b);
const SUBTRACT = onDecimals((_, a, b) => a - b);
const MULTIPLY = onDecimals((one, a, b) => divideRounded(a * b, one));
const NEGATE = onDecimals((_, n) => -n);
export const DIVIDE = onDecimals((one, a, b) => divideRounded(a * one, nonZero(b)));

const ADD_INTEGERS = computationOf((a: bigint, b: bigint) => checkInt64(a + b));
const SUBTRACT_INTEGERS = computationOf((a: bigint, b: bigint) => checkInt64(a - b));
const MULTIPLY_INTEGERS = computationOf((a: bigint, b: bigint) => checkInt64(a * b));
const NEGATE_INTEGER = computationOf((n: bigint) => checkInt64(-n));

/** Done at once on constants, as in a script's loop, and otherwise by DuckDB. */
const onIntegers = (parameters: string, template: string, computation: Computation): Overload =>
  custom(`${parameters} -> INT64`, ({ args, returns }) =>
    valuesOf(args) ? compute(computation, args, returns) : { sql: `(${fill(template, args)})`, type: returns },
  );

/**
 * DuckDB overflows to infinity. That shows in every later sum or product, so a whole formula needs only one check,
 * which DuckDB drops where a column's statistics rule it out.
 */
export function checkedFormula(
  formula: (string | Typed)[],
  limit = Number.MAX_VALUE,
  beyond = "error('double overflow')",
): Typed {
  const write = (...operands: Typed[]): string => {
    let next = 0;
    const result = formula.map((part) => (typeof part === 'string' ? part : operands[next++]!.sql)).join('');
    const finite = operands.filter(({ value }) => !Number.isFinite(value)).map(({ sql }) => ` AND isfinite(${sql})`);
    // As a result and not a condition, error() would make DuckDB allow for NULL.
    return `(CASE WHEN abs(${result}) > ${limit}${finite.join('')} THEN CASE WHEN ${beyond} THEN 1 ELSE 0 END ELSE ${result} END)`;
  };
  const operands = formula.filter((part) => typeof part !== 'string');
  return { sql: share(operands, write), type: FLOAT64, formula };
}

function onFloats(symbol: string, run: (a: number, b: number) => number): Overload {
  const computation = computationOf((a: number, b: number) =>
    Number.isFinite(run(a, b)) || !Number.isFinite(a) || !Number.isFinite(b)
      ? run(a, b)
      : fail(`double overflow: ${a} ${symbol} ${b}`),
  );
  return custom('FLOAT64, FLOAT64 -> FLOAT64', ({ args }) => {
    if (valuesOf(args)) return compute(computation, args, FLOAT64);
    const [a, b] = args as [Typed, Typed];
    // An infinite divisor leaves no trace, so it keeps its own check.
    const right = symbol === '/' ? [b] : (b.formula ?? [b]);
    return checkedFormula(['(', ...(a.formula ?? [a]), ` ${symbol} `, ...right, ')']);
  });
}

/** DuckDB's product has 18 decimals, which leaves room for 20 whole digits only. */
const multiplyNumeric = custom('NUMERIC, NUMERIC -> NUMERIC', ({ args, returns }) =>
  share(
    args,
    (a, b) =>
      `coalesce(TRY(round(${a!.sql} * ${b!.sql}, 9)::DECIMAL(38,9)), ${compute(MULTIPLY, [a!, b!], returns).sql})`,
    // DuckDB allows no call of error() inside TRY.
    (arg) => isRepeatable(arg) && !arg.sql.includes('error('),
  ),
);

const safely = (signature: string, computation: Computation): Overload =>
  custom(signature, ({ args, returns }) => compute(computation, args, returns, true));

const unlessOverflow = (symbol: string): string =>
  `WHEN isfinite($1 ${symbol} $2) OR NOT isfinite($1) OR NOT isfinite($2) THEN $1 ${symbol} $2`;

const safeOperation = (symbol: string, integers: Computation, decimals: Computation): Overload[] => [
  safely('INT64, INT64 -> INT64', integers),
  native('FLOAT64, FLOAT64 -> FLOAT64', `CASE ${unlessOverflow(symbol)} END`),
  safely('NUMERIC|BIGNUMERIC, SAME -> SAME', decimals),
];

export const SAFE_ARITHMETIC: FunctionTable = {
  SAFE_ADD: safeOperation('+', ADD_INTEGERS, ADD),
  SAFE_SUBTRACT: safeOperation('-', SUBTRACT_INTEGERS, SUBTRACT),
  SAFE_MULTIPLY: safeOperation('*', MULTIPLY_INTEGERS, MULTIPLY),
  SAFE_DIVIDE: [
    native('FLOAT64, FLOAT64 -> FLOAT64', `CASE WHEN $2 = 0 THEN NULL ${unlessOverflow('/')} END`),
    safely('NUMERIC|BIGNUMERIC, SAME -> SAME', DIVIDE),
  ],
  SAFE_NEGATE: [
    safely('INT64 -> INT64', NEGATE_INTEGER),
    native('FLOAT64 -> FLOAT64', '- $1'),
    safely('NUMERIC|BIGNUMERIC -> SAME', NEGATE),
  ],
};

export const ARITHMETIC: FunctionTable = {
  '+': [
    onIntegers('INT64, INT64', '$1 + $2', ADD_INTEGERS),
    onFloats('+', (a, b) => a + b),
    native('NUMERIC, NUMERIC -> NUMERIC', '$1 + $2'),
    computed('BIGNUMERIC, BIGNUMERIC -> BIGNUMERIC', ADD),
    ...dateOperators(1n),
  ],
  '-': [
    onIntegers('INT64, INT64', '$1 - $2', SUBTRACT_INTEGERS),
    onFloats('-', (a, b) => a - b),
    native('NUMERIC, NUMERIC -> NUMERIC', '$1 - $2'),
    computed('BIGNUMERIC, BIGNUMERIC -> BIGNUMERIC', SUBTRACT),
    ...dateOperators(-1n),
  ],
  '*': [
    onIntegers('INT64, INT64', '$1 * $2', MULTIPLY_INTEGERS),
    onFloats('*', (a, b) => a * b),
    multiplyNumeric,
    computed('BIGNUMERIC, BIGNUMERIC -> BIGNUMERIC', MULTIPLY),
    ...INTERVAL_PRODUCTS,
  ],
  '/': [
    onFloats('/', (a, b) => a / nonZero(b)),
    computed('NUMERIC|BIGNUMERIC, SAME -> SAME', DIVIDE),
    computed('INTERVAL, INT64 -> INTERVAL', DIVIDE_INTERVAL),
  ],
  'unary -': [
    onIntegers('INT64', '- $1', NEGATE_INTEGER),
    native('FLOAT64|NUMERIC|INTERVAL -> SAME', '- $1'),
    computed('BIGNUMERIC -> BIGNUMERIC', NEGATE),
  ],
  'unary +': [native('INT64|FLOAT64|NUMERIC|BIGNUMERIC -> SAME', '$1')],
};
