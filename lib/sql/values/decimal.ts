import { fail } from '../error.ts';

export type DecimalKind = 'NUMERIC' | 'BIGNUMERIC';

export const SCALE = { NUMERIC: 9, BIGNUMERIC: 38 };
export const ONE = { NUMERIC: 10n ** 9n, BIGNUMERIC: 10n ** 38n };
const BOUND = { NUMERIC: 10n ** 38n, BIGNUMERIC: 2n ** 255n };

export const absolute = (n: bigint): bigint => (n < 0n ? -n : n);

export function floorDivide(a: bigint, b: bigint): bigint {
  return a / b - (a % b !== 0n && a < 0n !== b < 0n ? 1n : 0n);
}

/** Halves go away from zero, or to the even neighbour. */
export function divideRounded(a: bigint, b: bigint, toEven = false): bigint {
  const quotient = a / b;
  const excess = 2n * absolute(a % b) - absolute(b);
  if (excess < 0n || (excess === 0n && toEven && quotient % 2n === 0n)) return quotient;
  return quotient + (a < 0n !== b < 0n ? -1n : 1n);
}

export function checkDecimal(value: bigint, kind: DecimalKind): bigint {
  const fits = absolute(value) < BOUND[kind] || (kind === 'BIGNUMERIC' && value === -BOUND[kind]);
  return fits ? value : fail(`${kind.toLowerCase()} overflow`);
}

export function checkInt64(value: bigint): bigint {
  return BigInt.asIntN(64, value) === value ? value : fail('int64 overflow');
}

export function parseDecimal(text: string, kind: DecimalKind): bigint {
  const [, sign, whole = '', fraction = '', exponent = '0'] =
    /^\s*([+-]?)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?\s*$/i.exec(text) ?? [];
  const shift = SCALE[kind] + Number(exponent) - fraction.length;
  if (!whole && !fraction) fail(`Invalid ${kind} value: ${text}`);
  const digits = BigInt(sign + whole + fraction);
  if (digits === 0n || shift < -text.length) return 0n;
  if (shift > 200) fail(`Invalid ${kind} value: ${text}`);
  return checkDecimal(shift >= 0 ? digits * 10n ** BigInt(shift) : divideRounded(digits, 10n ** BigInt(-shift)), kind);
}

export function formatDecimal(value: bigint, kind: DecimalKind): string {
  const fraction = `${absolute(value) % ONE[kind]}`.padStart(SCALE[kind], '0').replace(/0+$/, '');
  return `${value < 0n ? '-' : ''}${absolute(value) / ONE[kind]}${fraction && '.'}${fraction}`;
}

/** The exact value of a finite double, as a numerator and a denominator. */
export function fractionOf(value: number): [bigint, bigint] {
  let denominator = 1n;
  for (; !Number.isInteger(value); value *= 2) denominator *= 2n;
  return [BigInt(value), denominator];
}

export function decimalOfFloat(value: number, kind: DecimalKind): bigint {
  if (!Number.isFinite(value)) fail(`Illegal conversion of non-finite floating point number to ${kind}: ${value}`);
  const [numerator, denominator] = fractionOf(value);
  return checkDecimal(divideRounded(numerator * ONE[kind], denominator), kind);
}
