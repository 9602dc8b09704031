import { fail, refuse } from '../error.ts';
import { BOOL, BYTES, FLOAT64, INT64, STRING } from '../types.ts';
import type { Aliased, Candidates, Expr } from '../../local/duckdb/tree.ts';
import { parseCall } from './calls.ts';
import type { Cursor } from './cursor.ts';
import { parseType, SCALAR_NAMES } from './type-names.ts';

const NOT = 3;
const COMPARISON = 4;
const UNARY = 11;
const POWERS = new Map(
  ['OR', 'AND', '', '= != <> < <= > >= LIKE IN BETWEEN IS NOT', '|', '^', '&', '<< >>', '+ -', '* / ||'].flatMap(
    (keys, i) => (keys ? keys.split(' ').map((key) => [key, i + 1] as const) : []),
  ),
);
const TYPED_LITERALS = new Set(['DATE', 'TIME', 'DATETIME', 'TIMESTAMP', 'NUMERIC', 'BIGNUMERIC', 'JSON']);
const RESERVED_FUNCTIONS = new Set(['IF', 'LEFT', 'RIGHT', 'GROUPING', 'COLLATE', 'RANGE']);
const NILADIC = /^CURRENT_(DATE|TIME|DATETIME|TIMESTAMP)$/;

export const operator = (name: string, line: number, ...args: Expr[]): Expr => ({ kind: 'call', name, args, line });

/** `x = NULL` and its like can only give NULL, and BigQuery takes them for mistakes. */
function strictOperator(name: string, line: number, ...args: Expr[]): Expr {
  if (args.some(({ kind }) => kind === 'null'))
    fail(`Operands of ${name.replace('unary ', '')} cannot be literal NULL`, line);
  return operator(name, line, ...args);
}

/** Reads operators that bind tighter than `floor`. */
export function parseExpr(c: Cursor, floor = 0): Expr {
  let left = c.nested(() => parsePrefixed(c));
  for (let compared = false; ;) {
    const { key, line } = c.peek();
    const power = POWERS.get(key) ?? 0;
    if (power <= floor || (key === 'NOT' && !['LIKE', 'IN', 'BETWEEN'].includes(c.peek(1).key))) return left;
    if (power === COMPARISON) {
      if (compared && key !== 'IS')
        fail('Syntax error: Expression to the left of comparison must be parenthesized', line);
      left = parseComparison(c, left);
      compared = true;
    } else if (c.next() && power < NOT) {
      // Flat, so that a generated filter of thousands of terms is not thousands deep.
      const terms = [left, parseExpr(c, power)];
      while (c.take(key)) terms.push(parseExpr(c, power));
      left = { kind: 'call', name: key, args: terms, line };
    } else left = strictOperator(key, line, left, parseExpr(c, power));
  }
}

export const parseAliased = (c: Cursor): Aliased => ({ value: parseExpr(c), alias: c.alias() });

function parseComparison(c: Cursor, value: Expr): Expr {
  const { line } = c;
  const operand = (): Expr => parseExpr(c, COMPARISON);
  const isTest = c.take('IS');
  const negated = c.take('NOT');
  const signed = (test: Expr): Expr => (negated ? operator('NOT', line, test) : test);
  if (isTest) {
    const test = c.expectAny('NULL', 'TRUE', 'FALSE', 'UNKNOWN', 'DISTINCT FROM');
    if (test !== 'DISTINCT FROM') return signed(operator(`IS ${test}`, line, value));
    return operator(negated ? 'IS NOT DISTINCT FROM' : 'IS DISTINCT FROM', line, value, operand());
  }
  if (c.take('IN')) return signed({ kind: 'in', value, among: parseCandidates(c), line });
  if (c.take('BETWEEN')) {
    const low = operand();
    c.expect('AND');
    return signed(operator('BETWEEN', line, value, low, operand()));
  }
  const { key } = c.next();
  const quantifier = key === 'LIKE' && c.takeAny('ANY', 'SOME', 'ALL');
  if (quantifier) return { kind: 'like', value, among: parseCandidates(c), all: quantifier === 'ALL', negated, line };
  return signed(strictOperator(key === '<>' ? '!=' : key, line, value, operand()));
}

function parseCandidates(c: Cursor): Candidates {
  if (c.take('UNNEST')) return { array: c.parenthesized(() => parseExpr(c)) };
  return c.parenthesized(() => (c.startsQuery() ? { query: c.query() } : { list: c.list(() => parseExpr(c)) }));
}

