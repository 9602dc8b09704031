import { BadRow } from './bad-row.ts';

export interface NumberStyle {
  decimal: '.' | ',';
  /** Nothing shows whether the other mark, as in `1,234`, groups thousands or starts a fraction. */
  unsure?: boolean;
}

const GROUPED = String.raw`[1-9]\d{0,2}(?:G\d{3})+|[1-9]\d?(?:G\d{2})+G\d{3}|\d*`;
const numberPattern = (group: string, decimal: string): RegExp =>
  new RegExp(
    `^([+\\-−]?)(${GROUPED.replaceAll('G', `[${group} '’\u00a0\u202f]`)})(?:[${decimal}](\\d*))?(?:[eE]([+-]?\\d{1,3}))?$`,
  );
const NUMBER = { '.': numberPattern(',', '.'), ',': numberPattern('.', ',') };
const EITHER_WAY = /^[+\-−]?[1-9]\d{0,2}[.,]\d{3}$/;

/** Accounting exports write -5 as (5) or 5-. */
export const withLeadingSign = (text: string): string => text.replace(/^\(([^()]+)\)$|^([^-]+)-$/, '-$1$2');

/** The decimal mark of a number that can be read only one way. */
export function decimalMarkOf(text: string): '.' | ',' | undefined {
  const [dot, comma] = [NUMBER['.'].test(text), NUMBER[','].test(text)];
  return dot === comma || !/\d/.test(text) ? undefined : dot ? '.' : ',';
}

interface Digits {
  sign: '' | '-';
  whole: string;
  fraction: string;
  exponent: number | undefined;
}

function digitsOf(text: string, type: string, { decimal }: NumberStyle): Digits {
  const [, sign, whole = '', fraction = '', exponent] = NUMBER[decimal].exec(text) ?? [];
  if (whole === '' && fraction === '') {
    const mark = decimalMarkOf(text);
    if (mark === undefined) throw new BadRow(`is not ${type}`);
    const problem = `is not ${type} with "${decimal}" as the decimal mark; if the file's is "${mark}", set decimal: "${mark}"`;
    throw new BadRow(problem);
  }
  return {
    sign: sign === '' || sign === '+' ? '' : '-',
    whole: whole.replace(/\D/g, ''),
    fraction,
    exponent: exponent === undefined ? undefined : Number(exponent),
  };
}

function ambiguous(): BadRow {
  return new BadRow('could hold thousands or a fraction; set decimal: "." or decimal: ","', { failsFile: true });
}

function fractionalDigitsOf(text: string, type: string, style: NumberStyle): Digits {
  if (style.unsure && EITHER_WAY.test(text) && !text.includes(style.decimal)) throw ambiguous();
  return digitsOf(text, type, style);
}

export function readInteger(text: string, style: NumberStyle): string {
  if (EITHER_WAY.test(text) && text.includes(style.decimal)) {
    const problem = `is not an INT64; if "${style.decimal}" groups thousands, set decimal: "${style.decimal === '.' ? ',' : '.'}"`;
    throw new BadRow(problem);
  }
  const { sign, whole, fraction, exponent } = digitsOf(text, 'an INT64', style);
  if (exponent !== undefined) throw new BadRow('is not an INT64: with an exponent, its last digits may have been lost');
  if (/[1-9]/.test(fraction)) throw new BadRow('is not an INT64; for fractions, use FLOAT64 or NUMERIC');
  const digits = whole.replace(/^0+/, '') || '0';
  const value = digits.length > 19 ? undefined : BigInt(sign + digits);
  if (value === undefined || BigInt.asIntN(64, value) !== value) {
    throw new BadRow('does not fit in an INT64; use NUMERIC or STRING');
  }
  return String(value);
}

export function readFloat(text: string, style: NumberStyle): string {
  if (/^nan$/i.test(text)) return 'NaN';
  if (/^[+-]?inf(inity)?$/i.test(text)) return text.startsWith('-') ? '-inf' : 'inf';
  const { sign, whole, fraction, exponent = 0 } = fractionalDigitsOf(text, 'a FLOAT64', style);
  const value = Number(`${sign}${whole}.${fraction}e${exponent}`);
  if (!Number.isFinite(value)) throw new BadRow('does not fit in a FLOAT64');
  return String(value);
}

export const NUMERIC_DIGITS = { whole: 29, fraction: 9 };

export function readNumeric(text: string, style: NumberStyle): string {
  const { sign, whole, fraction, exponent = 0 } = fractionalDigitsOf(text, 'a NUMERIC', style);
  const point = whole.length + exponent;
  const digits = '0'.repeat(Math.max(0, -point)) + (whole + fraction).padEnd(point, '0');
  const before = digits.slice(0, Math.max(0, point)).replace(/^0+/, '');
  const after = digits.slice(Math.max(0, point));
  if (before.length > NUMERIC_DIGITS.whole || /[1-9]/.test(after.slice(NUMERIC_DIGITS.fraction))) {
    throw new BadRow('has more digits than a NUMERIC keeps (29 before the point, 9 after); use FLOAT64 or STRING');
  }
  const kept = after.slice(0, NUMERIC_DIGITS.fraction).replace(/0+$/, '');
  return `${before || kept ? sign : ''}${before || '0'}${kept && '.'}${kept}`;
}
