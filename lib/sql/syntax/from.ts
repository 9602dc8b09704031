import { fail, refuse } from '../error.ts';
import type { From, Join } from '../../local/duckdb/tree.ts';
import { parseCall } from './calls.ts';
import type { Cursor } from './cursor.ts';
import { parseAliased, parseExpr } from './expressions.ts';

const startsPivot = (c: Cursor): boolean =>
  c.is('PIVOT', '(') || (c.is('UNPIVOT') && ['(', 'INCLUDE', 'EXCLUDE'].includes(c.peek(1).key));

function parseAlias(c: Cursor): string | undefined {
  if (c.is('MATCH_RECOGNIZE', '(')) refuse('MATCH_RECOGNIZE', c.line);
  return startsPivot(c) ? undefined : c.alias();
}

const parseOffset = (c: Cursor): string | undefined => (c.take('WITH', 'OFFSET') ? (c.alias() ?? 'offset') : undefined);

function parseSource(c: Cursor): From {
  const { line } = c;
  if (c.take('UNNEST')) {
    const array = c.parenthesized(() => parseExpr(c));
    return { kind: 'unnest', array, alias: parseAlias(c), offset: parseOffset(c), line };
  }
  if (c.is('(')) {
    if (!c.startsQuery(1)) return c.parenthesized(() => c.nested(() => parseFrom(c)));
    return { kind: 'subquery', query: c.parenthesized(c.query), alias: parseAlias(c), line };
  }
  const path = c.path();
  if (!c.is('(')) return { kind: 'table', path, alias: parseAlias(c), offset: parseOffset(c), line };
  return { kind: 'function', call: parseCall(c, path, line, () => parseExpr(c)), alias: parseAlias(c), line };
}

function parsePivot(c: Cursor, input: From): From {
  const { line } = c;
  c.expect('PIVOT', '(');
  const aggregates = c.list(() => parseAliased(c));
  c.expect('FOR');
  const column = parseExpr(c, 4);
  c.expect('IN');
  const values = c.group(() => parseAliased(c));
  c.expect(')');
  return { kind: 'pivot', input, aggregates, column, values, alias: parseAlias(c), line };
}

function parseUnpivot(c: Cursor, input: From): From {
  const { line } = c.next();
  const names = (): string[] => (c.is('(') ? c.names() : [c.name()]);
  const includeNulls = c.takeAny('INCLUDE NULLS', 'EXCLUDE NULLS') === 'INCLUDE NULLS';
  c.expect('(');
  const valueNames = names();
  c.expect('FOR');
  const labelName = c.name();
  c.expect('IN');
  const groups = c.group(() => ({
    columns: names(),
    label: c.take('AS') || !(c.is(',') || c.is(')')) ? parseExpr(c) : undefined,
  }));
  c.expect(')');
  return { kind: 'unpivot', input, includeNulls, valueNames, labelName, groups, alias: parseAlias(c), line };
}

export function parsePivots(c: Cursor, input: From): From {
  return startsPivot(c) ? parsePivots(c, c.is('PIVOT') ? parsePivot(c, input) : parseUnpivot(c, input)) : input;
}

export function parseFromItem(c: Cursor): From {
  const item = parsePivots(c, parseSource(c));
  c.refuseAny('FOR SYSTEM_TIME', 'TABLESAMPLE');
  return item;
}

const JOINS: Record<string, Join['type']> = {
  ',': 'CROSS',
  'CROSS JOIN': 'CROSS',
  JOIN: 'INNER',
  'INNER JOIN': 'INNER',
  'LEFT JOIN': 'LEFT',
  'LEFT OUTER JOIN': 'LEFT',
  'RIGHT JOIN': 'RIGHT',
  'RIGHT OUTER JOIN': 'RIGHT',
  'FULL JOIN': 'FULL',
  'FULL OUTER JOIN': 'FULL',
};

export function parseJoin(c: Cursor, left: From): From | undefined {
  const { line } = c;
  const words = c.takeAny(...Object.keys(JOINS));
  if (!words) return undefined;
  const right = parseFromItem(c);
  const on = c.take('ON') ? parseExpr(c) : undefined;
  const using = !on && c.take('USING') ? c.names() : undefined;
  const join = { kind: 'join', type: JOINS[words]!, left, right, on, using, line } as const;
  if (join.type !== 'CROSS' || !(on ?? using)) return join;
  return words !== ',' && right.kind === 'unnest'
    ? { ...join, type: 'INNER' }
    : fail('ON and USING cannot be used with a comma join, or with CROSS JOIN of a table', line);
}

export function parseFrom(c: Cursor): From {
  let from = parseFromItem(c);
  for (let join = parseJoin(c, from); join; join = parseJoin(c, from)) from = join;
  return from;
}
