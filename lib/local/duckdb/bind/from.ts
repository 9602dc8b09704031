import { atLine, fail } from '../../../sql/error.ts';
import type { Expr, From, Join } from '../tree.ts';
import { INT64, sameName, typeName } from '../../../sql/types.ts';
import { unify } from './coerce.ts';
import { equalSql } from '../emit/compare.ts';
import { bindUnpivot, pivotQuery } from './pivot.ts';
import { callTableFunction } from './routines.ts';
import {
  bindCondition,
  bindExpr,
  newColumn,
  newName,
  plain,
  renamed,
  type Column,
  type Scope,
  type SortKey,
} from './scope.ts';
import { findColumn, scopeOver, sourceOf, type Source } from './source.ts';
import { openTable } from './tables.ts';
import type { Typed } from '../emit/fragment.ts';

function bindUnnest(expr: Expr, alias: string | undefined, offsetName: string | undefined, scope: Scope): Source {
  const array = bindExpr(expr, scope);
  if (array.type.kind !== 'ARRAY' && !array.untyped)
    fail(`Values referenced in UNNEST must be arrays, not ${typeName(array.type)}`);
  const { binder } = scope;
  const [list, offset] = [newName(binder), newColumn(binder, INT64)];
  const value = newColumn(binder, array.type.kind === 'ARRAY' ? array.type.element : INT64);
  const input = array.type.kind === 'ARRAY' ? array.sql : '[]::BIGINT[]';
  const sql = `SELECT unnest(${list}) AS ${value.sql}, unnest(range(len(${list}))) AS ${offset.sql} FROM (SELECT ${input} AS ${list})`;
  const source = sourceOf(
    { sql, columns: [{ name: alias, value }], order: [{ value: offset }], isValueTable: true },
    alias,
  );
  if (offsetName) source.columns.push({ name: offsetName, value: offset });
  return source;
}

/** `t.items` in FROM is an array when `t` is a name in scope and no dataset is meant. */
export function arrayPath(from: From, scope: Scope): Expr | undefined {
  if (from.kind !== 'table' || from.path.length < 2) return undefined;
  const [name, ...fields] = from.path as [string, ...string[]];
  const root = scope.resolve(name, true)?.value.type;
  if (root?.kind !== 'STRUCT' || !root.fields.some((field) => sameName(field.name, fields[0]))) return undefined;
  return fields.reduce<Expr>((of, field) => ({ kind: 'field', of, name: field, line: from.line }), {
    kind: 'name',
    name,
    line: from.line,
  });
}

function joinUsing(names: string[], type: Join['type'], left: Source, right: Source): [string, Column[]] {
  const pairs = names.map((name) =>
    [left, right].map(
      (side) =>
        findColumn(side.columns, name) ??
        fail(`Column ${name} in USING clause not found on ${side === left ? 'left' : 'right'} side of join`),
    ),
  );
  const unified = pairs.map(
    (pair) =>
      unify(
        pair.map((column) => column.value),
        'The columns in USING',
      ) as [Typed, Typed],
  );
  const shared = pairs.map((pair, i): Column => {
    const [a, b] = unified[i]!;
    return {
      name: names[i],
      value:
        type === 'FULL' ? { sql: `coalesce(${a.sql}, ${b.sql})`, type: a.type } : pair[type === 'RIGHT' ? 1 : 0]!.value,
    };
  });
  const rest = [...left.columns, ...right.columns].filter((column) => !pairs.some((pair) => pair.includes(column)));
  return [unified.map(([a, b]) => equalSql(a, b)).join(' AND '), [...shared, ...rest]];
}

/** Each join of a query with itself would double its keys. The last are those that keep an array in order. */
const MAX_ORDER_KEYS = 8;

function joinedOrder(left: SortKey[], right: SortKey[]): SortKey[] {
  const keys = [...left, ...right];
  const isWhole = left.length > 0 && right.length > 0 && keys.length <= MAX_ORDER_KEYS;
  return isWhole ? keys : keys.slice(-MAX_ORDER_KEYS).map((key) => ({ ...key, isPartial: true }));
}

function bindJoin(join: Join, outer: Scope): Source {
  const left = bindFrom(join.left, outer);
  const lateral = scopeOver(left, outer);
  const isArray = join.right.kind === 'unnest' || arrayPath(join.right, lateral) !== undefined;
  const right = bindFrom(join.right, isArray && join.type !== 'RIGHT' && join.type !== 'FULL' ? lateral : outer);
  const repeated = right.ranges.find(({ name }) => left.ranges.some((range) => sameName(range.name, name)));
  const isShared = (name: string): boolean => join.using?.some((column) => sameName(column, name)) ?? false;
  if (repeated && !isShared(repeated.name)) fail(`Duplicate table alias ${repeated.name} in the same FROM clause`);
  if (join.type !== 'CROSS' && !join.on && !join.using && !isArray)
    fail(`${join.type} JOIN must have an ON or USING clause`);
  const joined = {
    columns: [...left.columns, ...right.columns],
    pseudocolumns: [...left.pseudocolumns, ...right.pseudocolumns],
    ranges: [...left.ranges, ...right.ranges].filter(({ name, row }) => row.type.kind === 'STRUCT' || !isShared(name)),
    order: joinedOrder(left.order, right.order),
    isPartial: left.isPartial ?? right.isPartial,
  };
  let condition = join.on ? bindCondition(join.on, scopeOver(joined, outer), 'ON') : 'true';
  if (join.using) [condition, joined.columns] = joinUsing(join.using, join.type, left, right);
  const operand = join.right.kind === 'join' ? `(${right.sql})` : right.sql;
  return {
    ...joined,
    sql: `${left.sql} ${join.type} JOIN ${operand}${join.type === 'CROSS' ? '' : ` ON ${condition}`}`,
  };
}

function bindTable(from: From & { kind: 'table' }, scope: Scope): Source {
  const alias = from.alias ?? from.path.at(-1);
  const array = arrayPath(from, scope);
  if (array) return bindUnnest(array, alias, from.offset, scope);
  if (from.offset) fail('WITH OFFSET can only be used with an array');
  const named = scope.tables.get(from.path.join('.').toLowerCase());
  return sourceOf(named ? renamed(scope.binder, named) : openTable(from.path, scope.binder), alias);
}

export function bindFrom(from: From, outer: Scope): Source {
  const scope = plain(outer);
  return atLine(from.line, () => {
    switch (from.kind) {
      case 'table':
        return bindTable(from, scope);
      case 'unnest':
        return bindUnnest(from.array, from.alias, from.offset, scope);
      case 'subquery':
        return sourceOf(scope.binder.query(from.query, scope), from.alias);
      case 'function':
        return sourceOf(callTableFunction(from.call, scope), from.alias);
      case 'join':
        return bindJoin(from, scope);
      case 'pivot':
        return sourceOf(pivotQuery(from, bindFrom(from.input, scope), scope), from.alias);
      case 'unpivot':
        return sourceOf(bindUnpivot(from, bindFrom(from.input, scope), scope), from.alias);
    }
  });
}
