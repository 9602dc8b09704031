import { fail, refuse } from '../error.ts';
import type { Call, Expr, FrameBound, Ordering, Window } from '../../local/duckdb/tree.ts';
import type { Cursor } from './cursor.ts';

export function parseOrderBy(c: Cursor, expr: () => Expr): Ordering[] | undefined {
  if (!c.take('ORDER', 'BY')) return undefined;
  return c.list(() => {
    const value = expr();
    c.refuseAny('COLLATE');
    const descending = c.takeAny('ASC', 'DESC') === 'DESC';
    return { value, descending, nulls: c.take('NULLS') ? c.expectAny('FIRST', 'LAST') : undefined };
  });
}

function parseBound(c: Cursor, expr: () => Expr): FrameBound {
  if (c.take('CURRENT', 'ROW')) return { side: 'CURRENT ROW' };
  const offset = c.take('UNBOUNDED') ? undefined : expr();
  return { offset, side: c.expectAny('PRECEDING', 'FOLLOWING') };
}

export function parseWindow(c: Cursor, expr: () => Expr): Window {
  if (c.isName()) return { base: c.name(), partitionBy: [], orderBy: [] };
  return c.parenthesized(() => {
    const base = c.isName() ? c.name() : undefined;
    const partitionBy = c.take('PARTITION', 'BY') ? c.list(expr) : [];
    const orderBy = parseOrderBy(c, expr) ?? [];
    const unit = c.takeAny('ROWS', 'RANGE');
    if (!unit) return { base, partitionBy, orderBy };
    const between = c.take('BETWEEN');
    const start = parseBound(c, expr);
    if (between) c.expect('AND');
    const end: FrameBound = between ? parseBound(c, expr) : { side: 'CURRENT ROW' };
    return { base, partitionBy, orderBy, frame: { unit, start, end } };
  });
}

function parseArgument(c: Cursor, call: Call, expr: () => Expr): void {
  const { line } = c;
  if (c.peek(1).key === '=>') (call.named ??= []).push({ alias: c.word().toLowerCase(), value: c.next() && expr() });
  else if (call.named) fail('A positional argument cannot follow a named one', line);
  else if (c.take('*')) call.args.push({ kind: 'star', line });
  else if (c.is('TABLE') && c.isName(1)) call.args.push(c.next() && { kind: 'table', path: c.path(), line });
  else if (c.is('MODEL') && c.isName(1)) refuse(call.name, line);
  else call.args.push(expr());
  if (c.is('->')) refuse(`${call.name} with a lambda`, line);
}

/** Reads from the opening parenthesis to the end of any OVER clause. */
export function parseCall(c: Cursor, path: string[], line: number, expr: () => Expr): Call {
  const safe = path.length > 1 && path[0]!.toUpperCase() === 'SAFE';
  const call: Call = { kind: 'call', name: path.slice(safe ? 1 : 0).join('.'), args: [], line };
  if (safe) call.safe = true;
  c.expect('(');
  if (c.take('DISTINCT')) call.distinct = true;
  if (!c.is(')')) c.list(() => parseArgument(c, call, expr));
  if (!c.is(')')) {
    call.nulls = c.takeAny('IGNORE', 'RESPECT');
    if (call.nulls) c.expect('NULLS');
    if (c.is('WHERE') || c.is('GROUP')) refuse(`${c.peek().key} inside an aggregate`, c.line);
    if (c.take('HAVING')) call.having = { extreme: c.expectAny('MAX', 'MIN'), value: expr() };
    call.orderBy = parseOrderBy(c, expr);
    if (c.take('LIMIT')) call.limit = expr();
  }
  c.expect(')');
  if (c.take('OVER')) call.over = parseWindow(c, expr);
  return call;
}
