import type { Call, Expr, FrameBound, FromQuery, Name, Ordering, Path, Window } from './ast.ts';
import { type Cursor, DEPTH, fail } from './cursor.ts';
import { parseCollation } from './types.ts';

export const parseValue = (c: Cursor): Expr => c.expr();

export function parseDirection(c: Cursor): Pick<Ordering, 'descending' | 'nulls'> {
  const descending = !c.take('ASC') && c.take('DESC');
  return { descending, nulls: c.take('NULLS') ? c.expectAny('FIRST', 'LAST') : undefined };
}

export function parseOrdering(c: Cursor): Ordering {
  const { start } = c.token;
  const value = c.expr();
  const collate = c.take('COLLATE') ? parseCollation(c) : undefined;
  const { descending, nulls } = parseDirection(c);
  return { value, collate, descending, nulls, start, end: c.end };
}

export function parseOrderBy(c: Cursor): Ordering[] | undefined {
  if (!c.take('ORDER')) return undefined;
  c.expect('BY');
  return c.list(parseOrdering);
}

export function parsePartitionBy(c: Cursor): Expr[] {
  if (!c.take('PARTITION')) return [];
  c.expect('BY');
  return c.list(parseValue);
}

function parseBound(c: Cursor): FrameBound {
  const { start } = c.token;
  if (c.takeAll('CURRENT', 'ROW')) return { side: 'CURRENT ROW', start, end: c.end };
  const offset = c.take('UNBOUNDED') ? undefined : c.expr();
  return { side: c.expectAny('PRECEDING', 'FOLLOWING'), offset, start, end: c.end };
}

function parseFrame(c: Cursor): Window['frame'] {
  const unit = c.takeAny('ROWS', 'RANGE');
  if (!unit) return undefined;
  if (!c.take('BETWEEN')) return { unit, from: parseBound(c), to: { side: 'CURRENT ROW', start: c.end, end: c.end } };
  const from = parseBound(c);
  c.expect('AND');
  return { unit, from, to: parseBound(c) };
}

export function parseWindow(c: Cursor): Window {
  const { start } = c.token;
  if (c.token.isName) return { base: c.name(), partitionBy: [], orderBy: [], frame: undefined, start, end: c.end };
  c.expect('(');
  const base = c.token.isName ? c.name() : undefined;
  const partitionBy = parsePartitionBy(c);
  const orderBy = parseOrderBy(c) ?? [];
  const frame = parseFrame(c);
  c.expect(')');
  return { base, partitionBy, orderBy, frame, start, end: c.end };
}

/** What stands before `->` was read as an expression: `x`, or `(x, i)`. */
function lambdaParameters(head: Expr): Name[] {
  const items = head.kind === 'struct' && head.bare ? head.fields.map(({ value }) => value) : [head];
  return items.map((item) =>
    item.kind === 'name'
      ? { name: item.name, start: item.start, end: item.end }
      : fail('Syntax error: Expected the name of a parameter before "->"', item),
  );
}

/** `TABLE f(x)` is short for `(FROM f(x))`. */
function parseTableFunction(c: Cursor, path: Path): Expr {
  const outer = c.enter(DEPTH.query);
  const call = parseCall(c, path, path.start);
  c.leave(DEPTH.query, outer);
  const span = { start: path.start, end: c.end };
  const body: FromQuery = { kind: 'from', from: { kind: 'function', call, ...span }, ...span };
  return { kind: 'subquery', as: 'scalar', query: { kind: 'query', body, ...span }, ...span };
}

function parseArgument(c: Cursor): Expr {
  const { key, start } = c.token;
  if (c.take('*')) return { kind: 'star', start, end: c.end };
  if ((key === 'TABLE' || key === 'MODEL' || key === 'CONNECTION') && c.startsPath(1)) {
    c.next();
    const kind = key.toLowerCase() as 'table' | 'model' | 'connection';
    const path = c.path();
    return kind === 'table' && c.is('(') ? parseTableFunction(c, path) : { kind, path, start, end: c.end };
  }
  if (key === 'TABLE' && c.peek(1).key === '(' && c.startsQuery(2)) c.next();
  const value = c.expr();
  if (!c.take('->')) return value;
  return { kind: 'lambda', parameters: lambdaParameters(value), body: c.expr(), start, end: c.end };
}

/** What stands between the parentheses of a call, before any modifier. */
export function parseArguments(c: Cursor, call: Pick<Call, 'args' | 'named'>): void {
  do {
    const { start } = c.token;
    if (c.peek(1).key === '=>') {
      const name = c.word().name.toLowerCase();
      c.next();
      (call.named ??= []).push({ name, value: parseArgument(c), start, end: c.end });
    } else {
      const value = parseArgument(c);
      if (call.named) fail('A positional argument cannot follow a named one', value);
      call.args.push(value);
    }
  } while (c.take(','));
  call.args = call.args.slice();
}

function parseModifiers(c: Cursor, call: Call): void {
  const nulls = c.takeAny('IGNORE', 'RESPECT');
  if (nulls) {
    c.expect('NULLS');
    call.nulls = nulls;
  }
  if (c.take('WHERE')) call.where = c.expr();
  if (c.takeAll('GROUP', 'BY')) {
    call.groupBy = c.list(parseValue);
    if (c.take('HAVING')) call.groupFilter = c.expr();
  } else if (c.take('HAVING')) {
    call.having = { extreme: c.expectAny('MAX', 'MIN'), value: c.expr() };
  }
  if (c.takeAll('CLAMPED', 'BETWEEN')) {
    const bounds = c.expr();
    if (bounds.kind !== 'operator' || bounds.name !== 'AND') c.expect('AND');
    else call.clamped = bounds.args;
  }
  if (c.is('ORDER')) call.orderBy = parseOrderBy(c);
  if (c.take('LIMIT')) call.limit = c.expr();
}

const AFTER_ARGUMENTS = new Set([')', 'IGNORE', 'RESPECT', 'WHERE', 'GROUP', 'HAVING', 'ORDER', 'LIMIT']);

function withoutSafe(c: Cursor, path: Path): Path {
  const identifiers = path.identifiers.slice(1);
  const start = path.start + /^`?safe`?\s*\.?\s*/i.exec(c.source.slice(path.start, path.end))![0].length;
  return { parts: path.parts.slice(1), identifiers, start, end: path.end };
}

/** Reads from the opening parenthesis to the end of any OVER clause. `receiver` is what a chained call follows. */
export function parseCall(c: Cursor, written: Path, start: number, receiver?: Expr): Call {
  const safe = written.identifiers.length > 1 && written.identifiers[0]!.toUpperCase() === 'SAFE';
  const path = safe ? withoutSafe(c, written) : written;
  const name = path.parts.length === 1 ? path.parts[0]! : path.parts.join('.');
  const call: Call = { kind: 'call', name, path, args: receiver ? [receiver] : [], start, end: start };
  if (safe) call.safe = true;
  c.expect('(');
  if (c.take('DISTINCT')) call.distinct = true;
  if (!AFTER_ARGUMENTS.has(c.token.key)) parseArguments(c, call);
  if (!c.is(')')) parseModifiers(c, call);
  c.expect(')');
  if (c.take('OVER')) call.over = parseWindow(c);
  call.end = c.end;
  return call;
}
