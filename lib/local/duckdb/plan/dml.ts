import { conform } from '../emit/cast.ts';
import { coerce } from '../bind/coerce.ts';
import { bindFrom } from '../bind/from.ts';
import { emptyScope } from '../bind/routines.ts';
import {
  bindCondition,
  bindExpr,
  isTable,
  newColumn,
  rowOrderSql,
  selectSql,
  type Binder,
  type Column,
  type Found,
  type Relation,
  type Scope,
} from '../bind/scope.ts';
import { asSelected } from '../bind/set-operations.ts';
import { fieldsOf, scopeOver, sourceOf, type Source } from '../bind/source.ts';
import { partitionColumns } from '../bind/tables.ts';
import { NULL, structFrom, valuesOf, type Typed } from '../emit/fragment.ts';
import { fill, refusalSql } from '../functions/definition.ts';
import {
  displayName,
  ingestionUnit,
  PARTITION_TIME,
  physicalName,
  storedColumns,
  type TableEntry,
} from '../catalog.ts';
import { atLine, fail, refuse } from '../../../sql/error.ts';
import type { Assignment, ColumnDeclaration, Expr, StatementOf, Target } from '../tree.ts';
import { pathOf } from '../lower/expressions.ts';
import { parseExprText } from '../lower/statements.ts';
import { sameName, withoutLimits } from '../../../sql/types.ts';
import { identifierSql, literalRowsSql, stringSql } from '../../../sql/values/datum.ts';
import type { Draft } from './plan.ts';

/** Up to this many rows, DuckDB plans a VALUES list faster than it unnests an array. */
const FEW_ROWS = 5;

/** The table that a statement changes. In DuckDB's SQL its alias is `target`. */
export interface Changed extends Found<TableEntry> {
  alias: string;
  stored: ColumnDeclaration[];
  source: Source;
}

const targetValue = ({ name, type }: ColumnDeclaration): Typed => ({
  sql: `target.${identifierSql(name)}`,
  type: withoutLimits(type),
});

export function openTarget({ path, alias = path.at(-1)! }: Target, draft: Draft): Changed {
  const found = draft.lookup.table(path);
  if (!isTable(found)) fail(`${displayName(found.key)} is a view, which cannot be changed`);
  draft.writes.set(found.key, found.entry);
  const columns = found.entry.columns.map((column) => ({ name: column.name, value: targetValue(column) }));
  const pseudocolumns = partitionColumns(found.entry, `target.${PARTITION_TIME}`);
  const source = sourceOf({ sql: '', columns, pseudocolumns, order: [] }, alias);
  return {
    ...found,
    alias,
    stored: storedColumns(found.entry),
    source: { ...source, sql: `${physicalName(found.key)} target` },
  };
}

export const beside = (a: Source, b: Source): Omit<Source, 'sql'> => ({
  columns: [...a.columns, ...b.columns],
  pseudocolumns: [...a.pseudocolumns, ...b.pseudocolumns],
  ranges: [...a.ranges, ...b.ranges],
  order: [],
});

/** The columns of a query as a table or a result has them. */
export function columnsOf({ columns, isValueTable }: Relation): Column[] {
  return isValueTable && columns[0]!.value.type.kind === 'STRUCT' ? fieldsOf(columns[0]!.value) : columns;
}

const fitted = (value: Typed, { name, type }: ColumnDeclaration): Typed =>
  coerce(value, withoutLimits(type), `The value for column ${name}`);

export function storedSql(value: Typed, column: ColumnDeclaration): string {
  const { name, type, required } = column;
  const { sql } = conform(fitted(value, column), type, true);
  return required ? `coalesce(${sql}, error(${stringSql(`Required field ${name} cannot be null`)}))` : sql;
}

export const defaultOf = (column: ColumnDeclaration, scope: Scope): Typed =>
  column.default ? bindExpr(parseExprText(column.default), emptyScope(scope.binder)) : NULL;

/** Undefined for DEFAULT. */
export const bindValue = (expr: Expr, scope: Scope): Typed | undefined =>
  expr.kind === 'default' ? undefined : bindExpr(expr, scope);

/** As `storedSql`, for a row that DML writes. */
function writtenSql(value: Typed, column: ColumnDeclaration, { entry }: Changed): string {
  const sql = storedSql(value, column);
  if (column.name !== PARTITION_TIME) return sql;
  const refusal = refusalSql(`A ${PARTITION_TIME} that is not the start of a partition`);
  return fill(`CASE WHEN $1 = date_trunc('${ingestionUnit(entry)}', $1) THEN $1 ELSE ${refusal} END`, [
    { sql, type: column.type },
  ]);
}

/** The list of columns for the rows of `rowSql`. */
export const insertedNames = ({ stored }: Changed): string =>
  `(${stored.map(({ name }) => identifierSql(name)).join(', ')})`;

/** Turns the values for the columns `names` into one for every stored column. An undefined value is DEFAULT. */
export function rowFitter(
  table: Changed,
  names: string[] | undefined,
  scope: Scope,
): (values: (Typed | undefined)[]) => Typed[] {
  const listed = names ?? table.entry.columns.map(({ name }) => name);
  const positions = new Map<ColumnDeclaration, number>();
  const byName = new Map(table.stored.map((column) => [column.name.toLowerCase(), column]));
  for (const [i, name] of listed.entries()) {
    const column =
      byName.get(name.toLowerCase()) ?? fail(`Column ${name} is not present in table ${displayName(table.key)}`);
    if (positions.has(column)) fail(`INSERT has columns with duplicate name: ${name}`);
    positions.set(column, i);
  }
  return (values) => {
    if (listed.length !== values.length)
      fail(`Inserted row has wrong column count; Has ${values.length}, expected ${listed.length}`);
    return table.stored.map((column) =>
      fitted(values[positions.get(column) ?? -1] ?? defaultOf(column, scope), column),
    );
  };
}

