import { fail, refuse, SqlError } from '../../../sql/error.ts';
import type * as ast from '../../../sql/syntax/ast.ts';
import { contains, sameName, typeName, type Type } from '../../../sql/types.ts';
import { checkMoment, dayOf, startOf } from '../../../sql/values/calendar.ts';
import { convert, toValue } from '../../../sql/values/convert.ts';
import type { Datum } from '../../../sql/values/datum.ts';
import { floorDivide } from '../../../sql/values/decimal.ts';
import { parseJson } from '../../../sql/values/json.ts';
import type { Computation } from '../fragments/computed.ts';
import type { Outcome, Packed } from './prelude.ts';
import { callInSandbox } from './sandbox.ts';

// Functions in JavaScript, and BigQuery's mapping between its types and JavaScript's.

type Definition = ast.StatementOf<'create function'>;

/** BigQuery documents no mapping for these. */
const UNMAPPED = ['DATETIME', 'TIME', 'INTERVAL', 'RANGE'] as const;

const MAX_EXACT_INTEGER = 2n ** 53n;

function dateSource(micros: bigint): string {
  const millis = floorDivide(micros, 1000n);
  return `Object.defineProperty(new Date(${millis}), 'microsecond', { value: ${micros - millis * 1000n}, writable: true })`;
}

/** An argument as an expression of JavaScript. */
function sourceOf(value: Datum, type: Type): string {
  if (value === null) return 'null';
  switch (type.kind) {
    case 'ARRAY':
      return `[${(value as Datum[]).map((item) => sourceOf(item, type.element)).join()}]`;
    case 'STRUCT': {
      const fields = type.fields.map(
        ({ name, type }, i) =>
          `[${JSON.stringify(name ?? `_field_${i + 1}`)}]: ${sourceOf((value as Datum[])[i]!, type)}`,
      );
      return `{${fields.join()}}`;
    }
    case 'FLOAT64':
      return Object.is(value, -0) ? '-0' : `${value as number}`;
    case 'INT64':
      return `'${value as bigint}'`;
    case 'NUMERIC':
    case 'BIGNUMERIC': {
      const text = convert(value, type.kind, 'STRING') as string;
      const isExact = !text.includes('.') && BigInt(text.replace('-', '')) <= MAX_EXACT_INTEGER;
      return isExact ? text : `'${text}'`;
    }
    case 'DATE':
      return dateSource(startOf(value as number));
    case 'TIMESTAMP':
      return dateSource(value as bigint);
    case 'JSON':
      return `JSON.parse(${JSON.stringify(value)})`;
    default:
      return JSON.stringify(toValue(value, type));
  }
}

function plainOf(packed: Packed): unknown {
  if (typeof packed !== 'object' || packed === null) return packed;
  if (Array.isArray(packed)) return packed.map(plainOf);
  if ('number' in packed) return Number(packed.number);
  if ('time' in packed) return new Date(packed.time ?? NaN);
  return Object.fromEntries(packed.fields.map(([key, field]) => [key, plainOf(field)]));
}

/** Undefined where it is not known what BigQuery makes of such a result. */
function scalarOf(value: unknown, { kind }: Type): Datum | undefined {
  if (kind === 'BOOL') return typeof value === 'boolean' || value === 0 || value === 1 ? Boolean(value) : undefined;
  if (kind === 'BYTES') return typeof value === 'string' ? Buffer.from(value, 'base64') : undefined;
  if (kind === 'STRING') return typeof value === 'object' ? undefined : Buffer.from(`${value as string}`).toString();
  if (kind === 'DATE' || kind === 'TIMESTAMP') return undefined;
  if (typeof value === 'string') return convert(value, 'STRING', kind);
  if (typeof value !== 'number' || (kind === 'INT64' && !Number.isInteger(value))) return undefined;
  return convert(value, 'FLOAT64', kind);
}

function datumOf(packed: Packed, type: Type): Datum {
  if (packed === null) return null;
  if (type.kind === 'JSON') return parseJson(JSON.stringify(plainOf(packed)), true);
  if (type.kind === 'ARRAY' && Array.isArray(packed)) return packed.map((item) => datumOf(item, type.element));
  if (typeof packed === 'object' && 'fields' in packed && type.kind === 'STRUCT') {
    const { fields } = packed;
    const find = (name: string | undefined): Packed | undefined =>
      (fields.find(([key]) => key === name) ?? fields.find(([key]) => sameName(key, name)))?.[1];
    return type.fields.map((field) => datumOf(find(field.name) ?? null, field.type));
  }
  if (typeof packed === 'object' && 'time' in packed && (type.kind === 'DATE' || type.kind === 'TIMESTAMP')) {
    if (packed.time === null) fail('The function returned an invalid Date');
    const micros = checkMoment(BigInt(packed.time) * 1000n + BigInt(Math.trunc(Number(packed.microsecond)) || 0));
    return type.kind === 'DATE' ? dayOf(micros) : micros;
  }
  const value = plainOf(packed);
  const result = type.kind === 'ARRAY' || type.kind === 'STRUCT' ? undefined : scalarOf(value, type);
  return result === undefined
    ? refuse(`A JavaScript ${typeof value} of this kind as a result of type ${typeName(type)}`)
    : result;
}

/** An aggregate function is a module. Its exports are found by name, and it is run as on one of BigQuery's workers. */
function aggregateBody(code: string): string {
  return `${code.replace(/^(\s*)export\s+(?=function|const|let|var|async)/gm, '$1')}
    ;return (rows, ...constants) => {
      const state = initialState(...constants);
      for (const row of rows ?? []) aggregate(state, ...Object.values(row), ...constants);
      return finalize(state, ...constants);
    }`;
}

/** An expression of JavaScript for the function. */
function functionSource({ parameters, code = '', aggregate }: Definition): string {
  if (aggregate) return `new Function(${JSON.stringify(aggregateBody(code))})()`;
  const parts = [...parameters.map((parameter) => parameter.name.name), code];
  return `new Function(${parts.map((part) => JSON.stringify(part)).join()})`;
}

function compile(name: string, source: string): Computation {
  const call = (values: Datum[], types: Type[], returns: Type): Datum => {
    const args = values.map((value, i) => sourceOf(value, types[i]!));
    const outcome = JSON.parse(callInSandbox(source, args.join())) as Outcome;
    if ('missing' in outcome) refuse(`${outcome.missing} in JavaScript`);
    return 'error' in outcome ? fail(outcome.error) : datumOf(outcome.value, returns);
  };
  return {
    takesNulls: true,
    isUserCode: true,
    run(values, types, returns) {
      try {
        return call(values, types, returns);
      } catch (error) {
        if (error instanceof SqlError) error.message += ` (in ${name})`;
        throw error;
      }
    },
  };
}

/** Whether two calls with the same arguments may differ. BigQuery does not promise that a function keeps any state. */
export const isRandom = ({ deterministic, code = '' }: Definition): boolean =>
  !(deterministic ?? !/random/i.test(code));

/** By what the function does, since a script that is run again defines its temporary functions anew. */
const compiled = new Map<string, Computation>();

export function javaScriptFunction(name: string, definition: Definition, types: Type[]): Computation {
  if (definition.options.some((option) => option.name === 'library'))
    refuse(`The function ${name}, which loads a JavaScript library,`);
  const unmapped = types.find((type) => contains(type, ...UNMAPPED));
  if (unmapped) refuse(`The type ${typeName(unmapped)} in the JavaScript function ${name}`);

  const source = functionSource(definition);
  const key = `${name} ${source}`;
  if (!compiled.has(key)) compiled.set(key, compile(name, source));
  return compiled.get(key)!;
}
