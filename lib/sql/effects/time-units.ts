import { DAY, HOUR } from '../../time/duration.ts';
import type { Expr } from '../analysis/tree.ts';
import type { Value, Values } from './values.ts';

/** From the finest to the coarsest. `instant` is anything under an hour. */
const UNITS = ['instant', 'hour', 'day', 'week', 'month', 'quarter', 'year'] as const;
export type Unit = (typeof UNITS)[number];

export const isCoarser = (a: Unit, b: Unit): boolean => UNITS.indexOf(a) > UNITS.indexOf(b);

export const finest = (units: Unit[]): Unit => UNITS.find((unit) => units.includes(unit)) ?? 'instant';

const LENGTHS = {
  instant: 0,
  hour: HOUR,
  day: DAY,
  week: 7 * DAY,
  month: 31 * DAY,
  quarter: 93 * DAY,
  year: 372 * DAY,
};

/** In milliseconds, with every month at its longest. */
export const lengthOf = (unit: Unit): number => LENGTHS[unit];

/** The unit of a date part, such as `ISOWEEK`, `WEEK(MONDAY)` or `DAYOFYEAR`. */
function unitOfPart(part: string): Unit {
  const word = part.toLowerCase().replace(/^iso/, '');
  return word === 'date' ? 'day' : (UNITS.find((unit) => word.startsWith(unit)) ?? 'instant');
}

/** The elements that show each unit, in the formats of FORMAT_TIMESTAMP and of CAST. */
const ELEMENTS: [Unit, RegExp, RegExp][] = [
  ['instant', /%(?:E[\d*]+)?[EO]?[cMRrSsTX]/, /MI|SS|FF/i],
  ['hour', /%O?[HIklPp]/, /HH|[AP]\.?M/i],
  ['day', /%[EO]?[AaDdeFjJuwx]/, /D/i],
  ['week', /%O?[UVW]/, /W/i],
  ['month', /%O?[Bbhm]/, /MM|MON/i],
  ['quarter', /%Q/, /Q/i],
  ['year', /%(?:E4?)?[CGgYy]/, /Y|RR/i],
];

function unitOfFormat(format: Expr, isCast: boolean, values: Values): Unit {
  const units = values.originsOf(format).map((origin) => {
    if (origin.kind !== 'literal' || typeof origin.value !== 'string') return 'instant';
    const text = origin.value.replace(isCast ? /"[^"]*"/g : /%%/g, '');
    return ELEMENTS.find(([, percent, cast]) => (isCast ? cast : percent).test(text))?.[0] ?? 'instant';
  });
  return finest(units);
}

/** The length of `YYYY-MM-DD`. */
const DATE_LENGTH = 10;
const SECONDS_PER_DAY = 86_400;

/** How many conversions deep a value is followed, which bounds the stack. */
const MAX_DEPTH = 50;

export const DIVIDES = /^(?:\/|DIV|SAFE_DIVIDE|IEEE_DIVIDE)$/;

/** A number that is written out, or a product such as `24 * 60 * 60`. */
export function constantOf(expr: Expr): number | undefined {
  if (expr.kind === 'cast') return constantOf(expr.value);
  if (expr.kind === 'literal')
    return typeof expr.value === 'bigint' || typeof expr.value === 'number' ? Number(expr.value) : undefined;
  if (expr.kind !== 'call' || expr.name !== '*') return undefined;
  const [left, right] = expr.args.map(constantOf);
  return left === undefined || right === undefined ? undefined : left * right;
}

/** In microseconds, by the start of a date part or of the last word of a function such as UNIX_MILLIS. */
const COUNTED = Object.entries({ MICRO: 1, MILLI: 1e3, SECOND: 1e6, MINUTE: 6e7, HOUR: 3.6e9 });

const lengthOfPart = (part: string): number => COUNTED.find(([start]) => part.startsWith(start))?.[1] ?? 0;

