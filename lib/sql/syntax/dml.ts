import type { Assignment, Command, Expr, MergeClause, Name, Row, Target } from './ast.ts';
import { type Cursor, fail } from './cursor.ts';
import { COMPARISON, parseExpr } from './expressions.ts';
import { parseFrom, parseFromItem } from './from.ts';

function parseTarget(c: Cursor, takesAlias = true): Target {
  const path = c.path();
  return { path, alias: takesAlias ? c.alias() : undefined, start: path.start, end: c.end };
}

function parseValueOrDefault(c: Cursor): Expr {
  const { start, end } = c.token;
  return c.take('DEFAULT') ? { kind: 'default', start, end } : parseExpr(c);
}

function parseRow(c: Cursor): Row {
  const { start } = c.token;
  return { values: c.parenthesized(() => c.list(parseValueOrDefault)), start, end: c.end };
}

const parseColumns = (c: Cursor): Name[] | undefined =>
  c.is('(') && c.peek(1).key !== '(' && !c.startsQuery(1) ? c.names() : undefined;

function parseWhere(c: Cursor, statement: string): Expr {
  if (c.take('WHERE')) return parseExpr(c);
  if (!c.atEnd && !c.is(';')) c.unexpected('keyword WHERE');
  return fail(`${statement} must have a WHERE clause`, c.peek(-1));
}

function parseAssignment(c: Cursor): Assignment {
  let target = parseExpr(c, COMPARISON);
  // Here a column may be called current_date.
  if (target.kind === 'call' && target.bare)
    target = { kind: 'name', name: target.name, start: target.start, end: target.end };
  c.expect('=');
  return { target, value: parseValueOrDefault(c), start: target.start, end: c.end };
}

function parseAssignments(c: Cursor): Assignment[] {
  c.expect('SET');
  return c.list(parseAssignment);
}

export function parseInsert(c: Cursor): Command {
  c.take('INTO');
  const target = parseTarget(c, false);
  const columns = parseColumns(c);
  return { kind: 'insert', target, columns, input: c.take('VALUES') ? c.list(parseRow) : c.query() };
}

export function parseUpdate(c: Cursor): Command {
  const target = parseTarget(c);
  const set = parseAssignments(c);
  const from = c.take('FROM') ? parseFrom(c) : undefined;
  return { kind: 'update', target, set, from, where: parseWhere(c, 'UPDATE') };
}

export function parseDelete(c: Cursor): Command {
  c.take('FROM');
  return { kind: 'delete', target: parseTarget(c), where: parseWhere(c, 'DELETE') };
}

export function parseTruncate(c: Cursor): Command {
  c.expect('TABLE');
  return { kind: 'truncate', target: parseTarget(c, false), where: c.take('WHERE') ? parseExpr(c) : undefined };
}

function parseMergeAction(c: Cursor, when: MergeClause['when']): MergeClause['action'] {
  if (when !== 'NOT MATCHED') {
    return c.expectAny('DELETE', 'UPDATE') === 'DELETE'
      ? { kind: 'delete' }
      : { kind: 'update', set: parseAssignments(c) };
  }
  c.expect('INSERT');
  const columns = parseColumns(c);
  return { kind: 'insert', columns, row: c.expectAny('ROW', 'VALUES') === 'VALUES' ? parseRow(c) : undefined };
}

function parseMergeClause(c: Cursor): MergeClause {
  const { start } = c.token;
  c.expect('WHEN');
  const words = c.expectAny('MATCHED', 'NOT MATCHED BY SOURCE', 'NOT MATCHED BY TARGET', 'NOT MATCHED');
  const when = words === 'NOT MATCHED BY TARGET' ? 'NOT MATCHED' : words;
  const condition = c.take('AND') ? parseExpr(c) : undefined;
  c.expect('THEN');
  return { when, condition, action: parseMergeAction(c, when), start, end: c.end };
}

export function parseMerge(c: Cursor): Command {
  c.take('INTO');
  const target = parseTarget(c);
  c.expect('USING');
  const source = parseFromItem(c);
  c.expect('ON');
  const on = parseExpr(c);
  const clauses = [parseMergeClause(c)];
  while (c.is('WHEN')) clauses.push(parseMergeClause(c));
  return { kind: 'merge', target, source, on, clauses };
}
