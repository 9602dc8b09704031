import { attempt, fail } from '../../../sql/error.ts';
import type { Type } from '../../../sql/types.ts';
import { formatTimestamp } from '../../../sql/values/calendar.ts';
import { convert } from '../../../sql/values/convert.ts';
import type { Datum } from '../../../sql/values/datum.ts';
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
import { cast } from '../fragments/cast.ts';
import { child, followLax, legacyPath, splitMode, standardPath, type Step } from '../values/json-path.ts';
import { toJson } from '../values/to-json.ts';
import { computed, custom, on, type FunctionTable, type Implementation, type Implementations } from './definition.ts';
import { TO_JSON_STRING } from './json-string.ts';

type PathParser = (path: string) => Step[];

export const toStored = (json: Json): string => writeJson(normalizeJson(json));
export const fromStored = (text: string): Json => readJson(text) as Json;

const isScalar = (json: Json): boolean => !Array.isArray(json) && !(json instanceof JsonObject);
const scalarText = (json: Json): string | null =>
  json === null || !isScalar(json) ? null : typeof json === 'string' ? json : writeJson(json);

/** `give` gets what the path leads to, and whether the input has the type JSON. */
function extractor(parse: PathParser, give: (json: Json, isJson: boolean) => Datum): Implementation {
  return computed({
    run([text, path], [type]) {
      const found = readJson(text as string, parse(path as string));
      return found === undefined ? null : give(found, type!.kind === 'JSON');
    },
  });
}

const query = (parse: PathParser): Implementation =>
  extractor(parse, (json, isJson) => (json === null && !isJson ? null : writeJson(json)));
const value = (parse: PathParser): Implementations => extractor(parse, scalarText);
const queryArray = (parse: PathParser): Implementations =>
  extractor(parse, (json) => (Array.isArray(json) ? json.map((item) => writeJson(item)) : null));
const valueArray = (parse: PathParser): Implementations =>
  extractor(parse, (json) => (Array.isArray(json) && json.every(isScalar) ? json.map(scalarText) : null));

/** Only this one takes a mode before its path. */
function queryJson(text: string, path: string): Datum {
  const { depth, rest } = splitMode(path);
  const found = depth > 0 ? followLax(fromStored(text), standardPath(rest), depth) : readJson(text, standardPath(rest));
  return found === undefined ? null : writeJson(found);
}

function typeOf(json: Json): string {
  if (json instanceof JsonNumber) return 'number';
  return json === null ? 'null' : Array.isArray(json) ? 'array' : typeof json;
}

function expect<T extends Json>(text: string, kind: string): T {
  const json = fromStored(text);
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
function lax(conversions: Partial<Record<string, (text: string) => Datum>>): Implementations {
  const run = (text: string): Datum => {
    const json = fromStored(text);
    return attempt(() => conversions[typeOf(json)]?.(scalarText(json)!)) ?? null;
  };
  return computed(run);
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
  return [
    ...new Set(keysOf(fromStored(text as string), Number(depth ?? Infinity), (mode as string).toLowerCase())),
  ].sort(compareKeys);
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
  return toStored(new JsonObject(entries));
}

function subscript(text: string, step: string | bigint): Datum {
  const found = child(fromStored(text), typeof step === 'bigint' ? Number(step) : step);
  return found === undefined ? null : writeJson(found);
}

const withNulls = (run: (values: Datum[], types: Type[]) => Datum): Implementation =>
  computed({ run, takesNulls: true });

export const JSON_FUNCTIONS: FunctionTable = {
  '[]': computed(subscript),
  BOOL: computed((text: string) => expect<boolean>(text, 'boolean')),
  FLOAT64: computed(toFloat64),
  INT64: computed(toInt64),
  STRING: [
    on('TIMESTAMP', computed(formatTimestamp)),
    on(
      'JSON',
      computed((text: string) => expect<string>(text, 'string')),
    ),
    on(
      'DATE|DATETIME|TIME',
      custom(({ args, returns }) => cast(args[0]!, returns)),
    ),
  ],
  JSON_ARRAY: withNulls((values, types) => toStored(values.map((item, i) => toJson(item, types[i]!, 'never')))),
  JSON_EXTRACT: query(legacyPath),
  JSON_EXTRACT_ARRAY: queryArray(legacyPath),
  JSON_EXTRACT_SCALAR: value(legacyPath),
  JSON_EXTRACT_STRING_ARRAY: valueArray(legacyPath),
  JSON_FLATTEN: computed((text: string) =>
    ([fromStored(text)] as unknown[]).flat(Infinity).map((item) => writeJson(item as Json)),
  ),
  JSON_KEYS: withNulls(jsonKeys),
  JSON_OBJECT: withNulls(jsonObject),
  JSON_QUERY: [on('JSON', computed(queryJson)), on('STRING', query(standardPath))],
  JSON_QUERY_ARRAY: queryArray(standardPath),
  JSON_TYPE: computed((text: string) => typeOf(fromStored(text))),
  JSON_VALUE: value(standardPath),
  JSON_VALUE_ARRAY: valueArray(standardPath),
  LAX_BOOL: lax({
    boolean: (text) => text === 'true',
    string: (text) => convert(text, 'STRING', 'BOOL'),
    number: (text) => Number(text) !== 0,
  }),
  LAX_FLOAT64: lax({ string: laxFloat, number: laxFloat }),
  LAX_INT64: lax({ boolean: (text) => BigInt(text === 'true'), string: laxInteger, number: laxInteger }),
  LAX_STRING: lax({
    boolean: String,
    string: String,
    number: (text) => (/^-?\d+$/.test(text) ? text : convert(Number(text), 'FLOAT64', 'STRING')),
  }),
  PARSE_JSON: computed((text: string, mode: string) => parseJson(text, rounds(mode))),
  TO_JSON: withNulls(([item, quotes], [type]) =>
    quotes === null ? null : toStored(toJson(item!, type!, quotes ? 'if inexact' : 'never')),
  ),
  TO_JSON_STRING,
};