/** How many microseconds 1 stands for, in a number that counts time. It is 0 for any other number. */
function scaleOf(value: Value, values: Values, seen = new Set<Value>()): number {
  if (seen.has(value) || seen.size > MAX_DEPTH) return 0;
  seen.add(value);
  const scales = values.originsOf(value).map((origin): number => {
    if (origin.kind === 'cast') return scaleOf(origin.value, values, seen);
    if (origin.kind !== 'call') return 0;
    const { name, args } = origin;
    const part = /^UNIX_(\w+)/.exec(name)?.[1] ?? args.find((arg) => arg.kind === 'word')?.word;
    if (part) return lengthOfPart(part);
    const scale = Math.max(0, ...args.map((arg) => scaleOf(arg, values, seen)));
    const [left, right] = args.map(constantOf);
    if (DIVIDES.test(name)) return scale * (right ?? 0);
    return name === '*' ? scale / (left ?? right ?? Infinity) : scale;
  });
  return Math.max(0, ...scales);
}

/** The unit to which an operation rounds a time. Undefined if it does not round. */
export function roundingOf(value: Value, values: Values): Unit | undefined {
  if (value.kind === 'cast' && value.format && value.type.kind === 'STRING')
    return unitOfFormat(value.format, true, values);
  if (value.kind === 'call') {
    const { name, args } = value;
    for (const arg of args) {
      if (arg.kind === 'word') return unitOfPart(arg.word);
      if (arg.kind === 'interval' && name.endsWith('_BUCKET')) return unitOfPart(arg.part);
    }
    if (name.startsWith('FORMAT_')) return unitOfFormat(args[0]!, false, values);
    if (name === 'DATE') return 'day';
    if (name === 'LAST_DAY') return 'month';
  }
  return (value.kind === 'call' || value.kind === 'cast') && value.type.kind === 'DATE' ? 'day' : undefined;
}

/** Whether a value that is computed from a time keeps nothing of the time of day. */
export function takesDay(value: Value, values: Values): boolean {
  const width = value.kind === 'call' && value.name.endsWith('_BUCKET') ? value.args[1] : undefined;
  if (width?.kind === 'interval' && lengthOfPart(width.part) * (constantOf(width.amount) ?? 0) >= DAY * 1000)
    return true;
  const unit = roundingOf(value, values);
  if (unit || value.kind !== 'call') return unit !== undefined && isCoarser(unit, 'hour');
  const [, second = NaN, third = NaN] = value.args.map(constantOf);
  // Splitting a time's text at a space or a `T` separates its date from the rest.
  if (value.name === 'SPLIT')
    return value.args.some((arg) => arg.kind === 'literal' && (arg.value === ' ' || arg.value === 'T'));
  if (value.name === 'LEFT') return second <= DATE_LENGTH;
  if (value.name === 'SUBSTR' || value.name === 'SUBSTRING')
    return second >= 0 && Math.max(second, 1) + third - 1 <= DATE_LENGTH;
  if (!DIVIDES.test(value.name) || !(second > 0)) return false;
  return second % SECONDS_PER_DAY === 0 || scaleOf(value, values) >= DAY * 1000;
}

const isConstant = (expr: Expr): boolean =>
  expr.kind === 'literal' || (expr.kind === 'interval' && isConstant(expr.amount));

/** The time that a value only converts, or moves by a constant. */
function operandOf(value: Value): Expr | undefined {
  if (value.kind === 'cast') return value.value;
  if (value.kind !== 'call' || !/^(?:DATE|DATETIME|TIMESTAMP)(?:_ADD|_SUB)?$|^[+-]$/.test(value.name)) return undefined;
  return value.args.slice(1).every(isConstant) ? value.args[0] : undefined;
}

/** The unit to which a value has been rounded, as far as its computation shows. */
export function unitOf(start: Value, values: Values): Unit {
  const seen = new Set<Value>();
  const unitAt = (value: Value, depth: number): Unit => {
    // A variable may be computed from itself.
    const key = value.kind === 'variable' ? values.slot(value.variable) : value;
    if (seen.has(key)) return 'instant';
    seen.add(key);
    const units = values.originsOf(value).map((origin): Unit => {
      if (origin.kind === 'parameter' || origin.kind === 'literal')
        return origin.type.kind === 'DATE' ? 'day' : 'instant';
      const own = roundingOf(origin, values) ?? 'instant';
      const operand = depth < MAX_DEPTH ? operandOf(origin) : undefined;
      const inner = operand ? unitAt(operand, depth + 1) : own;
      return isCoarser(inner, own) ? inner : own;
    });
    return finest(units);
  };
  return unitAt(start, 0);
}
