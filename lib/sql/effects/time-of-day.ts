// The operations that leave a time a time of day, a duration, or text of either. They are listed because there is no
// end to the others, any of which may take a day from it.
import type { Call, Expr } from '../analysis/tree.ts';
import { constantOf, DIVIDES } from './time-units.ts';
import type { Value, Values } from './values.ts';

const KEEPS_TIME = new RegExp(
  `^(?:${[
    // Conversions. One that rounds to a day is caught by `takesDay`.
    String.raw`(?:TIMESTAMP|DATETIME|DATE|TIME)(?:_\w+)?|(?:CURRENT|UNIX|PARSE|JUSTIFY)_\w+|EXTRACT|RANGE`,
    String.raw`(?:unary )?[+-]|SAFE_(?:ADD|SUBTRACT)|ABS|FLOOR|CEIL(?:ING)?`,
    // Text and hashes, as for the id of a load.
    String.raw`STRING|CONCAT|\|\||UPPER|LOWER|[LR]?TRIM|REPLACE|ARRAY_TO_STRING`,
    String.raw`TO_(?:JSON|JSON_STRING|HEX|BASE64)|JSON_(?:OBJECT|ARRAY|SET|ARRAY_APPEND)|FARM_FINGERPRINT|MD5|SHA\d+`,
    // Choices among values, and summaries of them.
    String.raw`IF|IFNULL|COALESCE|NULLIF|GREATEST|LEAST|\[.*\]|ARRAY_CONCAT|ERROR`,
    String.raw`(?:MIN|MAX)(?:_BY)?|COUNT|SUM|AVG|STDDEV\w*|APPROX_QUANTILES|PERCENTILE_\w+`,
    String.raw`ANY_VALUE|ARRAY_AGG|STRING_AGG|FIRST_VALUE|LAST_VALUE|LAG|LEAD`,
  ].join('|')})$`,
);

/** Matches a pattern that finds only what stands between a time's digits. */
const SEPARATORS = /^(?:\\[DWs]|\[\^(?:0-9|\\d)\]|\[[-:. +TZ]+\]|[-: ])\+?$/;

/** The length of `YYYY-MM-DD HH`. */
const HOUR_LENGTH = 13;

/** Whether a format is written out, and cuts no text short as `%.10s` does. */
function isPlainFormat(format: Expr, values: Values): boolean {
  const isPlain = (one: Value): boolean => one.kind === 'literal' && !/%\d*\.[\d*]+[st]/i.test(one.value as string);
  return values.originsOf(format).every(isPlain);
}

/** For the calls that keep a time with some arguments and not with others. */
function keepsWithArguments({ name, args }: Call, values: Values): boolean {
  if (name.startsWith('FORMAT')) return isPlainFormat(args[0]!, values);
  const [first, second, third] = args.map(constantOf);
  if (name === '*' || name === 'SAFE_MULTIPLY') return first !== undefined || second !== undefined;
  if (DIVIDES.test(name)) return second !== undefined;
  if (name === 'ROUND' || name === 'TRUNC') return args.length === 1 || second! >= 0;
  if (name === 'LPAD') return args.length === 3;
  if (name === 'LEFT') return second! >= HOUR_LENGTH;
  if (name === 'SUBSTR' || name === 'SUBSTRING') return args.length === 2 || second! + third! > HOUR_LENGTH;
  if (name === 'REGEXP_REPLACE') return args[1]!.kind === 'literal' && SEPARATORS.test(args[1]!.value as string);
  // These cut off the fraction of a second, or the zone.
  return name === 'SPLIT' && args.some((arg) => arg.kind === 'literal' && (arg.value === '.' || arg.value === '+'));
}

export function keepsTime(value: Value, values: Values): boolean {
  switch (value.kind) {
    case 'call':
      return KEEPS_TIME.test(value.name) || keepsWithArguments(value, values);
    case 'aggregate call':
    case 'window call':
      return KEEPS_TIME.test(value.name);
    case 'routine call':
      return value.body !== undefined;
    // Moving a time by a part of the clock can bring it to midnight.
    case 'interval':
      return false;
    default:
      return true;
  }
}

/** Whether a value is how far apart two times are. That differs from row to row, even if one of them is the clock. */
export function isDistance(value: Value): boolean {
  if (value.kind !== 'call') return false;
  const isShift = value.args.some((arg) => arg.kind === 'interval' || constantOf(arg) !== undefined);
  return value.name.endsWith('_DIFF') || (/^(?:-|SAFE_SUBTRACT)$/.test(value.name) && !isShift);
}
