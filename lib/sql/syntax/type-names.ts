import { fail, refuse } from '../error.ts';
import { arrayOf, SCALAR_KINDS, structOf, type Field, type ScalarKind, type Type } from '../types.ts';
import type { Cursor } from './cursor.ts';

export const SCALAR_NAMES = new Map<string, ScalarKind>([
  ...SCALAR_KINDS.map((kind) => [kind, kind] as const),
  ...['INT', 'SMALLINT', 'INTEGER', 'BIGINT', 'TINYINT', 'BYTEINT'].map((name) => [name, 'INT64'] as const),
  ['DECIMAL', 'NUMERIC'],
  ['BIGDECIMAL', 'BIGNUMERIC'],
  ['BOOLEAN', 'BOOL'],
]);

/** `afterField` reads what a column's definition may add to a nested field, such as OPTIONS. */
export function parseFields(c: Cursor, afterField?: () => void): Field[] {
  if (c.take('<>')) return [];
  c.expect('<');
  if (c.take('>')) return [];
  const fields = c.list(() => {
    const named = c.isName() && ['word', 'quoted'].includes(c.peek(1).kind);
    const field = { name: named ? c.name() : undefined, type: parseType(c, afterField) };
    afterField?.();
    return field;
  });
  c.closeAngle();
  return fields;
}

export function parseType(c: Cursor, afterField?: () => void): Type {
  const { line } = c;
  if (c.take('STRUCT')) return structOf(c.nested(() => parseFields(c, afterField)));
  if (c.take('ARRAY', '<')) {
    const element = c.nested(() => parseType(c, afterField));
    if (element.kind === 'ARRAY') fail('Arrays of arrays are not supported', line);
    afterField?.();
    c.closeAngle();
    return arrayOf(element);
  }
  const name = c.word().toUpperCase();
  if (name === 'GEOGRAPHY' || name === 'RANGE') refuse(`The type ${name}`, line);
  const kind = SCALAR_NAMES.get(name) ?? fail(`Type not found: ${name}`, line);
  if (!c.is('(') || !['STRING', 'BYTES', 'NUMERIC', 'BIGNUMERIC'].includes(kind)) return { kind };
  const limits = c.group(() => (/^\d+$/.test(c.peek().text) ? Number(c.next().text) : c.unexpected('an integer')));
  return { kind, limits };
}
