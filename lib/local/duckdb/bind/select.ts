import { atLine, fail } from '../../../sql/error.ts';
import type { Ordering, Select } from '../tree.ts';
import { isGroupable, typeName } from '../../../sql/types.ts';
import { bindAggregate, bindWindow, sortKey } from './aggregates.ts';
import { bindFrom } from './from.ts';
import { firstPosition, Groups } from './grouping.ts';
import {
  bindCondition,
  bindExpr,
  namesIn,
  newName,
  type Column,
  type Relation,
  type Scope,
  type SortKey,
} from './scope.ts';
import { expandItems, hasAggregate, hasWindow, itemNamed, referencedItem, type Item } from './select-items.ts';
import { NO_COLUMNS, scopeOver, type Source } from './source.ts';
import { Stage } from './stage.ts';
import { hasSubquery, isRepeatable, isVolatile, structFrom, type Typed } from '../emit/fragment.ts';

// A SELECT becomes levels of DuckDB subqueries, in the order of evaluation: FROM and WHERE, groups, values to be
// computed once, HAVING, the arguments of window functions, window functions, QUALIFY, and the select list.

const where = (from: string, condition: string | undefined): string =>
  condition ? `(SELECT * FROM ${from} WHERE ${condition})` : from;

/** In HAVING, QUALIFY and ORDER BY, the alias of a select item hides a column. */
function withAliases(scope: Scope, items: Item[], probe: Scope, valueOf: (item: Item) => Typed): Scope {
  const resolve: Scope['resolve'] = (name, isQualifier) => {
    const item = itemNamed(name, items, probe);
    const value = item && valueOf(item);
    const hides = value && (!isQualifier || value.type.kind === 'STRUCT' || value.type.kind === 'JSON');
    return hides ? { value } : scope.resolve(name, isQualifier);
  };
  return { ...scope, resolve };
}

/** Accepts anything, and is used only to learn types. */
function probeScope(rows: Scope, select: Select): Scope {
  const stage = new Stage(rows.binder);
  const scope: Scope = {
    ...rows,
    aggregate: (call) => bindAggregate(call, { scope: rows, stage, order: [] }),
    window: (call) => bindWindow(call, { scope, stage, order: [] }, select.windows),
  };
  return scope;
}

interface Projection {
  select: Select;
  from: string;
  columns: Column[];
  /** Of ORDER BY. Ties keep the order of the input. */
  keys: SortKey[];
  inputOrder: SortKey[];
}

function project({ select, from, columns: selected, keys, inputOrder }: Projection, output: Stage): Relation {
  const columns = selected.map(({ name, value }) => ({ name, value: output.add(value, true), origin: value }));
  const order = [...keys, ...(select.distinct ? [] : inputOrder)].map((key) => ({
    ...key,
    value: output.add(key.value),
  }));
  const body = (): string => `${output.list.join(', ')} FROM ${from}`;
  if (!select.distinct) return { sql: `SELECT ${body()}`, columns, order };
  const unfit = columns.find(({ value }) => !isGroupable(value.type));
  if (unfit) fail(`Column ${unfit.name ?? ''} of type ${typeName(unfit.value.type)} cannot be used in SELECT DISTINCT`);
  const first = keys.length === 0 && firstPosition(inputOrder);
  if (!first) return { sql: `SELECT DISTINCT ${body()}`, columns, order };
  order.push({ value: output.add(first, true) });
  return { sql: `SELECT ${body()} GROUP BY ${columns.map((_, i) => i + 1).join(', ')}`, columns, order };
}

function checkVisible(keys: SortKey[], values: Typed[], firstName: number): void {
  const longestFirst = values.map(({ sql }) => sql).sort((a, b) => b.length - a.length);
  for (const { value } of keys) {
    const rest = longestFirst.reduce((sql, selected) => sql.replaceAll(selected, ''), value.sql);
    if (!hasSubquery(rest) && namesIn(rest).some((id) => id >= firstName)) {
      fail('ORDER BY references a column which is not visible after SELECT DISTINCT');
    }
  }
}

function shape(select: Select, columns: Column[]): Column[] {
  if (select.as === 'STRUCT') return [{ name: undefined, value: structFrom(columns) }];
  if (select.as === 'VALUE' && columns.length > 1) fail('SELECT AS VALUE query must have exactly one column');
  return columns;
}

export function bindSelect(select: Select, outer: Scope, orderBy: Ordering[] = []): Relation {
  const { binder } = outer;
  const firstName = binder.count;
  const source: Source = select.from
    ? bindFrom(select.from, outer)
    : { ...NO_COLUMNS, sql: `(SELECT 1 AS ${newName(binder)})` };
  const rows = scopeOver(source, outer);
  const filter = select.where && bindCondition(select.where, rows, 'WHERE');
  const [once, windowInput, windows] = [new Stage(binder), new Stage(binder), new Stage(binder)];
  const probe = probeScope(rows, select);
  const isGrouped =
    select.groupBy ?? hasAggregate([select.items, select.having, select.qualify, select.windows, orderBy]);
  if (select.having && !isGrouped)
    fail('The HAVING clause requires GROUP BY or aggregation to be present', select.having.line);
  const hoist = (value: Typed): Typed =>
    isGrouped || windows.list.length > 0 || isRepeatable(value) ? value : once.add(value, true);
  const items = expandItems(select, source, probe, hoist);
  const groups = isGrouped ? new Groups(select.groupBy, items, rows, source.order) : undefined;
  const inputOrder = groups?.order ?? source.order;

  const complete = (base: Scope, ungrouped: Scope): Scope => ({
    ...base,
    aggregate: groups && ((call, scope) => groups.aggregate(call, ungrouped, scope)),
    window: (call, scope) =>
      windows.add(
        bindWindow(
          call,
          { scope: { ...scope, window: undefined }, stage: windowInput, order: inputOrder },
          select.windows,
        ),
      ),
  });
  const grouped = groups ? scopeOver(source, outer, groups) : rows;
  const listScope = complete(grouped, rows);
  const values = new Map(
    items.map((item) => {
      const value = groups?.items.get(item) ?? atLine(item.line, () => item.bind(listScope));
      return [item, isVolatile(value.sql) && !hasWindow(item.expr) ? once.add(value, true) : value];
    }),
  );
  const selected = (item: Item): Typed => ({ sql: values.get(item)!.sql, type: values.get(item)!.type });
  const late = complete(
    withAliases(grouped, items, probe, selected),
    withAliases(rows, items, probe, (item) => item.bind(rows)),
  );
  const having = select.having && bindCondition(select.having, { ...late, window: undefined }, 'HAVING');
  const qualify = select.qualify && bindCondition(select.qualify, late, 'QUALIFY');
  if (qualify && windows.list.length === 0)
    fail('The QUALIFY clause requires an analytic function to be present', select.qualify!.line);
  const keys = orderBy.map((key) =>
    atLine(key.value.line, () => {
      const item = referencedItem(key.value, items, probe);
      return sortKey(item ? selected(item) : bindExpr(key.value, late), key);
    }),
  );

  let from = where(source.sql, filter);
  from = where(once.over(groups?.over(from) ?? from), having);
  from = where(windows.over(windowInput.over(from)), qualify);
  const columns = shape(
    select,
    items.map((item) => ({ name: item.name, value: values.get(item)! })),
  );
  if (select.distinct) checkVisible(keys, [...values.values()], firstName);
  return {
    ...project({ select, from, columns, keys, inputOrder }, new Stage(binder)),
    isValueTable: select.as !== undefined,
  };
}
