import { coerce } from '../bind/coerce.ts';
import { emptyScope } from '../bind/routines.ts';
import {
  bindCondition,
  bindExpr,
  isTable,
  newColumn,
  rowOrderSql,
  selectSql,
  withNames,
  type Column,
} from '../bind/scope.ts';
import { asSelected } from '../bind/set-operations.ts';
import { scopeOver } from '../bind/source.ts';
import { openFound, type TableRelation } from '../bind/tables.ts';
import {
  displayName,
  ingestionUnit,
  isTemporary,
  physicalName,
  storedColumns,
  type Entry,
  type TableEntry,
} from '../catalog.ts';
import { fail, Refusal } from '../../../sql/error.ts';
import { SCALARS } from '../functions/index.ts';
import type { ColumnDeclaration, Creation, StatementOf } from '../tree.ts';
import { storageOf } from '../../../sql/types.ts';
import { identifierSql } from '../../../sql/values/datum.ts';
import { columnsOf, defaultOf, openTarget, storedSql } from './dml.ts';
import { layoutOf } from './layout.ts';
import type { Draft } from './plan.ts';

const MAX_COLUMNS = 10_000;

/** False when the object is there and stays as it is. */
function mayCreate(key: string, kind: Entry['kind'], { ifExists }: Pick<Creation, 'ifExists'>, draft: Draft): boolean {
  const old = draft.lookup.get(key);
  if (!old || ifExists === 'keep') return !old;
  if (ifExists === 'fail')
    fail(`Already Exists: ${kind === 'TABLE' || kind === 'VIEW' ? 'Table' : 'Routine'} ${displayName(key)}`);
  return (
    old.kind === kind || fail(`${displayName(key)} is a ${old.kind}, which CREATE OR REPLACE ${kind} cannot replace`)
  );
}

