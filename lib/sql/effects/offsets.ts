// Roughly how far a time lies from the start of the run's period. That is enough to tell a range that two runs share,
// such as the last three days, from one that each run has to itself.
import { DAY, HOUR, MINUTE, SECOND } from '../../time/duration.ts';
import type { Call, Expr } from '../analysis/tree.ts';
import { typeOfParameter } from '../parameter-types.ts';
import { lengthOf, roundingOf } from './time-units.ts';
import type { Value, Values } from './values.ts';

/** The least and the greatest that a value may be, in milliseconds after the period's start. Undefined if not known. */
export interface Offsets {
  from?: number | undefined;
  to?: number | undefined;
}

export interface Measure {
  values: Values;
  /** The period's length. */
  length: number;
  /** The offsets that filters hold a column to. */
  held(value: Value): Offsets | undefined;
}

/** How many conversions deep a value is followed, which bounds the stack. */
const MAX_DEPTH = 50;

const PARTS: Record<string, number> = {
  SECOND,
  MINUTE,
  HOUR,
  DAY,
  WEEK: lengthOf('week'),
  MONTH: lengthOf('month'),
  QUARTER: lengthOf('quarter'),
  YEAR: lengthOf('year'),
};

const EPOCH_UNITS: Record<string, number> = { UNIX_SECONDS: SECOND, UNIX_MILLIS: 1, UNIX_MICROS: 0.001 };

/** The calls that give the time of their first argument in another form. */
const CONVERTS =
  /^(?:DATE|DATETIME|TIMESTAMP|STRING|REPLACE|LPAD|UNIX_\w+|DATE_FROM_UNIX_DATE|TIMESTAMP_(?:SECONDS|M\w+S)|\[.*\])$/;

/** A constant number, or an interval in milliseconds. NaN if it is not constant. */
function amountOf(value: Value, values: Values, depth = 0): number {
  const inner = (one: Value): number => (depth < MAX_DEPTH ? amountOf(one, values, depth + 1) : NaN);
  if (value.kind === 'literal') return value.type.kind === 'INT64' ? Number(value.value) : NaN;
  if (value.kind === 'interval') return inner(value.amount) * (PARTS[value.part.toUpperCase()] ?? NaN);
  if (value.kind === 'call' && value.name === 'unary -') return -inner(value.args[0]!);
  if (value.kind === 'call' && (value.name === '+' || value.name === '-'))
    return inner(value.args[0]!) + (value.name === '+' ? 1 : -1) * inner(value.args[1]!);
  if (value.kind === 'call' && value.name === '*') return inner(value.args[0]!) * inner(value.args[1]!);
  const sources = values.sourcesOf(value);
  return sources?.length === 1 ? inner(sources[0]!) : NaN;
}

export function shifted({ from, to }: Offsets, by: number): Offsets {
  return { from: from === undefined ? from : from + by, to: to === undefined ? to : to + by };
}

/** The offsets of a value that is any one of these. */
export function hullOf(all: Offsets[]): Offsets {
  const end = (pick: typeof Math.min, ends: (number | undefined)[]): number | undefined =>
    ends.length === 0 || ends.includes(undefined) ? undefined : (ends as number[]).reduce((a, b) => pick(a, b));
  const [starts, ends] = [all.map(({ from }) => from), all.map(({ to }) => to)];
  return { from: end(Math.min, starts), to: end(Math.max, ends) };
}

/** The offsets of a value that is put together from parts of a time, such as its year and its month: the finest's. */
function finestOf(parts: Offsets[]): Offsets {
  const known = parts.filter(({ from, to }) => from !== undefined && to !== undefined);
  return known.length < parts.length ? {} : (known.sort((a, b) => b.from! - a.from!)[0] ?? {});
}

const isConstant = (value: Value, values: Values): boolean =>
  values.originsOf(value).every((origin) => origin.kind === 'literal');

/** How many milliseconds adding 1 to this value moves it. */
function stepOf(value: Value, values: Values): number {
  const [origin] = values.originsOf(value);
  if (origin?.kind !== 'call') return DAY;
  return (origin.name === 'EXTRACT' ? lengthOf(roundingOf(origin, values)!) : EPOCH_UNITS[origin.name]) || DAY;
}

