import { fail } from '../../../sql/error.ts';
import type { QueryBody, SetOperation } from '../tree.ts';
import { INT64, isGroupable, sameName, typeName, type Type } from '../../../sql/types.ts';
import { literalRowsSql } from '../../../sql/values/datum.ts';
import { cast } from '../emit/cast.ts';
import { coercionCost, supertype } from './coerce.ts';
import { newColumn, selectSql, type Binder, type Column, type Relation } from './scope.ts';
import { findColumn } from './source.ts';
import { constant, fieldAt, NULL, valuesOf, type Typed } from '../emit/fragment.ts';

/** A column as its next user sees it: a selected literal still coerces as one, also as a field of a STRUCT. */
export function asSelected({ value, origin }: Column): Typed {
  if (origin?.literal || origin?.value !== undefined) return origin;
  if (!origin?.parts || value.type.kind !== 'STRUCT') return value;
  return {
    ...value,
    parts: origin.parts.map((part, i) => asSelected({ name: undefined, value: fieldAt(value, i), origin: part })),
  };
}

function matchByName({ mode, columns }: NonNullable<SetOperation['byName']>, inputs: Relation[]): Column[][] {
  const lists = inputs.map((input) =>
    input.columns.flatMap(
      ({ name }) =>
        name ??
        (columns && mode !== 'STRICT' ? [] : fail('BY NAME and CORRESPONDING need every column to have a name')),
    ),
  );
  const isIn = (list: string[], name: string): boolean => list.some((other) => sameName(other, name));
  const all = lists.flat().filter((name, i, names) => !isIn(names.slice(0, i), name));
  const common = all.filter((name) => lists.every((list) => isIn(list, name)));
  const allowed = { STRICT: common, INNER: common, LEFT: lists[0]!, FULL: all }[mode];
  const names = columns ?? (mode === 'STRICT' ? all : allowed);
  const missing = [...names, ...(mode === 'STRICT' ? all : [])].find(
    (name) => !isIn(allowed, name) || !isIn(names, name),
  );
  if (missing ?? names.length === 0)
    fail(`The queries of a set operation by name do not all have ${missing ?? 'a common column'}`);
  return inputs.map((input) =>
    names.map((name) => findColumn(input.columns, name) ?? { name, value: NULL, origin: NULL }),
  );
}

export function fitColumns(columns: Column[], types: Type[], what: string): Typed[] {
  if (columns.length !== types.length)
    fail(`${what} have mismatched column counts: ${types.length} and ${columns.length}`);
  return columns.map((column, i) => {
    const [value, type] = [asSelected(column), types[i]!];
    if (coercionCost(value, type) < Infinity) return cast(value, type);
    return fail(
      `Column ${i + 1} of ${what.toLowerCase()} has incompatible types: ${typeName(type)}, ${typeName(value.type)}`,
    );
  });
}

const isOneRow = (body: QueryBody): boolean =>
  body.kind === 'query' ? isOneRow(body.body) : body.kind === 'select' && !body.from;

const isBare = (body: QueryBody): boolean =>
  body.kind === 'select' && !body.from && !body.where && !body.groupBy && !body.having && !body.qualify;

/** Halves, so that thousands of literal rows do not nest thousands deep. */
function unionAll(selects: string[]): string {
  const half = selects.length >> 1;
  return half === 0
    ? selects[0]!
    : `(${unionAll(selects.slice(0, half))}) UNION ALL (${unionAll(selects.slice(half))})`;
}

export function bindSetOperation(operation: SetOperation, inputs: Relation[], binder: Binder): Relation {
  const { operator, byName } = operation;
  const what = `Queries in ${operator}`;
  const rows = byName ? matchByName(byName, inputs) : inputs.map((input) => input.columns);
  const columns = rows[0]!.map((first, i): Column => {
    const values = rows.flatMap((row) => (row[i] ? [asSelected(row[i])] : []));
    const type = supertype(values) ?? (values.find((value) => !value.untyped) ?? first.value).type;
    if (operator !== 'UNION ALL' && !isGroupable(type))
      fail(`Column ${i + 1} in ${operator} has type ${typeName(type)}, which cannot be compared`);
    return {
      name: first.name,
      value: newColumn(binder, type),
      origin: values.every((value) => value === NULL) ? NULL : undefined,
    };
  });
  const position = operator === 'UNION ALL' && operation.inputs.every(isOneRow) ? newColumn(binder, INT64) : undefined;
  const types = columns.map(({ value }) => value.type);
  const shape = { columns, order: position ? [{ value: position }] : [], isValueTable: inputs[0]!.isValueTable };
  const fitted = rows.map((row, i) => [
    ...fitColumns(row, types, what),
    ...(position ? [constant(BigInt(i), INT64)] : []),
  ]);
  const names = [...columns.map(({ value }) => value), ...(position ? [position] : [])];
  const literals = fitted.map(valuesOf);
  if (operation.inputs.every(isBare) && operator === 'UNION ALL' && literals.every((row) => row !== undefined))
    return { ...shape, sql: literalRowsSql(literals, names) };
  const selects = fitted.map((row, i) =>
    selectSql(
      row.map(({ sql }, at) => `${sql} AS ${names[at]!.sql}`),
      inputs[i]!,
    ),
  );
  const sql =
    operator === 'UNION ALL'
      ? unionAll(selects)
      : selects.map((select) => `(${select})`).join(` ${operator.replace(' DISTINCT', '')} `);
  return { ...shape, sql };
}
