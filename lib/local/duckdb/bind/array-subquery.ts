import { AGGREGATES } from '../functions/index.ts';
import type { Call, ExprOf, Query, Select } from '../tree.ts';
import { arrayOf, BOOL, INT64, sameName, structOf, type Type } from '../../../sql/types.ts';
import { bindAggregate, bindCount } from './aggregates.ts';
import { arrayPath } from './from.ts';
import { bindCondition, bindExpr, newVariable, plain, type Scope } from './scope.ts';
import { expandItems, hasAggregate, hasCall } from './select-items.ts';
import { NO_COLUMNS, scopeOver, sourceOf, type Source } from './source.ts';
import { fieldAt, hasSubquery, shareOnce, structFrom, type Typed } from '../emit/fragment.ts';

// A simple subquery over one array, such as (SELECT value FROM UNNEST(params) WHERE key = 'a'), becomes list
// functions. DuckDB would make a join of it, which runs slowly and, with dozens in one SELECT, takes minutes to plan.

const PLAIN_AGGREGATES = /^(ANY_VALUE|ARRAY_AGG|AVG|BIT_(AND|OR|XOR)|COUNT|COUNTIF|LOGICAL_(AND|OR)|MAX|MIN|SUM)$/i;

const isElaborate = (call: Call): boolean =>
  !!(call.over ?? call.distinct ?? call.orderBy ?? call.limit ?? call.having) ||
  (AGGREGATES.has(call.name.toUpperCase()) && !PLAIN_AGGREGATES.test(call.name));

function isSimple(
  { with: tables, orderBy = [], limit, offset }: Query,
  select: Select,
  offsetName: string | undefined,
): boolean {
  const hasClauses = tables || offset || select.distinct || select.groupBy || select.having || select.qualify;
  if (hasClauses || hasCall(select.items, isElaborate)) return false;
  if (hasAggregate(select.items))
    return !limit && orderBy.length === 0 && select.items.every((item) => 'value' in item);
  const isAlias = select.items.some((item) => 'value' in item && sameName(item.alias, offsetName));
  return orderBy.every(
    ({ value, descending }) => value.kind === 'name' && sameName(value.name, offsetName) && !descending && !isAlias,
  );
}

/** The array's rows as a list, and the names that they offer to a lambda whose parameter is `row`. */
function rowsOf(
  array: Typed,
  element: Type,
  row: string,
  alias: string | undefined,
  offsetName: string | undefined,
): [string, Source] {
  const pair = { sql: row, type: structOf([element, INT64].map((type) => ({ name: undefined, type }))) };
  const value = offsetName ? fieldAt(pair, 0) : { sql: row, type: element };
  const source = sourceOf({ sql: '', columns: [{ name: alias, value }], order: [], isValueTable: true }, alias);
  if (!offsetName) return [array.sql, source];
  source.columns.push({ name: offsetName, value: fieldAt(pair, 1) });
  return [`list_transform(${array.sql}, lambda e, i: {f0: e, f1: i::BIGINT - 1})`, source];
}

/** The select list as one value; undefined if it has several columns. */
function bindResult(select: Select, source: Source, scope: Scope): Typed | undefined {
  const columns = expandItems(select, source, scope, (value) => value).map((item) => ({
    name: item.name,
    value: item.bind(scope),
  }));
  const result = select.as === 'STRUCT' ? structFrom(columns) : columns.length === 1 ? columns[0]!.value : undefined;
  return result && { sql: result.sql, type: result.type };
}

function aggregatingScope(source: Source, outer: Scope, row: string, list: string): Scope {
  const aggregate = (call: Call): Typed =>
    bindAggregate(call, {
      scope: scopeOver(source, outer),
      stage: { add: (value) => value },
      order: [],
      complete(sql, filter) {
        const [, name, value] = /^(\w+)\((.*)\)$/s.exec(sql)!;
        const kept = filter ? `list_filter(${list}, lambda ${row}: ${filter})` : list;
        return `list_aggregate(list_transform(${kept}, lambda ${row}: ${value === '*' ? 'true' : value}), '${name}')`;
      },
    });
  return { ...scopeOver(source, outer, { keys: new Map(), match: () => undefined }), aggregate };
}

/** `(SELECT 1 / x)` is just its expression. As a join, DuckDB would run it even in a branch that is not taken. */
function lowerRowless({ as, query }: ExprOf<'subquery'>, scope: Scope): Typed | undefined {
  const select = query.body;
  if (as !== 'scalar' || select.kind !== 'select' || select.from || select.where || query.limit) return undefined;
  if (!isSimple(query, select, undefined) || hasAggregate(select.items)) return undefined;
  return select.items.every((item) => 'value' in item)
    ? bindResult(select, { ...NO_COLUMNS, sql: '' }, plain(scope))
    : undefined;
}

/** Undefined when the subquery is not that simple. */
export const lowerSubquery = (subquery: ExprOf<'subquery'>, scope: Scope): Typed | undefined =>
  lowerRowless(subquery, scope) ?? lowerOverArray(subquery, scope);

function lowerOverArray({ as, query }: ExprOf<'subquery'>, given: Scope): Typed | undefined {
  const [select, outer] = [query.body, plain(given)];
  const from = select.kind === 'select' ? select.from : undefined;
  if (
    select.kind !== 'select' ||
    (from?.kind !== 'unnest' && from?.kind !== 'table') ||
    !isSimple(query, select, from.offset)
  )
    return undefined;
  const expr = from.kind === 'unnest' ? from.array : arrayPath(from, outer);
  const array = expr && bindExpr(expr, outer);
  if (array?.type.kind !== 'ARRAY') return undefined;
  const [row, list] = [newVariable(outer.binder), newVariable(outer.binder)];
  const [all, source] = rowsOf(
    array,
    array.type.element,
    row,
    from.alias ?? (from.kind === 'table' ? from.path.at(-1) : undefined),
    from.offset,
  );
  const scope = scopeOver(source, outer);
  const condition = select.where && bindCondition(select.where, scope, 'WHERE');
  const isAggregating = hasAggregate(select.items);
  const result = bindResult(select, source, isAggregating ? aggregatingScope(source, outer, row, list) : scope);
  if (!result || hasSubquery(result.sql + condition) || (as === 'array' && result.type.kind === 'ARRAY'))
    return undefined;

  let rows = `coalesce(${condition ? `list_filter(${all}, lambda ${row}: ${condition})` : all}, [])`;
  if (query.limit) rows += `[:${bindCount(query.limit, outer, 'LIMIT')}]`;
  if (as === 'exists') return { sql: isAggregating ? 'true' : `(len(${rows}) > 0)`, type: BOOL };
  const values = isAggregating
    ? `list_transform([${rows}], lambda ${list}: ${result.sql})`
    : `list_transform(${rows}, lambda ${row}: ${result.sql})`;
  if (as === 'array') return { sql: values, type: arrayOf(result.type) };
  const only = ({ sql }: Typed): string =>
    `CASE WHEN len(${sql}) > 1 THEN error('Scalar subquery produced more than one element') ELSE ${sql}[1] END`;
  return {
    sql: isAggregating ? `${values}[1]` : shareOnce({ sql: values, type: arrayOf(result.type) }, only),
    type: result.type,
  };
}
