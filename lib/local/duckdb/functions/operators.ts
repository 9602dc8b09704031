import { checkEquatable, equalSql, greaterSql } from '../emit/compare.ts';
import { computationOf } from '../emit/computed.ts';
import { share, type Typed } from '../emit/fragment.ts';
import { fail } from '../../../sql/error.ts';
import { isGroupable, isOrderable } from '../../../sql/types.ts';
import { latin1Of, type Datum } from '../../../sql/values/datum.ts';
import { ARITHMETIC } from './arithmetic.ts';
import { ARRAYS } from './array.ts';
import { computed, custom, fill, folding, native, type FunctionTable, type Overload } from './definition.ts';
import { CONCAT } from './string.ts';

/** `holds` is for constants that JavaScript compares as GoogleSQL does: numbers, dates and times. */
const comparison = (render: (a: Typed, b: Typed) => string, holds?: (a: number, b: number) => boolean): Overload[] => [
  folding(
    custom('T, T -> BOOL', ({ args }) => render(args[0]!, args[1]!)),
    (a: number, b: number) => (/number|bigint/.test(typeof a) ? holds?.(a, b) : undefined),
  ),
];

function distinctness(operator: string): Overload[] {
  return comparison((a, b) => {
    if (!isGroupable(a.type)) checkEquatable(a.type);
    return `${a.sql} ${operator} ${b.sql}`;
  });
}

const junction = (word: 'AND' | 'OR'): Overload[] => [
  folding(
    custom('BOOL... -> BOOL', ({ args }) => args.map(({ sql }) => sql).join(` ${word} `)),
    (...terms: boolean[]) => (word === 'OR' ? terms.includes(true) : !terms.includes(false)),
  ),
];

function bitwise(template: string, run: (a: number, b: number) => number): Overload[] {
  const onBytes = (a: Uint8Array, b: Uint8Array): Uint8Array =>
    a.length === b.length
      ? a.map((byte, i) => run(byte, b[i]!))
      : fail('Bitwise binary operator for BYTES requires equal length of the inputs');
  return [native('INT64, INT64 -> INT64', template), computed('BYTES, BYTES -> BYTES', onBytes)];
}

function shift(direction: bigint): Overload[] {
  const move = (bits: bigint, width: number, by: bigint): bigint => {
    if (by < 0n) fail('Bitwise shift by negative offset');
    return by >= width ? 0n : BigInt.asUintN(width, BigInt.asUintN(width, bits) << (direction * by));
  };
  const onBytes = (bytes: Uint8Array, by: bigint): Uint8Array => {
    const moved = move(BigInt(`0x0${Buffer.from(bytes).toString('hex')}`), bytes.length * 8, by);
    return Buffer.from(moved.toString(16).padStart(bytes.length * 2, '0'), 'hex');
  };
  return [
    computed('INT64, INT64 -> INT64', (n: bigint, by: bigint) => BigInt.asIntN(64, move(n, 64, by))),
    computed('BYTES, INT64 -> BYTES', onBytes),
  ];
}

function subscript(base: number): Overload[] {
  const element = `$1[$2 + ${1 - base}]`;
  const inRange = `$2 >= ${base} AND $2 < len($1) + ${base}`;
  const outside = `WHEN NOT (${inRange}) AND $1 IS NOT NULL THEN error('Array index ' || $2 || ' is out of bounds') `;
  const overload = custom('ARRAY<T>, INT64, BOOL -> T', ({ args }) =>
    fill(`CASE WHEN ${inRange} THEN ${element} ${args[2]!.value ? '' : outside}END`, args),
  );
  return [folding(overload, (items: Datum[], index: bigint) => items[Number(index) - base])];
}

const LIKE_BYTES = computationOf((bytes: Uint8Array, pattern: Uint8Array) => {
  const source = latin1Of(pattern).replace(/\\?[^]/g, (part) => {
    if (part === '\\') fail('LIKE pattern ends with a backslash');
    return { '%': '[^]*', _: '[^]' }[part] ?? `\\x${part.at(-1)!.charCodeAt(0).toString(16).padStart(2, '0')}`;
  });
  return new RegExp(`^${source}$`).test(latin1Of(bytes));
});

/** Without ESCAPE, DuckDB turns a simple pattern into a prefix or substring search. */
const like = custom('STRING, STRING -> BOOL', ({ args }) => {
  const { value } = args[1]!;
  return fill(typeof value === 'string' && !value.includes('\\') ? '$1 LIKE $2' : "$1 LIKE $2 ESCAPE '\\'", args);
});

export const OPERATORS: FunctionTable = {
  ...ARITHMETIC,
  'unary ~': [
    native('INT64 -> INT64', '~ $1'),
    computed('BYTES -> BYTES', (bytes: Uint8Array) => bytes.map((byte) => ~byte)),
  ],
  '&': bitwise('$1 & $2', (a, b) => a & b),
  '|': bitwise('$1 | $2', (a, b) => a | b),
  '^': bitwise('xor($1, $2)', (a, b) => a ^ b),
  '<<': shift(1n),
  '>>': shift(-1n),
  '||': [...CONCAT, ...ARRAYS.ARRAY_CONCAT!],
  '=': comparison(equalSql, (a, b) => a === b),
  '!=': comparison(
    (a, b) => `NOT ${equalSql(a, b)}`,
    (a, b) => a !== b,
  ),
  '>': comparison(
    (a, b) => greaterSql(a, '>', b),
    (a, b) => a > b,
  ),
  '>=': comparison(
    (a, b) => greaterSql(a, '>=', b),
    (a, b) => a >= b,
  ),
  '<': comparison(
    (a, b) => greaterSql(b, '>', a),
    (a, b) => a < b,
  ),
  '<=': comparison(
    (a, b) => greaterSql(b, '>=', a),
    (a, b) => a <= b,
  ),
  BETWEEN: [custom('T, T, T -> BOOL', ({ args: [value, low, high] }) => between(value!, low!, high!))],
  LIKE: [like, computed('BYTES, BYTES -> BOOL', LIKE_BYTES)],
  'IS DISTINCT FROM': distinctness('IS DISTINCT FROM'),
  'IS NOT DISTINCT FROM': distinctness('IS NOT DISTINCT FROM'),
  'IS NULL': [native('ANY -> BOOL', '$1 IS NULL')],
  'IS UNKNOWN': [native('BOOL -> BOOL', '$1 IS NULL')],
  'IS TRUE': [native('BOOL -> BOOL', '$1 IS TRUE')],
  'IS FALSE': [native('BOOL -> BOOL', '$1 IS FALSE')],
  NOT: [folding(native('BOOL -> BOOL', 'NOT $1'), (value: boolean) => !value)],
  AND: junction('AND'),
  OR: junction('OR'),
  '[OFFSET]': subscript(0),
  '[ORDINAL]': subscript(1),
};

function between(value: Typed, low: Typed, high: Typed): string {
  if (value.type.kind !== 'FLOAT64' && isOrderable(value.type))
    return `${value.sql} BETWEEN ${low.sql} AND ${high.sql}`;
  return share([value, low, high], (x, from, to) => `${greaterSql(x, '>=', from)} AND ${greaterSql(to, '>=', x)}`);
}
