import { absolute, divideRounded, fractionOf } from '../../../sql/values/decimal.ts';

type Fraction = [bigint, bigint];

/** The nearest number with a mantissa of this many bits. */
function nearest([numerator, denominator]: Fraction, bits: number): Fraction {
  const scaled = (shift: bigint): Fraction =>
    shift < 0n ? [numerator, denominator << -shift] : [numerator << shift, denominator];
  let shift = BigInt(bits - absolute(numerator).toString(2).length + denominator.toString(2).length);
  const [top, bottom] = scaled(shift);
  if (absolute(top) / bottom >= 1n << BigInt(bits)) shift--;
  const mantissa = divideRounded(...scaled(shift), true);
  return shift < 0n ? [mantissa << -shift, 1n] : [mantissa, 1n << shift];
}

/** ROUND and TRUNC of a FLOAT64. GoogleSQL divides by a power of ten in 80-bit arithmetic, which decides near-ties. */
export function roundFloatTo(value: number, places: number, truncates: boolean): number {
  if (!Number.isFinite(value) || value === 0 || places > 323) return value;
  if (places < -308) return 0;
  const power = 10n ** BigInt(Math.abs(places));
  const [unitTop, unitBottom] = nearest(places < 0 ? [power, 1n] : [1n, power], 64);
  const [top, bottom] = fractionOf(value);
  const [n, d] = nearest([top * unitBottom, bottom * unitTop], 64);
  return Math.sign(value) * Number(`${absolute(truncates ? n / d : divideRounded(n, d))}e${-places}`);
}