export function checkColumns(columns: ColumnDeclaration[]): void {
  if (columns.length === 0 || columns.length > MAX_COLUMNS) fail(`A table must have from 1 to ${MAX_COLUMNS} columns`);
  const names = new Set<string>();
  for (const { name } of columns) {
    if (names.has(name.toLowerCase())) fail(`Duplicate column name ${name}`);
    if (/[!"$()*,./;?@[\\\]^`{}~\0]|^_(TABLE_|FILE_|PARTITION)/i.test(name) || name.length > 300)
      fail(`Invalid field name "${name}"`);
    names.add(name.toLowerCase());
  }
}

const declare = (columns: Column[], names?: string[]): ColumnDeclaration[] =>
  columns.map(({ name, value }, i) => ({
    name: names?.[i] ?? name ?? fail(`Column ${i + 1} has no name; give it one with AS`),
    type: value.type,
  }));

/** `select` gives DuckDB's query for the rows, if there are any. */
export function createTable(
  key: string,
  table: Omit<TableEntry, 'kind' | 'createdAt' | 'policies'>,
  select: string | undefined,
  draft: Draft,
): void {
  checkColumns(table.columns);
  const head = `CREATE OR REPLACE ${isTemporary(key) ? 'TEMP ' : ''}TABLE ${physicalName(key)}`;
  const columns = storedColumns(table).map(
    ({ name, type }) => identifierSql(name) + (select ? '' : ` ${storageOf(type)}`),
  );
  draft.steps.push({ sql: `${head} (${columns.join(', ')})${select ? ` AS ${select}` : ''}`, counts: !!select });
  draft.writes.set(key, { kind: 'TABLE', ...table, policies: [], createdAt: Number(draft.lookup.now / 1000n) });
}

export function planCreateTable(statement: StatementOf<'create table'>, draft: Draft): void {
  const { scope, lookup } = draft;
  const key = lookup.key(statement.path, false, statement.temporary);
  const source = statement.source && lookup.table(statement.source.path);
  if (source && !isTable(source)) fail(`${displayName(source.key)} is a view, which cannot be copied`);
  let relation: TableRelation | undefined = statement.query && scope.binder.query(statement.query, scope);
  if (source && statement.source!.withRows) relation = openFound(source, scope.binder);
  const given = relation ? columnsOf(relation) : [];
  const columns = statement.columns ?? source?.entry.columns ?? declare(given);
  if (relation && given.length !== columns.length)
    fail(`The query has ${given.length} columns, but ${columns.length} are declared`);
  for (const column of columns) if (column.default) storedSql(defaultOf(column, scope), column);
  const layout =
    source && !statement.partitionBy && !statement.clusterBy ? source.entry.layout : layoutOf(statement, columns);
  if (!mayCreate(key, 'TABLE', statement, draft)) return;
  const old = lookup.get(key);
  if (old?.kind === 'TABLE' && old.layout !== layout) {
    fail(
      `Cannot replace a table with a different partitioning spec. Instead, DROP the table, and then recreate it. New partitioning spec is ${layout} and existing spec is ${old.layout}`,
    );
  }
  const values = given.map((column, i) => storedSql(asSelected(column), columns[i]!));
  if (relation && ingestionUnit({ layout })) {
    const [time] = relation.pseudocolumns ?? [];
    values.push(
      time?.value.sql ?? fail('A table that is partitioned by ingestion time cannot be created from a query'),
    );
  }
  const select = relation && selectSql(values, relation) + rowOrderSql(relation);
  createTable(key, { columns, layout, description: statement.options.description }, select, draft);
}

export function planCreateView(statement: StatementOf<'create view'>, draft: Draft): void {
  const key = draft.lookup.key(statement.path, false, false);
  if (!mayCreate(key, 'VIEW', statement, draft)) return;
  const { binder } = draft.scope;
  binder.expanding.push(key);
  const given = columnsOf(binder.query(statement.query, emptyScope(binder)));
  const temporary = [...draft.lookup.seen].find(([name, entry]) => entry && isTemporary(name));
  if (temporary) fail(`A view cannot use ${displayName(temporary[0])}, which is temporary`);
  if (statement.columns && statement.columns.length !== given.length)
    fail(`The query has ${given.length} columns, but ${statement.columns.length} are named`);
  const columns = declare(given, statement.columns);
  checkColumns(columns);
  draft.writes.set(key, { kind: 'VIEW', source: statement.text, columns, description: statement.options.description });
}

/** A body that cannot run here may still be defined: it is refused when it is called. */
function checkFunction(
  { parameters, returns, body }: StatementOf<'create function'>,
  { scope: { binder } }: Draft,
): void {
  if (body === 'foreign' || !parameters.every(({ type }) => type)) return;
  const names = new Map(parameters.map(({ name, type }) => [name.toLowerCase(), newColumn(binder, type!)]));
  try {
    const result = bindExpr(body, withNames(emptyScope(binder), names));
    coerce(result, returns ?? result.type, 'The body of the function');
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
  }
}

export function planCreateRoutine(
  statement: StatementOf<'create function' | 'create table function' | 'create procedure'>,
  draft: Draft,
): void {
  const key = draft.lookup.key(statement.path, true, statement.temporary);
  const kind = (
    {
      'create function': 'FUNCTION',
      'create table function': 'TABLE FUNCTION',
      'create procedure': 'PROCEDURE',
    } as const
  )[statement.kind];
  if (statement.temporary && SCALARS.has(statement.path[0]!.toUpperCase())) {
    fail(`User-defined function name '${statement.path[0]}' conflicts with a reserved built-in function name`);
  }
  if (!mayCreate(key, kind, statement, draft)) return;
  if (statement.kind === 'create function') checkFunction(statement, draft);
  draft.writes.set(key, { kind, source: statement.text });
}

export function planCreateSchema({ path, ifExists }: StatementOf<'create schema'>, { lookup, writes }: Draft): void {
  const key = lookup.datasetKey(path);
  const exists = lookup.get(key) !== undefined || lookup.keysFrom(`${key}.`).length > 0;
  if (exists && ifExists === 'fail') fail(`Already Exists: Dataset ${key}`);
  writes.set(key, { kind: 'SCHEMA' });
}

export function planCreatePolicy({ path, name, filter, ifExists }: StatementOf<'create policy'>, draft: Draft): void {
  const { key, entry, source } = openTarget({ path }, draft);
  bindCondition(filter, scopeOver(source, draft.scope), 'FILTER USING');
  if (!entry.policies.includes(name)) draft.writes.set(key, { ...entry, policies: [...entry.policies, name] });
  else if (ifExists === 'fail') fail(`Already Exists: Row access policy ${name} on ${key}`);
}
