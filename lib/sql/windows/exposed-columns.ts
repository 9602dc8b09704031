// Carries an exposure from one set of columns to another: a query's, a view's or a stored table's.
import type { Column } from '../analysis/tree.ts';
import { keyOf } from '../analysis/walk.ts';
import { CONSTANT, DATA, type Exposure, oneOfValues, type Trace } from './exposure.ts';

export const valuesOf = (rows: Exposure, columns: Column[]): Trace[] =>
  columns.map((one) => rows.values.get(one) ?? DATA);

export const withValues = (rows: Exposure, columns: Column[], valueAt: (index: number) => Trace): Exposure => ({
  ...rows,
  values: new Map(columns.map((column, index) => [column, valueAt(index)])),
});

/** The same rows under other columns. Where some columns are unknown, so are the positions. */
export function relabelled(rows: Exposure, from: Column[], to: Column[]): Exposure {
  const values = valuesOf(rows, from);
  const isAlike = from.length === to.length && from.every(({ isRest }, index) => isRest === to[index]!.isRest);
  const any = isAlike ? undefined : oneOfValues(values);
  return withValues(rows, to, (index) => any ?? values[index]!);
}

/** A stored table's rows, under the columns of one read of it. */
export function readAs(table: Exposure, columns: Column[]): Exposure {
  const any = oneOfValues([...table.values.values()]);
  const others = (): Trace => {
    const named = new Set(columns.flatMap((column) => (column.isRest ? [] : keyOf(column))));
    const values = [...table.values].flatMap(([key, value]) => (named.has(key as string) ? [] : value));
    return values.length > 0 ? oneOfValues(values) : any;
  };
  return withValues(table, columns, (index) => {
    const column = columns[index]!;
    return column.isRest ? others() : (table.values.get(keyOf(column)) ?? table.values.get('*') ?? any);
  });
}

/** The reverse of `readAs`. `names` are the table's columns, in the order of `columns`. */
export function storedAs(rows: Exposure, columns: Column[], names = columns): Exposure {
  const values = new Map<string, Trace>();
  valuesOf(rows, columns).forEach((value, index) => {
    const key = names[index]?.name === undefined ? '*' : keyOf(names[index]);
    values.set(key, oneOfValues([values.get(key) ?? CONSTANT, value]));
  });
  return { ...rows, values };
}
