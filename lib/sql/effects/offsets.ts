// Roughly how far a time lies from the start of the run's period. That is enough to tell a range that two runs share,
// such as the last three days, from one that each run has to itself.
import { DAY, HOUR, MINUTE, SECOND } from '../../time/duration.ts';
import type { Expr } from '../analysis/tree.ts';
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

/** `seen` holds the variables with several values that have been met, since a loop computes one from itself. */
export function offsetsOf(value: Value, measure: Measure, depth = 0, seen = new Set<Value>()): Offsets {
  const { values, length } = measure;
  const inner = (one: Value | undefined): Offsets =>
    one && depth < MAX_DEPTH ? offsetsOf(one, measure, depth + 1, seen) : {};
  const at = (offset: number): Offsets => ({ from: offset, to: offset });
  if (value.kind === 'parameter') {
    const name = value.name.toLowerCase();
    if (!typeOfParameter(name)) return {};
    return at(name === 'period_end' ? length : name === 'end_date' ? Math.max(length - DAY, 0) : 0);
  }
  const held = measure.held(value);
  if (held) return held;
  const sources = values.sourcesOf(value);
  if (sources?.length === 1) return inner(sources[0]);
  if (sources) {
    if (seen.has(value)) return at(0);
    seen.add(value);
    // Where a loop ends is not known. But one that goes back before the period covers other runs' time for sure.
    const all = hullOf(sources.map(inner));
    return all.from !== undefined && all.from < 0 ? all : {};
  }
  if (value.kind === 'array') return hullOf(value.items.map(inner));
  if (value.kind === 'cast') return inner(value.value);
  if (value.kind === 'aggregate call') return /^(?:MAX|MIN|ARRAY_AGG)$/.test(value.name) ? inner(value.args[0]) : {};
  if (value.kind !== 'call') return {};

  const { name } = value;
  const [first, second] = value.args as Expr[];
  if (name.startsWith('CURRENT_')) return at(0);
  if (/^[+-]$|_(?:ADD|SUB)$/.test(name) && second) {
    const amount = amountOf(second, values) * (second.type.kind === 'INTERVAL' ? 1 : DAY);
    const [start, goesBack] = [inner(first), /^-$|SUB$/.test(name)];
    if (!Number.isNaN(amount)) return shifted(start, goesBack ? -amount : amount);
    return goesBack && start.from !== undefined ? { ...start, from: -Infinity } : {};
  }
  if (/^(?:DATE|DATETIME|TIMESTAMP|STRING|REPLACE)$/.test(name)) return inner(first);
  if (name === 'LAST_DAY') return length >= lengthOf('month') ? shifted(inner(first), length - DAY) : {};
  if (name === 'GENERATE_DATE_ARRAY') return hullOf([inner(first), inner(second)]);
  if (/^(?:FORMAT_|PARSE_|EXTRACT$)/.test(name)) return inner(second);
  if (!name.endsWith('_TRUNC')) return {};
  const rounded = inner(first);
  // All the runs of a month have the same start of the month.
  return lengthOf(roundingOf(value, values) ?? 'instant') > length ? { ...rounded, from: -Infinity } : rounded;
}