/** How long a time the first characters of a date stand for. `YYYY-MM` and `YYYYMM` are both a month. */
const spanOfText = (count: number): number => (count < 8 ? lengthOf('month') : count <= 10 ? DAY : 0);

function offsetsOfCall(call: Call, { values, length }: Measure, inner: (value: Value | undefined) => Offsets): Offsets {
  const { name, args } = call;
  const [first, second, third] = args as Expr[];
  const varying = args.filter((arg) => arg.kind !== 'word' && !isConstant(arg, values));
  // All the runs of a month have the same start of the month.
  const rounded = (offsets: Offsets, span: number): Offsets =>
    span > Math.max(length, DAY) ? { ...offsets, from: -Infinity } : offsets;
  const unit = lengthOf(roundingOf(call, values) ?? 'instant');
  if (name.startsWith('CURRENT_')) return { from: 0, to: 0 };
  if (/^[+-]$|_(?:ADD|SUB)$/.test(name) && second) {
    const amount = amountOf(second, values) * (second.type.kind === 'INTERVAL' ? 1 : stepOf(first!, values));
    const [start, goesBack] = [inner(first), /^-$|SUB$/.test(name)];
    if (!Number.isNaN(amount)) return shifted(start, goesBack ? -amount : amount);
    if (goesBack) return start.from === undefined ? {} : { ...start, from: -Infinity };
    return first!.type.kind === 'INT64' ? finestOf(varying.map(inner)) : {};
  }
  if (/^(?:\*|\|\||CONCAT|FORMAT)$/.test(name) || (/^DATE(?:TIME)?$/.test(name) && third))
    return finestOf(varying.map(inner));
  if (CONVERTS.test(name)) return inner(first);
  if (/^(?:FORMAT|PARSE)_|^EXTRACT$/.test(name)) return rounded(inner(second), unit);
  if (/_(?:TRUNC|BUCKET)$/.test(name)) return unit > length ? { ...inner(first), from: -Infinity } : inner(first);
  if (name === 'LEFT') return rounded(inner(first), spanOfText(amountOf(second!, values)));
  if (/^SUBSTR/.test(name) && third && amountOf(second!, values) <= 1)
    return rounded(inner(first), spanOfText(amountOf(third, values)));
  if (name === 'LAST_DAY') return length >= unit ? shifted(inner(first), length - DAY) : rounded(inner(first), unit);
  if (name === 'IF') return hullOf(args.slice(1).map(inner));
  if (/^GENERATE_(?:DATE|TIMESTAMP)_ARRAY$/.test(name)) return hullOf([inner(first), inner(second)]);
  // A constant beside the run's time is only a fallback or a limit.
  return /^(?:IFNULL|COALESCE|GREATEST|LEAST)$/.test(name) ? hullOf(varying.map(inner)) : {};
}

/** `known` holds the results so far. A variable that a loop computes from itself has no known offsets. */
export function offsetsOf(value: Value, measure: Measure, depth = 0, known = new Map<Value, Offsets>()): Offsets {
  const { values, length } = measure;
  const inner = (one: Value | undefined): Offsets =>
    one && depth < MAX_DEPTH ? offsetsOf(one, measure, depth + 1, known) : {};
  if (value.kind === 'parameter') {
    const name = value.name.toLowerCase();
    const offset = name === 'period_end' ? length : name === 'end_date' ? Math.max(length - DAY, 0) : 0;
    return typeOfParameter(name) ? { from: offset, to: offset } : {};
  }
  const held = measure.held(value) ?? known.get(value);
  if (held) return held;
  const sources = values.sourcesOf(value)?.filter((one) => one.kind !== 'literal' || one.value !== null);
  if (sources)
    return known
      .set(value, {})
      .set(value, hullOf(sources.map(inner)))
      .get(value)!;
  if (value.kind === 'array') return hullOf(value.items.map(inner));
  if (value.kind === 'cast') return inner(value.value);
  if (value.kind === 'aggregate call')
    return /^(?:MAX|MIN|ANY_VALUE|ARRAY_AGG)$/.test(value.name) ? inner(value.args[0]) : {};
  return value.kind === 'call' ? offsetsOfCall(value, measure, inner) : {};
}
