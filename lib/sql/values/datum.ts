import { arrayOf, storageOf, structOf, type Type } from '../types.ts';
import { formatDate, formatDatetime, formatTime } from './calendar.ts';
import { formatDecimal } from './decimal.ts';
import type { Interval } from './interval.ts';

/**
 * A value in JavaScript. INT64 is a bigint, NUMERIC and BIGNUMERIC are bigints scaled to whole numbers, a DATE counts
 * days and the other times count microseconds, JSON is its text, and a STRUCT is the array of its fields.
 */
export type Datum = null | boolean | number | bigint | string | Uint8Array | Interval | Datum[];

export const bufferOf = (bytes: Uint8Array): Buffer => Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);

/** Bytes as text of one character each. */
export const latin1Of = (bytes: Uint8Array): string => bufferOf(bytes).toString('latin1');

/** Text is cut at a NUL, which SQL cannot hold, and inside whatever reads as one of the binder's own names. */
export function stringSql(text: string): string {
  const quoted = `'${text.replaceAll("'", "''")}'`;
  const cut = quoted.replaceAll('\0', "', chr(0), '").replace(/"(?=@\d)/g, `"', '`);
  return cut === quoted ? quoted : `concat(${cut})`;
}

export const identifierSql = (name: string): string => `"${name.replaceAll('"', '""')}"`;

export const structSql = (fields: string[]): string =>
  `{${fields.map((sql, i) => `f${i}: ${sql}`).join(', ') || 'empty: true'}}`;

/** What DuckDB casts to a value that is not NULL. */
function textOf(value: Datum, type: Type): string {
  switch (type.kind) {
    case 'ARRAY':
      return `[${(value as Datum[]).map((item) => nestedText(item, type.element)).join(',')}]`;
    case 'STRUCT':
      return structSql(type.fields.map((field, i) => nestedText((value as Datum[])[i]!, field.type)));
    case 'NUMERIC':
      return formatDecimal(value as bigint, 'NUMERIC');
    case 'BYTES':
      return bufferOf(value as Uint8Array)
        .toString('hex')
        .replace(/../g, '\\x$&');
    case 'DATE':
      return formatDate(value as number);
    case 'TIME':
      return formatTime(value as bigint);
    case 'DATETIME':
    case 'TIMESTAMP':
      return formatDatetime(value as bigint);
    case 'INTERVAL': {
      const { months, days, micros } = value as Interval;
      return `${months} months ${days} days ${micros} microseconds`;
    }
    default:
      return Object.is(value, -0) ? '-0.0' : `${value as boolean | number | bigint | string}`;
  }
}

function nestedText(value: Datum, type: Type): string {
  if (value === null) return 'NULL';
  const text = textOf(value, type);
  return /^(STRING|JSON|BYTES)$/.test(type.kind) ? `"${text.replace(/["\\]/g, '\\$&')}"` : text;
}

/** DuckDB's literal for a value, of exactly the storage type. It reads an array 40 times faster as text than as SQL. */
export function literalSql(value: Datum, type: Type): string {
  if (typeof value === 'boolean') return `${value}`;
  return `${value === null ? 'NULL' : stringSql(textOf(value, type))}::${storageOf(type)}`;
}

/** A query for rows that are known already, in their order. The columns' `sql` are their names. */
export function literalRowsSql(rows: Datum[][], columns: { sql: string; type: Type }[]): string {
  const type = arrayOf(structOf(columns.map((column) => ({ name: undefined, type: column.type }))));
  const list = columns.map(({ sql }, i) => `r.f${i} AS ${sql}`).join(', ');
  return `SELECT ${list} FROM (SELECT unnest(${literalSql(rows, type)}) AS r)`;
}
