import type { Column, NamedQuery } from '../../../sql/analysis/tree.ts';
import { isVolatile, orderSql, type Fragment, type SortKey } from '../fragments/fragment.ts';
import { newColumn, newName, setColumns, type Emitter, type Relation, type Rows } from './emitter.ts';

// The pieces that DuckDB's queries are put together from.

export const rowsOf = (query: string, order: SortKey[] = []): Rows => ({ from: `(${query})`, query, order });

export const selectSql = (list: string[], { from, where }: Rows): string =>
  `SELECT ${list.join(', ')} FROM ${from}${where ? ` WHERE ${where}` : ''}`;

/** The rows as one item of a FROM clause. */
export const itemSql = (rows: Rows): string => (rows.query && !rows.where ? rows.from : `(${selectSql(['*'], rows)})`);

export function filtered(rows: Rows, where: string): Rows {
  return { from: rows.where ? itemSql(rows) : rows.from, where, order: rows.order };
}

export const rowOrderSql = ({ order }: Rows): string => (order[0]?.isPartial ? '' : orderSql(order));

/** The columns that one level of a query computes for the levels above it. */
export class SelectList {
  readonly items: string[] = [];
  private readonly emitter: Emitter;
  private readonly columns = new Map<string, Fragment>();

  constructor(emitter: Emitter) {
    this.emitter = emitter;
  }

  /** The column that holds `value`. The same SQL twice shares one, unless it is random. */
  add(value: Fragment): Fragment {
    const known = isVolatile(value) ? undefined : this.columns.get(value.sql);
    return known ? { ...known, type: value.type } : this.addUnique(value);
  }

  addUnique(value: Fragment): Fragment {
    const column = newColumn(this.emitter, value.type);
    this.columns.set(value.sql, column);
    this.items.push(`${value.sql} AS ${column.sql}`);
    return column;
  }

  addKeys(keys: SortKey[]): SortKey[] {
    return keys.map((key) => ({ ...key, value: this.add(key.value) }));
  }

  /** The rows with these columns beside their own. */
  extend(rows: Rows): Rows {
    return this.items.length > 0 ? rowsOf(selectSql(['*', ...this.items], rows), rows.order) : rows;
  }
}

/** A new level with only these values and the order, under new names. `wrap` adds clauses to its query. */
export function select(
  values: Fragment[],
  rows: Rows,
  emitter: Emitter,
  wrap = (query: string): string => query,
): Relation {
  const list = new SelectList(emitter);
  const columns = values.map((value) => list.add(value));
  const order = list.addKeys(rows.order);
  // DuckDB needs a column, though a count of the rows does not.
  const query = selectSql(list.items.length > 0 ? list.items : ['1'], rows);
  return { ...rowsOf(wrap(query), order), values: columns };
}

/** As `select`, where the values are those of `columns`. */
export function selectAs(
  columns: Column[],
  values: Fragment[],
  rows: Rows,
  emitter: Emitter,
  wrap?: (query: string) => string,
): Rows {
  const relation = select(values, rows, emitter, wrap);
  setColumns(emitter, columns, relation.values);
  return relation;
}

/** Gives the entry of a WITH clause that makes `given` the rows of `named`. */
export function defineQuery(named: NamedQuery, given: Relation, emitter: Emitter): string {
  const id = newName(emitter);
  const { query, values, order } = given.query && !given.where ? given : select(given.values, given, emitter);
  emitter.queries.set(named, { from: id, order, values });
  return `${id} AS (${query})`;
}
