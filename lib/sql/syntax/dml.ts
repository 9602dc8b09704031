import { fail } from '../error.ts';
import type { Assignment, Command, Expr, MergeClause, Target } from '../../local/duckdb/tree.ts';
import type { Cursor } from './cursor.ts';
import { parseExpr } from './expressions.ts';
import { parseFrom, parseFromItem } from './from.ts';

const parseTarget = (c: Cursor): Target => ({ path: c.path(), alias: c.alias() });
const parseRow = (c: Cursor): Expr[] => c.group(() => parseExpr(c));
const parseColumns = (c: Cursor): string[] | undefined => (c.is('(') && c.isName(1) ? c.names() : undefined);

function parseWhere(c: Cursor, statement: string): Expr {
  return c.take('WHERE') ? parseExpr(c) : fail(`${statement} must have a WHERE clause`, c.line);
}

function parseAssignments(c: Cursor): Assignment[] {
  c.expect('SET');
  return c.list(() => {
    const target = parseExpr(c, 4);
    c.expect('=');
    return { target, value: parseExpr(c) };
  });
}

export function parseInsert(c: Cursor): Command {
  c.take('INTO');
  const target = { path: c.path() };
  const columns = parseColumns(c);
  return { kind: 'insert', target, columns, input: c.take('VALUES') ? c.list(() => parseRow(c)) : c.query() };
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

function parseMergeClause(c: Cursor): MergeClause {
  c.expect('WHEN');
  const words = c.expectAny('MATCHED', 'NOT MATCHED BY SOURCE', 'NOT MATCHED BY TARGET', 'NOT MATCHED');
  const when = words === 'NOT MATCHED BY TARGET' ? 'NOT MATCHED' : words;
  const condition = c.take('AND') ? parseExpr(c) : undefined;
  c.expect('THEN');
  if (when === 'NOT MATCHED') {
    c.expect('INSERT');
    const columns = parseColumns(c);
    const values = c.expectAny('ROW', 'VALUES') === 'VALUES' ? parseRow(c) : undefined;
    return { when, condition, action: { kind: 'insert', columns, values } };
  }
  const deletes = c.expectAny('DELETE', 'UPDATE') === 'DELETE';
  return { when, condition, action: deletes ? { kind: 'delete' } : { kind: 'update', set: parseAssignments(c) } };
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
