import type { Entry, TableEntry } from '../catalog.ts';
import { atLine } from '../../../sql/error.ts';
import type { Call, Expr, Query } from '../tree.ts';
import { BOOL, type Type } from '../../../sql/types.ts';
import { coerce } from './coerce.ts';
import type { Typed } from '../emit/fragment.ts';

export interface Found<Kind = Entry> {
  key: string;
  entry: Kind;
}

/** What a statement can see of its warehouse and its script. */
export interface Environment {
  /** Microseconds since 1970, fixed for the statement. */
  now: bigint;
  table(path: string[]): Found;
  /** The tables and views whose names start with the last part of `path`. */
  tablesFrom(path: string[]): Found[];
  routine(path: string[]): Found | undefined;
  variable(name: string): Typed | undefined;
  parameter(name: string): Typed | undefined;
  system(name: string): Typed;
}

export interface Column {
  name: string | undefined;
  value: Typed;
  /** The expression selected, whose being a literal still counts in a UNION or an INSERT. */
  origin?: Typed;
}

export interface SortKey {
  value: Typed;
  descending?: boolean;
  nulls?: 'FIRST' | 'LAST';
  /** It orders one side of a join only: enough to keep an array's elements in order, but not worth a sort of all rows. */
  isPartial?: boolean;
}

/** A query. Each column has a name of its own in the whole statement, so none needs a qualifier. */
export interface Relation {
  sql: string;
  columns: Column[];
  /**
   * Further columns that put its rows in order: those of ORDER BY, or the positions in an array or in a list of
   * literal rows. BigQuery promises less, but keeps such orders on small data, and people rely on it.
   */
  order: SortKey[];
  /** Each row is the value of its one column. */
  isValueTable?: boolean;
  /** BigQuery has more columns than these, so `*` is refused. */
  isPartial?: boolean;
}

export interface Grouping {
  /** From the SQL of a key, before grouping, to its column after. */
  keys: Map<string, Typed>;
  /** The column of the key that `expr` repeats, if it does. */
  match(expr: Expr, scope: Scope): Typed | undefined;
}

export interface Resolution {
  value: Typed;
  /** The name belongs to rows that have been grouped, so it must lead to a key. */
  grouping?: Grouping;
}

/** Serves one statement. Its methods are how the parts of the binder call each other. */
export interface Binder {
  environment: Environment;
  /** How many names have been made. */
  count: number;
  /** The views and routines being expanded. */
  expanding: string[];
  expr(expr: Expr, scope: Scope): Typed;
  query(query: Query, scope: Scope): Relation;
}

export interface Scope {
  binder: Binder;
  /** `isQualifier` says that a field follows the name. */
  resolve: (name: string, isQualifier?: boolean) => Resolution | undefined;
  /** Tables from WITH and table parameters, by lower-case name. */
  tables: ReadonlyMap<string, Relation>;
  grouping?: Grouping;
  /** Names are taken as they were before this grouping. */
  ungrouped?: Grouping;
  aggregate?: (call: Call, scope: Scope) => Typed;
  window?: (call: Call, scope: Scope) => Typed;
}

/** No table has a column whose name holds an at sign. */
export const newName = (binder: Binder): string => `"@${binder.count++}"`;

/** For a lambda's parameter. */
export const newVariable = (binder: Binder): string => `"@${binder.count++}v"`;

/** The numbers of the names in some SQL, which tell when each was made. */
export const namesIn = (sql: string): number[] => Array.from(sql.matchAll(/"@(\d+)"/g), ([, id]) => Number(id));

export const newColumn = (binder: Binder, type: Type): Typed => ({ sql: newName(binder), type });

export const bindExpr = (expr: Expr, scope: Scope): Typed => scope.binder.expr(expr, scope);

export const bindCondition = (expr: Expr, scope: Scope, clause: string): string =>
  atLine(expr.line, () => coerce(bindExpr(expr, scope), BOOL, clause).sql);

/** The same names and tables, where no aggregate or window function may stand. */
export const plain = ({ binder, resolve, tables, ungrouped }: Scope): Scope => ({ binder, resolve, tables, ungrouped });

export function withNames(scope: Scope, names: Map<string, Typed>): Scope {
  const resolve: Scope['resolve'] = (name, isQualifier) => {
    const value = names.get(name.toLowerCase());
    return value ? { value } : scope.resolve(name, isQualifier);
  };
  return { ...scope, resolve };
}

/** NULL sorts first, and NaN next. */
export function orderSql(keys: SortKey[], placesNaN = true): string {
  const terms = keys.flatMap(({ value, descending, nulls }) => {
    const direction = ` ${descending ? 'DESC' : 'ASC'} NULLS ${nulls ?? (descending ? 'LAST' : 'FIRST')}`;
    const term = value.sql + direction;
    return placesNaN && value.type.kind === 'FLOAT64' ? [`NOT isnan(${value.sql})${direction}`, term] : [term];
  });
  return terms.length > 0 ? ` ORDER BY ${terms.join(', ')}` : '';
}

export const rowOrderSql = ({ order }: Relation): string => (order[0]?.isPartial ? '' : orderSql(order));

export const selectSql = (list: string[], { sql }: { sql: string }): string =>
  `SELECT ${list.join(', ')} FROM (${sql})`;

/** The same rows under new column names, so that it can be used twice in one FROM. */
export function renamed(binder: Binder, relation: Relation): Relation {
  const list: string[] = [];
  const rename = (old: Typed): Typed => {
    const value = newColumn(binder, old.type);
    list.push(`${old.sql} AS ${value.sql}`);
    return value;
  };
  const columns = relation.columns.map(({ name, value }) => ({ name, value: rename(value) }));
  const order = relation.order.map((key) => ({ ...key, value: rename(key.value) }));
  return { ...relation, sql: selectSql(list, relation), columns, order };
}

export const isTable = (found: Found): found is Found<TableEntry> => found.entry.kind === 'TABLE';