function parsePrefixed(c: Cursor): Expr {
  const { key, line } = c.peek();
  if (c.take('NOT')) return strictOperator('NOT', line, parseExpr(c, NOT));
  if (key !== '-' && key !== '+' && key !== '~') return parseSuffixes(c, parsePrimary(c));
  c.next();
  if (key === '-' && c.peek().kind === 'number') return parseNumber(c, '-');
  return strictOperator(`unary ${key}`, line, parseExpr(c, UNARY));
}

/** The dotted name that an expression spells, if it is one. */
export function pathOf(expr: Expr): string[] | undefined {
  if (expr.kind === 'name') return [expr.name];
  const head = expr.kind === 'field' && pathOf(expr.of);
  return head ? [...head, expr.name] : undefined;
}

/** The name that a column or field takes from its expression. */
export const impliedName = (expr: Expr): string | undefined =>
  expr.kind === 'name' || expr.kind === 'field' ? expr.name : undefined;

function parseSuffixes(c: Cursor, primary: Expr): Expr {
  for (let of = primary; ;) {
    const { line } = c;
    if (c.is('.') && c.peek(1).key !== '*') {
      c.next();
      of = of.kind === 'system' ? parseSystemField(c, of, of.name) : { kind: 'field', of, name: c.word(), line };
    } else if (c.take('[')) {
      const mode = c.peek(1).key === '(' && c.takeAny('OFFSET', 'ORDINAL', 'SAFE_OFFSET', 'SAFE_ORDINAL');
      const index = mode ? c.parenthesized(() => parseExpr(c)) : parseExpr(c);
      const base = mode && mode.endsWith('ORDINAL') ? 1 : 0;
      of = { kind: 'index', of, index, base, safe: !!mode && mode.startsWith('SAFE'), line };
      c.expect(']');
    } else if (c.is('(') && (of.kind === 'name' || of.kind === 'field')) {
      const path = pathOf(of) ?? refuse('A chained function call', line);
      of = parseCall(c, path, of.line, () => parseExpr(c));
    } else return of;
  }
}

function parseSystemField(c: Cursor, of: Expr, name: string): Expr {
  if (name.includes('.')) return { kind: 'field', of, name: c.word(), line: of.line };
  return { kind: 'system', name: `${name}.${c.word().toLowerCase()}`, line: of.line };
}

function parseNumber(c: Cursor, sign = ''): Expr {
  const { text, line, end } = c.next();
  if (c.peek().kind === 'word' && c.peek().start === end) {
    fail('Syntax error: Missing whitespace between literal and alias', line);
  }
  if (/^(\d+|0x.*)$/i.test(text)) {
    const value = sign ? -BigInt(text) : BigInt(text);
    if (BigInt.asIntN(64, value) !== value) fail(`Invalid integer literal: ${sign}${text}`, line);
    return { kind: 'literal', type: INT64, value, line };
  }
  const value = Number(sign + text);
  if (!Number.isFinite(value)) fail(`Invalid floating point literal: ${text}`, line);
  return { kind: 'literal', type: FLOAT64, value, digits: sign + text, line };
}

/** Neighbouring literals of one kind are one literal. */
export function parseText(c: Cursor, kind: 'string' | 'bytes' = 'string'): string {
  if (c.peek().kind !== kind) c.unexpected('a string literal');
  let text = '';
  while (c.peek().kind === kind) text += c.next().text;
  return text;
}

function parsePrimary(c: Cursor): Expr {
  const { kind, key, text, line } = c.peek();
  if (kind === 'number') return parseNumber(c);
  if (kind === 'string') return { kind: 'literal', type: STRING, value: parseText(c), line };
  if (kind === 'bytes') return { kind: 'literal', type: BYTES, value: Buffer.from(parseText(c, kind), 'latin1'), line };
  if (kind === 'parameter') {
    const name = c.next().text.replace(/^@+/, '').toLowerCase();
    return { kind: text.startsWith('@@') ? 'system' : 'parameter', name, line };
  }
  const special = Object.hasOwn(SPECIAL, key) && SPECIAL[key];
  if (special) return c.next() && special(c, line, key);
  const literalKind = c.peek(1).kind === 'string' && SCALAR_NAMES.get(key);
  if (literalKind && TYPED_LITERALS.has(literalKind)) {
    return c.next() && { kind: 'typed', type: { kind: literalKind }, text: parseText(c), line };
  }
  if (c.is('RANGE', '<')) refuse('The type RANGE', line);
  if (c.is('STRUCT') || c.is('ARRAY')) return parseConstructor(c, line);
  const isCall = c.peek(1).key === '(';
  if (NILADIC.test(key) && !isCall) return operator(c.next().key, line);
  if (!c.isName() && !(isCall && RESERVED_FUNCTIONS.has(key))) c.unexpected();
  return { kind: 'name', name: c.next().text, line };
}

