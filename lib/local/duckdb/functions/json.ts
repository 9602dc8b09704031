import { cast } from '../emit/cast.ts';
import { attempt, fail } from '../../../sql/error.ts';
import type { Type } from '../../../sql/types.ts';
import { formatTimestamp } from '../../../sql/values/calendar.ts';
import { convert } from '../../../sql/values/convert.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { child, legacyPath, standardPath, type Step } from '../values/json-path.ts';
import {
  compareKeys,
  JsonNumber,
  JsonObject,
  normalizeJson,
  parseJson,
  readJson,
  writeJson,
  type Json,
} from '../../../sql/values/json.ts';
import { toJson } from '../values/to-json.ts';
import { computed, custom, type FunctionTable, type Overload } from './definition.ts';

type PathParser = (path: string) => Step[];

export const stored = (json: Json): string => writeJson(normalizeJson(json, true));
export const read = (text: string): Json => readJson(text) as Json;

const isScalar = (json: Json): boolean => !Array.isArray(json) && !(json instanceof JsonObject);
const scalarText = (json: Json): string | null =>
  json === null || !isScalar(json) ? null : typeof json === 'string' ? json : writeJson(json);

/** `give` gets what the path leads to, and whether the input has the type JSON. */
function extractor(parse: PathParser, returns: string, give: (json: Json, isJson: boolean) => Datum): Overload[] {
  return [
    computed(`STRING|JSON, STRING='$' -> ${returns}`, {
      run([text, path], [type]) {
        const found = readJson(text as string, parse(path as string));
        return found === undefined ? null : give(found, type!.kind === 'JSON');
      },
    }),
  ];
}

const query = (parse: PathParser): Overload[] =>
  extractor(parse, 'SAME', (json, isJson) => (json === null && !isJson ? null : writeJson(json)));
const value = (parse: PathParser): Overload[] => extractor(parse, 'STRING', scalarText);
const queryArray = (parse: PathParser): Overload[] =>
  extractor(parse, 'ARRAY<SAME>', (json) => (Array.isArray(json) ? json.map((item) => writeJson(item)) : null));
const valueArray = (parse: PathParser): Overload[] =>
  extractor(parse, 'ARRAY<STRING>', (json) =>
    Array.isArray(json) && json.every(isScalar) ? json.map(scalarText) : null,
  );

function typeOf(json: Json): string {
  if (json instanceof JsonNumber) return 'number';
  return json === null ? 'null' : Array.isArray(json) ? 'array' : typeof json;
}

function expect<T extends Json>(text: string, kind: string): T {
  const json = read(text);
  return typeOf(json) === kind ? (json as T) : fail(`The provided JSON input is not a ${kind}`);
}

function rounds(mode: string): boolean {
  return mode === 'round' || (mode === 'exact' ? false : fail(`Invalid wide_number_mode: ${mode}`));
}

function toInt64(json: string): Datum {
  const { text } = expect<JsonNumber>(json, 'number');
  if (/^-?\d+$/.test(text)) return convert(text, 'STRING', 'INT64');
  return Number.isInteger(Number(text))
    ? convert(Number(text), 'FLOAT64', 'INT64')
    : fail('The provided JSON number cannot be converted to an integer');
}

function toFloat64(json: string, mode: string): number {
  const { text } = expect<JsonNumber>(json, 'number');
  const isExact = rounds(mode) || !/^-?\d+$/.test(text) || BigInt(Number(text)) === BigInt(text);
  return isExact ? Number(text) : fail(`JSON number: ${text} cannot be converted to FLOAT64 without loss of precision`);
}

/** Gives NULL for what cannot be converted. */
function lax(returns: string, conversions: Partial<Record<string, (text: string) => Datum>>): Overload[] {
  const run = (text: string): Datum => {
    const json = read(text);
    return attempt(() => conversions[typeOf(json)]?.(scalarText(json)!)) ?? null;
  };
  return [computed(`JSON -> ${returns}`, run)];
}

const laxInteger = (text: string): Datum => convert(convert(text, 'STRING', 'BIGNUMERIC'), 'BIGNUMERIC', 'INT64');
const laxFloat = (text: string): Datum => convert(text, 'STRING', 'FLOAT64');

function keysOf(json: Json, depth: number, mode: string, inArray = false): string[] {
  if (Array.isArray(json))
    return mode === 'strict' || (inArray && mode === 'lax')
      ? []
      : json.flatMap((item) => keysOf(item, depth, mode, true));
  if (!(json instanceof JsonObject) || depth === 0) return [];
  return json.members.flatMap(([key, member]) => {
    const name = /^[\p{L}\p{N}_]+$/u.test(key) ? key : JSON.stringify(key);
    return [name, ...keysOf(member, depth - 1, mode).map((inner) => `${name}.${inner}`)];
  });
}

