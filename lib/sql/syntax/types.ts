import { didYouMean } from '../../near-miss.ts';
import type { Expr, FieldDeclaration, Option, TypeName } from './ast.ts';
import { type Cursor, DEPTH, fail } from './cursor.ts';
import { wordSet } from './tokens.ts';

// Type names, and the OPTIONS lists that may stand inside them.

const SCALARS =
  'INT64 NUMERIC BIGNUMERIC FLOAT64 BOOL STRING BYTES DATE TIME DATETIME TIMESTAMP INTERVAL JSON GEOGRAPHY';

/** From each spelling to the usual one. */
export const SCALAR_NAMES = new Map<string, string>([
  ...SCALARS.split(' ').map((name) => [name, name] as const),
  ...['INT', 'SMALLINT', 'INTEGER', 'BIGINT', 'TINYINT', 'BYTEINT'].map((name) => [name, 'INT64'] as const),
  ['DECIMAL', 'NUMERIC'],
  ['BIGDECIMAL', 'BIGNUMERIC'],
  ['BOOLEAN', 'BOOL'],
]);
const LIMITED = wordSet('STRING BYTES NUMERIC BIGNUMERIC');
const RESERVED_TYPES = wordSet('ARRAY STRUCT RANGE INTERVAL');

function parseOption(c: Cursor): Option {
  const { start } = c.token;
  let { name } = c.word();
  while (c.take('.')) name += `.${c.word().name}`;
  // `+=` and `-=` add to a list, and take from it.
  c.takeAny('+', '-');
  c.expect('=');
  const value = c.expr();
  return { name: name.toLowerCase(), value, start, end: c.end };
}

/** `(name = value, ...)` */
export function parseOptionList(c: Cursor): Option[] {
  const options: Option[] = [];
  c.expect('(');
  do if (!c.is(')')) options.push(parseOption(c));
  while (c.take(','));
  c.expect(')');
  return options;
}

export const parseOptions = (c: Cursor): Option[] => (c.take('OPTIONS') ? parseOptionList(c) : []);

/** `inColumn` allows what a column's definition may add to a nested field. */
function parseField(c: Cursor, inColumn: boolean): FieldDeclaration {
  const { start } = c.token;
  const second = c.peek(1);
  const isNamed = second.isName || RESERVED_TYPES.has(second.key);
  const name = isNamed ? c.name() : undefined;
  const field: FieldDeclaration = { name, type: parseType(c, inColumn), start, end: c.end };
  if (inColumn && c.takeAll('NOT', 'NULL')) field.required = true;
  if (inColumn && c.is('OPTIONS')) field.options = parseOptions(c);
  field.end = c.end;
  return field;
}

export function parseFields(c: Cursor, inColumn = false): FieldDeclaration[] {
  if (c.take('<>')) return [];
  c.expect('<');
  const fields = c.is('>') || c.is('>>') ? [] : c.list(() => parseField(c, inColumn));
  c.closeAngle();
  return fields;
}

function parseElement(c: Cursor, inColumn: boolean): TypeName {
  c.expect('<');
  const element = parseType(c, inColumn);
  if (inColumn) {
    c.takeAll('NOT', 'NULL');
    parseOptions(c);
  }
  c.closeAngle();
  return element;
}

function parseLimit(c: Cursor): number {
  return c.token.kind === 'number' && /^\d+$/.test(c.token.text) ? Number(c.next().text) : c.unexpected('an integer');
}

function parseBareType(c: Cursor, inColumn: boolean): TypeName {
  const { start } = c.token;
  if (c.take('STRUCT')) return { kind: 'struct', fields: parseFields(c, inColumn), start, end: c.end };
  if (c.take('RANGE')) return { kind: 'range', element: parseElement(c, false), start, end: c.end };
  if (c.take('ARRAY')) {
    const element = parseElement(c, inColumn);
    if (element.kind === 'array') fail('Arrays of arrays are not supported', element);
    return { kind: 'array', element, start, end: c.end };
  }
  if (!c.token.isName && !c.is('INTERVAL')) c.unexpected('a type');
  const word = c.word();
  const written = word.name.toUpperCase();
  const name = SCALAR_NAMES.get(written);
  if (!name) {
    const advice = didYouMean(written, SCALARS.split(' '));
    fail(`Type not found: ${written}${advice && `.${advice}`}`, word);
  }
  const limits = LIMITED.has(name) && c.is('(') ? c.parenthesized(() => c.list(parseLimit)) : undefined;
  return { kind: 'scalar', name, limits, start, end: c.end };
}

/** What follows COLLATE. */
export function parseCollation(c: Cursor): Expr {
  const { kind, text, start, end } = c.token;
  if (kind !== 'string' && kind !== 'parameter') c.unexpected('a string literal');
  c.next();
  if (kind === 'parameter') return { kind, name: text.toLowerCase(), start, end };
  return { kind: 'literal', type: 'STRING', value: text, start, end };
}

export function parseType(c: Cursor, inColumn = false): TypeName {
  const outer = c.enter(DEPTH.query);
  const type = parseBareType(c, inColumn);
  if (c.take('COLLATE')) {
    type.collate = parseCollation(c);
    type.end = c.end;
  }
  c.leave(DEPTH.query, outer);
  return type;
}