function parseConstructor(c: Cursor, line: number): Expr {
  if (c.take('ARRAY', '[')) return { kind: 'array', items: parseItems(c), line };
  if (c.is('ARRAY', '(') && c.next()) return { kind: 'subquery', as: 'array', query: c.parenthesized(c.query), line };
  const type = c.is('STRUCT', '(') && c.next() ? undefined : parseType(c);
  if (type?.kind !== 'ARRAY') return { kind: 'struct', type, fields: c.group(() => parseAliased(c)), line };
  c.expect('[');
  return { kind: 'array', element: type.element, items: parseItems(c), line };
}

function parseItems(c: Cursor): Expr[] {
  const items = c.is(']') ? [] : c.list(() => parseExpr(c));
  c.expect(']');
  return items;
}

function parseParenthesized(c: Cursor, line: number): Expr {
  const items: Expr[] = c.startsQuery()
    ? [{ kind: 'subquery', as: 'scalar', query: c.query(), line }]
    : c.list(() => parseExpr(c));
  c.expect(')');
  return items.length === 1
    ? items[0]!
    : { kind: 'struct', fields: items.map((value) => ({ value })), bare: true, line };
}

function parseCase(c: Cursor, line: number): Expr {
  const subject = c.is('WHEN') ? undefined : parseExpr(c);
  const arms = [];
  do {
    c.expect('WHEN');
    const when = parseExpr(c);
    c.expect('THEN');
    arms.push({ when, result: parseExpr(c) });
  } while (c.is('WHEN'));
  const otherwise = c.take('ELSE') ? parseExpr(c) : undefined;
  c.expect('END');
  return { kind: 'case', subject, arms, otherwise, line };
}

function parseCast(c: Cursor, line: number, key: string): Expr {
  return c.parenthesized(() => {
    const value = parseExpr(c);
    c.expect('AS');
    const type = parseType(c);
    const format = c.take('FORMAT') ? parseExpr(c) : undefined;
    const zone = format && c.take('AT', 'TIME', 'ZONE') ? parseExpr(c) : undefined;
    return { kind: 'cast', value, type, safe: key === 'SAFE_CAST', format, zone, line };
  });
}

function parseExtract(c: Cursor, line: number): Expr {
  return c.parenthesized(() => {
    const args = [parseExpr(c)];
    c.expect('FROM');
    args.push(parseExpr(c));
    if (c.take('AT', 'TIME', 'ZONE')) args.push(parseExpr(c));
    return operator('EXTRACT', line, ...args);
  });
}

function parseInterval(c: Cursor, line: number): Expr {
  const amount = parseExpr(c);
  const part = c.name().toUpperCase();
  return { kind: 'interval', amount, part, to: c.take('TO') ? c.name().toUpperCase() : undefined, line };
}

function parseWith(c: Cursor, line: number): Expr {
  return c.parenthesized(() => {
    const variables = [];
    while (c.isName() && c.peek(1).key === 'AS') {
      variables.push({ alias: c.name(), value: c.next() && parseExpr(c) });
      c.expect(',');
    }
    return { kind: 'with', variables, result: parseExpr(c), line };
  });
}

/** Forms that their first token decides, called after it. */
const SPECIAL: Record<string, (c: Cursor, line: number, key: string) => Expr> = {
  '(': parseParenthesized,
  '[': (c, line) => ({ kind: 'array', items: parseItems(c), line }),
  '?': (c, line) => ({ kind: 'parameter', name: String(c.positionals++), line }),
  NULL: (_, line) => ({ kind: 'null', line }),
  DEFAULT: (_, line) => ({ kind: 'default', line }),
  TRUE: (_, line) => ({ kind: 'literal', type: BOOL, value: true, line }),
  FALSE: (_, line) => ({ kind: 'literal', type: BOOL, value: false, line }),
  EXISTS: (c, line) => ({ kind: 'subquery', as: 'exists', query: c.parenthesized(c.query), line }),
  CASE: parseCase,
  CAST: parseCast,
  SAFE_CAST: parseCast,
  EXTRACT: parseExtract,
  INTERVAL: parseInterval,
  WITH: parseWith,
};
