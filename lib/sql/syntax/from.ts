import type { Expr, From, FromOf, Join, Name } from './ast.ts';
import { parseCall, parseValue } from './calls.ts';
import { type Cursor, DEPTH, fail } from './cursor.ts';
import { parseExpr } from './expressions.ts';
import { skimParenthesized } from './opaque.ts';
import { parseTableOperator, startsTableOperator } from './table-operators.ts';

export const parseTableAlias = (c: Cursor): Name | undefined => (startsTableOperator(c) ? undefined : c.alias());

function parseOffset(c: Cursor): Name | undefined {
  if (!c.is('WITH', 'OFFSET')) return undefined;
  const { start } = c.next();
  const { end } = c.next();
  return c.alias() ?? { name: 'offset', start, end };
}

export function parseAsOf(c: Cursor): Expr | undefined {
  if (!c.is('FOR') || !c.takeAny('FOR SYSTEM_TIME', 'FOR SYSTEM TIME')) return undefined;
  c.expectAll('AS', 'OF');
  return parseExpr(c);
}

/** An array that is named through a subscript, as in `t.legs[0].stops`. */
function parseArrayPath(c: Cursor, start: number): From {
  const array = parseExpr(c);
  const implied = array.kind === 'field' ? { name: array.name, start: array.nameStart, end: array.end } : undefined;
  return { kind: 'unnest', array, alias: parseTableAlias(c) ?? implied, offset: parseOffset(c), start, end: c.end };
}

function parseGraphTable(c: Cursor, start: number): From {
  const path = c.path();
  return { kind: 'graph', path, expressions: skimParenthesized(c), alias: parseTableAlias(c), start, end: c.end };
}

function parseSource(c: Cursor): From {
  const { key, start } = c.token;
  if (c.take('UNNEST')) {
    const array = c.parenthesized(parseValue);
    return { kind: 'unnest', array, alias: parseTableAlias(c), offset: parseOffset(c), start, end: c.end };
  }
  if (key === '(') {
    if (!c.startsQuery(1)) return c.parenthesized(parseFrom);
    return { kind: 'subquery', query: c.subquery(), alias: parseTableAlias(c), start, end: c.end };
  }
  if (key === 'GRAPH_TABLE' && c.takeAll(key, '(')) return parseGraphTable(c, start);
  if (!c.token.isName && !c.startsPath()) c.unexpected('a table');
  const first = c.at;
  const path = c.path();
  if (c.is('(')) {
    return { kind: 'function', call: parseCall(c, path, start), alias: parseTableAlias(c), start, end: c.end };
  }
  if (c.is('[')) {
    c.seek(first);
    return parseArrayPath(c, start);
  }
  const alias = parseTableAlias(c);
  return { kind: 'table', path, alias, offset: parseOffset(c), asOf: parseAsOf(c), start, end: c.end };
}

export function parseFromItem(c: Cursor): From {
  const { start } = c.token;
  let item = parseSource(c);
  while (startsTableOperator(c)) {
    c.chain(DEPTH.query);
    const operator = parseTableOperator(c);
    const alias = operator.kind === 'sample' ? undefined : parseTableAlias(c);
    item = { ...operator, input: item, alias, start, end: c.end };
  }
  return item;
}

/** Takes the words of a join, but not the LEFT of LEFT UNION ALL. */
function takeJoinType(c: Cursor): Join['type'] | undefined {
  const { key } = c.token;
  if (c.take('JOIN')) return 'INNER';
  if (key === 'CROSS' || key === 'INNER') return c.takeAll(key, 'JOIN') ? key : undefined;
  if (key !== 'LEFT' && key !== 'RIGHT' && key !== 'FULL') return undefined;
  return c.takeAll(key, 'JOIN') || c.takeAll(key, 'OUTER', 'JOIN') ? key : undefined;
}

function parseCondition(c: Cursor, join: Join): void {
  const { token } = c;
  if (c.take('ON')) join.on = parseExpr(c);
  else if (c.take('USING')) join.using = c.names();
  else return;
  if (join.type !== 'CROSS') return;
  if (join.comma || join.right.kind !== 'unnest') {
    fail('ON and USING cannot be used with a comma join, or with CROSS JOIN of a table', token);
  }
  join.type = 'INNER';
}

/** A join's words, its right side and its condition. */
export function parseJoin(c: Cursor): Join | undefined {
  const comma = c.take(',');
  const type = comma ? 'CROSS' : takeJoinType(c);
  if (!type) return undefined;
  const join: Join = { kind: 'join', type, comma, right: parseFromItem(c), on: undefined, using: undefined };
  parseCondition(c, join);
  return join;
}

/**
 * In `a JOIN b JOIN c ON p ON q`, the second condition belongs to the nearest join that has none, and all that follows
 * that join is its right side. Gives that join.
 */
function regroup(last: From): FromOf<'join'> | undefined {
  const passed: FromOf<'join'>[] = [];
  for (let join = last; join.kind === 'join' && !join.comma; join = join.left) {
    if (join.type !== 'CROSS' && !join.on && !join.using) {
      passed.at(-1)!.left = join.right;
      for (const inner of passed) inner.start = join.right.start;
      join.right = last;
      return join;
    }
    passed.push(join);
  }
  return undefined;
}

export function parseFrom(c: Cursor): From {
  const outer = c.enter(1);
  const { start } = c.token;
  let from = parseFromItem(c);
  for (let join = parseJoin(c); join; join = parseJoin(c)) {
    c.chain();
    const { type, comma, right, on, using } = join;
    from = { kind: 'join', type, comma, left: from, right, on, using, start, end: c.end };
    while (c.is('ON') || c.is('USING')) {
      const open: FromOf<'join'> = regroup(from) ?? c.unexpected();
      parseCondition(c, open);
      open.end = c.end;
      from = open;
    }
  }
  c.leave(1, outer);
  return from;
}