export const rowSql = (row: Typed[], table: Changed): string =>
  row.map((value, i) => writtenSql(value, table.stored[i]!, table)).join(', ');

function valuesSql(rows: Typed[][], table: Changed, binder: Binder): string {
  const literals = rows.length > FEW_ROWS ? rows.map(valuesOf) : [undefined];
  if (!literals.every((row) => row !== undefined))
    return `VALUES ${rows.map((row) => `(${rowSql(row, table)})`).join(', ')}`;
  const columns = rows[0]!.map(({ type }) => newColumn(binder, type));
  return selectSql([rowSql(columns, table)], { sql: literalRowsSql(literals, columns) });
}

export function planInsert({ target, columns, input }: StatementOf<'insert'>, draft: Draft): void {
  const { scope } = draft;
  const table = openTarget(target, draft);
  const fit = rowFitter(table, columns, scope);
  let rows: string;
  if (Array.isArray(input)) {
    const bindRow = (row: Expr[]): Typed[] =>
      atLine(row[0]?.line ?? 1, () => fit(row.map((expr) => bindValue(expr, scope))));
    rows = valuesSql(input.map(bindRow), table, scope.binder);
  } else {
    const relation = scope.binder.query(input, scope);
    const isSpread = (columns ?? table.entry.columns).length > 1;
    const values = (isSpread ? columnsOf(relation) : relation.columns).map(asSelected);
    rows = selectSql([rowSql(fit(values), table)], relation) + rowOrderSql(relation);
  }
  draft.steps.push({ sql: `INSERT INTO ${physicalName(table.key)} ${insertedNames(table)} ${rows}`, counts: true });
}

function replaceField(old: Typed, path: string[], value: Typed): Typed {
  if (path.length === 0) return coerce(value, old.type, 'The value assigned');
  const fields = fieldsOf(old);
  const changed = fields.find(({ name }) => sameName(name, path[0])) ?? fail(`Field name ${path[0]} does not exist`);
  const { sql } = structFrom(
    fields.map((field) =>
      field === changed ? { ...field, value: replaceField(field.value, path.slice(1), value) } : field,
    ),
  );
  return {
    sql: `(CASE WHEN ${old.sql} IS NULL THEN error('Cannot set field of NULL STRUCT') ELSE ${sql} END)`,
    type: old.type,
  };
}

export function assignmentsSql(table: Changed, assignments: Assignment[], scope: Scope): string {
  const updated = new Map<ColumnDeclaration, Typed>();
  const paths: string[] = [];
  for (const { target, value } of assignments) {
    atLine(target.line, () => {
      const written = pathOf(target) ?? refuse('Assigning to an element of an array');
      const [name, ...fields] = written.length > 1 && sameName(written[0], table.alias) ? written.slice(1) : written;
      const column = table.stored.find((stored) => sameName(stored.name, name)) ?? fail(`Unrecognized name: ${name}`);
      const path = `${[name, ...fields].join('.').toLowerCase()}.`;
      if (paths.some((other) => other.startsWith(path) || path.startsWith(other)))
        fail(`Update item ${written.join('.')} assigned more than once`);
      paths.push(path);
      const old = updated.get(column) ?? targetValue(column);
      updated.set(column, replaceField(old, fields, bindValue(value, scope) ?? defaultOf(column, scope)));
    });
  }
  return [...updated]
    .map(([column, value]) => `${identifierSql(column.name)} = ${writtenSql(value, column, table)}`)
    .join(', ');
}

/** DuckDB's number for a row of the table. */
export const rowIdSql = ({ entry }: Changed): string =>
  entry.columns.some(({ name }) => sameName(name, 'rowid'))
    ? refuse('DML with a join on a table that has a column named rowid')
    : 'target.rowid';

/** DuckDB would pick one of several matches. */
export function oneMatchSql(table: Changed, source: Source, condition: string): string {
  const problem = "error('UPDATE/MERGE must match at most one source row for each target row')";
  return `SELECT ${problem} FROM ${table.source.sql}, (SELECT * FROM ${source.sql}) WHERE ${condition} GROUP BY ${rowIdSql(table)} HAVING count(*) > 1`;
}

export function planUpdate({ target, set, from, where }: StatementOf<'update'>, draft: Draft): void {
  const table = openTarget(target, draft);
  const source = from && bindFrom(from, draft.scope);
  const scope = scopeOver(source ? beside(table.source, source) : table.source, draft.scope);
  const condition = bindCondition(where, scope, 'WHERE');
  if (source) draft.steps.push({ sql: oneMatchSql(table, source, condition) });
  const joined = source ? ` FROM (SELECT * FROM ${source.sql})` : '';
  draft.steps.push({
    sql: `UPDATE ${table.source.sql} SET ${assignmentsSql(table, set, scope)}${joined} WHERE ${condition}`,
    counts: true,
  });
}

export function planDelete(statement: StatementOf<'delete' | 'truncate'>, draft: Draft): void {
  const { source } = openTarget(statement.target, draft);
  const condition =
    statement.kind === 'delete' ? bindCondition(statement.where, scopeOver(source, draft.scope), 'WHERE') : 'true';
  draft.steps.push({ sql: `DELETE FROM ${source.sql} WHERE ${condition}`, counts: true });
}
