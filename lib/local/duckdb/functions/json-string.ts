// TO_JSON_STRING is how SQL compares or hashes whole rows, so DuckDB writes the usual values. JavaScript writes the rest.
import type { Type } from '../../../sql/types.ts';
import { writeJson } from '../../../sql/values/json.ts';
import { compute, type Computation } from '../fragments/computed.ts';
import { constant, COSTLY, derive, fieldAt, mapArray, share, type Fragment } from '../fragments/fragment.ts';
import { stringSql } from '../storage.ts';
import { SAFE_INTEGER, toJson } from '../values/to-json.ts';
import type { Implementation, Invocation } from './definition.ts';

const WRITE: Computation = {
  takesNulls: true,
  run: ([item, pretty], [type]) =>
    pretty === null ? null : writeJson(toJson(item!, type!, 'always'), pretty ? '' : undefined),
};

const quoted = (text: string): string => `'"' || ${text} || '"'`;
const wholeNumber = (value: string, text: string): string =>
  `CASE WHEN ${value} BETWEEN -${SAFE_INTEGER} AND ${SAFE_INTEGER} THEN ${text} ELSE ${quoted(text)} END`;
const isoText = (value: string): string =>
  String.raw`regexp_replace(strftime(${value}, '%Y-%m-%dT%H:%M:%S.%f'), '(\.000)?000$', '')`;

/** `otherwise` is the SQL that has JavaScript write the value. */
const USUAL: Partial<Record<Type['kind'], (value: string, otherwise: string) => string>> = {
  BOOL: (value) => `${value}::VARCHAR`,
  INT64: (value) => wholeNumber(value, `${value}::VARCHAR`),
  NUMERIC(value) {
    const text = `rtrim(rtrim(${value}::VARCHAR, '0'), '.')`;
    return `CASE WHEN ${value} = trunc(${value}) THEN ${wholeNumber(value, text)} ELSE ${quoted(text)} END`;
  },
  // Up to fifteen digits with no exponent.
  FLOAT64: (value, otherwise) => String.raw`CASE WHEN regexp_full_match(${value}::VARCHAR, '-?[\d.]{1,16}')
    THEN regexp_replace(${value}::VARCHAR, '\.0$', '') ELSE ${otherwise} END`,
  STRING: (value, otherwise) =>
    String.raw`CASE WHEN regexp_matches(${value}, '["\\\x00-\x1f\x{2028}\x{2029}]') THEN ${otherwise} ELSE ${quoted(value)} END`,
  DATE: (value) => quoted(`${value}::VARCHAR`),
  DATETIME: (value) => quoted(isoText(value)),
  TIMESTAMP: (value) => quoted(`${isoText(value)} || 'Z'`),
};

/** `write` is JavaScript's way. */
function textSql(value: Fragment, write: (value: Fragment) => string): string {
  function present(given: Fragment): string {
    const { type } = given;
    if (type.kind === 'ARRAY')
      return `'[' || array_to_string(${mapArray(given, (item) => textSql(item, write))}, ',') || ']'`;
    if (type.kind === 'STRUCT') {
      const members = type.fields.flatMap(({ name = '' }, at) => [
        stringSql(`${at > 0 ? ',' : ''}${writeJson(name)}:`),
        textSql(fieldAt(given, at), write),
      ]);
      return `concat(${["'{'", ...members, "'}'"].join(', ')})`;
    }
    const otherwise = write(given);
    return USUAL[type.kind]?.(given.sql, otherwise) ?? otherwise;
  }
  if (value.value !== undefined) return write(value);
  if (value.parts) return present(value);
  return share([value], (given) => `(CASE WHEN ${given.sql} IS NULL THEN 'null' ELSE ${present(given)} END)`);
}

function render({ args, returns, safe }: Invocation): Fragment {
  const [value, pretty = constant(false, { kind: 'BOOL' })] = args as [Fragment, Fragment?];
  if (pretty.value !== false || value.value !== undefined || safe) return compute(WRITE, args, returns, safe);
  const sql = textSql(value, (part) => compute(WRITE, [part, pretty], returns).sql);
  return derive(`(${sql})`, returns, args, COSTLY);
}

export const TO_JSON_STRING: Implementation = { render, isSafe: true };