function jsonKeys([text, depth, mode]: Datum[]): Datum {
  if (text === null || mode === null) return null;
  if (typeof depth === 'bigint' && depth < 1n) fail('max_depth must be positive');
  if (!/^(strict|lax|lax recursive)$/i.test(mode as string)) fail(`Invalid JSON mode: ${mode as string}`);
  return [...new Set(keysOf(read(text as string), Number(depth ?? Infinity), (mode as string).toLowerCase()))].sort(
    compareKeys,
  );
}

function jsonObject(values: Datum[], types: Type[]): string {
  const [keys, members] = types;
  const isTwoArrays = types.length === 2 && keys?.kind === 'ARRAY' && members?.kind === 'ARRAY';
  const [names, items] = isTwoArrays
    ? (values as (Datum[] | null)[])
    : [0, 1].map((parity) => values.filter((_, i) => i % 2 === parity));
  if (!names || names.length !== items?.length) fail('JSON_OBJECT needs as many values as keys');
  const entries = names.map((name, i): [string, Json] => [
    typeof name === 'string' ? name : fail('A key of JSON_OBJECT must be a STRING that is not NULL'),
    toJson(items[i]!, isTwoArrays ? members.element : types[2 * i + 1]!, 'never'),
  ]);
  return stored(new JsonObject(entries));
}

function subscript(text: string, step: string | bigint): Datum {
  const found = child(read(text), typeof step === 'bigint' ? Number(step) : step);
  return found === undefined ? null : writeJson(found);
}

const withNulls = (signature: string, run: (values: Datum[], types: Type[]) => Datum): Overload =>
  computed(signature, { run, takesNulls: true });

export const JSON_FUNCTIONS: FunctionTable = {
  '[]': [computed('JSON, INT64|STRING -> JSON', subscript)],
  BOOL: [computed('JSON -> BOOL', (text: string) => expect<boolean>(text, 'boolean'))],
  FLOAT64: [computed("JSON, wide_number_mode:STRING='round' -> FLOAT64", toFloat64)],
  INT64: [computed('JSON -> INT64', toInt64)],
  STRING: [
    computed('TIMESTAMP, STRING? -> STRING', formatTimestamp),
    computed('JSON -> STRING', (text: string) => expect<string>(text, 'string')),
    custom('DATE|DATETIME|TIME -> STRING', ({ args, returns }) => cast(args[0]!, returns)),
  ],
  JSON_ARRAY: ['-> JSON', 'ANY... -> JSON'].map((signature) =>
    withNulls(signature, (values, types) => stored(values.map((item, i) => toJson(item, types[i]!, 'never')))),
  ),
  JSON_EXTRACT: query(legacyPath),
  JSON_EXTRACT_ARRAY: queryArray(legacyPath),
  JSON_EXTRACT_SCALAR: value(legacyPath),
  JSON_EXTRACT_STRING_ARRAY: valueArray(legacyPath),
  JSON_KEYS: [withNulls("JSON, max_depth:INT64=1000, mode:STRING='strict' -> ARRAY<STRING>", jsonKeys)],
  JSON_OBJECT: [withNulls('-> JSON', jsonObject), withNulls('ANY... -> JSON', jsonObject)],
  JSON_QUERY: query(standardPath),
  JSON_QUERY_ARRAY: queryArray(standardPath),
  JSON_TYPE: [computed('JSON -> STRING', (text: string) => typeOf(read(text)))],
  JSON_VALUE: value(standardPath),
  JSON_VALUE_ARRAY: valueArray(standardPath),
  LAX_BOOL: lax('BOOL', {
    boolean: (text) => text === 'true',
    string: (text) => convert(text, 'STRING', 'BOOL'),
    number: (text) => Number(text) !== 0,
  }),
  LAX_FLOAT64: lax('FLOAT64', { string: laxFloat, number: laxFloat }),
  LAX_INT64: lax('INT64', { boolean: (text) => BigInt(text === 'true'), string: laxInteger, number: laxInteger }),
  LAX_STRING: lax('STRING', {
    boolean: String,
    string: String,
    number: (text) => (/^-?\d+$/.test(text) ? text : convert(Number(text), 'FLOAT64', 'STRING')),
  }),
  PARSE_JSON: [
    computed("STRING, wide_number_mode:STRING='exact' -> JSON", (text: string, mode: string) =>
      parseJson(text, rounds(mode)),
    ),
  ],
  TO_JSON: [
    withNulls('ANY, stringify_wide_numbers:BOOL=FALSE -> JSON', ([item, quotes], [type]) =>
      quotes === null ? null : stored(toJson(item!, type!, quotes ? 'if inexact' : 'never')),
    ),
  ],
  TO_JSON_STRING: [
    withNulls('ANY, BOOL=FALSE -> STRING', ([item, pretty], [type]) =>
      pretty === null ? null : writeJson(toJson(item!, type!, 'always'), pretty ? '' : undefined),
    ),
  ],
};
