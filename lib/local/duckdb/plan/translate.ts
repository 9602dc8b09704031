import { cast } from '../emit/cast.ts';
import { statementScope } from '../bind/query.ts';
import { rowOrderSql, selectSql } from '../bind/scope.ts';
import { apply } from '../bind/calls.ts';
import type { Column } from '../../../ports/warehouse.ts';
import type { Command, Query, Statement } from '../tree.ts';
import { parseTypeText } from '../lower/statements.ts';
import { storageOf, STRING } from '../../../sql/types.ts';
import { resultNames } from '../../../sql/values/convert.ts';
import { planAlter, planDrop, planDropPolicy } from './alter.ts';
import {
  createTable,
  planCreatePolicy,
  planCreateRoutine,
  planCreateSchema,
  planCreateTable,
  planCreateView,
} from './create.ts';
import { columnsOf, planDelete, planInsert, planUpdate } from './dml.ts';
import { planMerge } from './merge.ts';
import type { Draft, Lookup, Plan } from './plan.ts';

export function planWith(lookup: Lookup, fill: (draft: Draft) => void): Plan {
  const draft: Draft = { steps: [], writes: new Map(), lookup, scope: statementScope(lookup) };
  fill(draft);
  return { steps: draft.steps, columns: draft.columns, writes: draft.writes, seen: lookup.seen };
}

export function planQuery(query: Query, draft: Draft): void {
  const relation = draft.scope.binder.query(query, draft.scope);
  const columns = columnsOf(relation);
  const names = resultNames(
    columns.map(({ name }) => name),
    (count) => `f${count}_`,
  );
  draft.columns = columns.map(({ value }, i) => ({ name: names[i]!, type: value.type }));
  draft.steps.push({
    sql:
      selectSql(
        columns.map(({ value }) => value.sql),
        relation,
      ) + rowOrderSql(relation),
  });
}

export function planCommand(statement: Statement & Command, draft: Draft): void {
  switch (statement.kind) {
    case 'query':
      return planQuery(statement.query, draft);
    case 'insert':
      return planInsert(statement, draft);
    case 'update':
      return planUpdate(statement, draft);
    case 'delete':
    case 'truncate':
      return planDelete(statement, draft);
    case 'merge':
      return planMerge(statement, draft);
    case 'create table':
      return planCreateTable(statement, draft);
    case 'create view':
      return planCreateView(statement, draft);
    case 'create function':
    case 'create table function':
    case 'create procedure':
      return planCreateRoutine(statement, draft);
    case 'create schema':
      return planCreateSchema(statement, draft);
    case 'create policy':
      return planCreatePolicy(statement, draft);
    case 'drop policy':
      return planDropPolicy(statement, draft);
    case 'drop':
      return planDrop(statement, draft);
    case 'alter':
      return planAlter(statement, draft);
  }
}

/** Types whose text DuckDB would not read into their storage; a load reads them as text. */
const READ_AS_TEXT = new Set(['BYTES', 'JSON', 'BIGNUMERIC', 'INTERVAL']);

export function loadedType(column: Column): string {
  const type = parseTypeText(column.type);
  return storageOf(READ_AS_TEXT.has(type.kind) ? STRING : type);
}

/** Replaces `table` with the rows of a DuckDB query, whose columns have their `loadedType`. */
export function planLoad(table: string, given: Column[], select: string, draft: Draft): void {
  const columns = given.map(({ name, type }) => ({ name, type: parseTypeText(type) }));
  const list = columns.map(({ type }, i) => {
    const text = { sql: `c${i}`, type: STRING };
    const reader = type.kind === 'BYTES' ? 'FROM_BASE64' : type.kind === 'JSON' && 'PARSE_JSON';
    if (reader) return apply(reader, [text], draft.scope).sql;
    return READ_AS_TEXT.has(type.kind) ? cast(text, type).sql : `c${i}::${storageOf(type)}`;
  });
  const rows = `SELECT ${list.join(', ')} FROM (${select}) loaded(${columns.map((_, i) => `c${i}`).join(', ')})`;
  createTable(draft.lookup.key(table.split('.'), false), { columns, layout: 'none' }, rows, draft);
}
