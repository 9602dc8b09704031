import { bindFrom } from '../bind/from.ts';
import { bindCondition, newName, type Scope } from '../bind/scope.ts';
import { scopeOver, type Source } from '../bind/source.ts';
import { physicalName } from '../catalog.ts';
import type { MergeClause, StatementOf } from '../tree.ts';
import {
  assignmentsSql,
  beside,
  bindValue,
  insertedNames,
  rowFitter,
  rowIdSql,
  rowSql,
  oneMatchSql,
  openTarget,
  type Changed,
} from './dml.ts';
import type { Draft } from './plan.ts';

interface Clause {
  when: MergeClause['when'];
  kind: MergeClause['action']['kind'];
  condition: string;
  /** The assignments of an UPDATE, or the values of an INSERT. */
  list: string;
}

function bindClause({ when, condition, action }: MergeClause, table: Changed, source: Source, outer: Scope): Clause {
  const visible = {
    MATCHED: beside(table.source, source),
    'NOT MATCHED': source,
    'NOT MATCHED BY SOURCE': table.source,
  };
  const scope = scopeOver(visible[when], outer);
  let list = '';
  if (action.kind === 'update') list = assignmentsSql(table, action.set, scope);
  if (action.kind === 'insert') {
    const values = action.values?.map((expr) => bindValue(expr, scope)) ?? source.columns.map(({ value }) => value);
    list = rowSql(rowFitter(table, action.columns, scope)(values), table);
  }
  return { when, kind: action.kind, condition: condition ? bindCondition(condition, scope, 'WHEN') : 'true', list };
}

function clauseSql({ when, kind, condition, list }: Clause, table: Changed): string {
  const action = {
    delete: 'DELETE',
    update: `UPDATE SET ${list}`,
    insert: `INSERT ${insertedNames(table)} VALUES (${list})`,
  }[kind];
  return `WHEN ${when} AND ${condition} THEN ${action}`;
}

/** BigQuery lets several rows delete the same one and DuckDB does not, so only the best match of each is kept. */
function usingOneMatchSql(table: Changed, source: Source, on: string, applies: string, { scope }: Draft): string {
  const [row, matchedRow] = [rowIdSql(table), newName(scope.binder)];
  return `(SELECT source.*, ${row} AS ${matchedRow} FROM (SELECT * FROM ${source.sql}) source LEFT JOIN ${table.source.sql} ON ${on}
    QUALIFY ${row} IS NULL OR row_number() OVER (PARTITION BY ${row} ORDER BY ${applies} IS NOT TRUE) = 1) ON ${row} = ${matchedRow}`;
}

export function planMerge(statement: StatementOf<'merge'>, draft: Draft): void {
  const table = openTarget(statement.target, draft);
  const source = bindFrom(statement.source, draft.scope);
  const on = bindCondition(statement.on, scopeOver(beside(table.source, source), draft.scope), 'ON');
  const clauses = statement.clauses.map((clause) => bindClause(clause, table, source, draft.scope));
  const name = physicalName(table.key);
  const [deletion, insertion] = ['delete', 'insert'].map((kind) => clauses.find((clause) => clause.kind === kind));
  const isSwap = on === 'false' && clauses.length === 2 && deletion?.when === 'NOT MATCHED BY SOURCE' && insertion;
  const insert = isSwap && `SELECT ${insertion.list} FROM ${source.sql} WHERE ${insertion.condition}`;
  // Replacing rows needs no join, unless the new rows are read from the table itself.
  if (insert && !insert.includes(name)) {
    draft.steps.push(
      { sql: `DELETE FROM ${table.source.sql} WHERE ${deletion.condition}`, counts: true },
      { sql: `INSERT INTO ${name} ${insertedNames(table)} ${insert}`, counts: true },
    );
    return;
  }
  const matched = clauses.filter(({ when }) => when === 'MATCHED');
  const applies = `(${matched.map(({ condition }) => condition).join(' OR ')})`;
  let using = `(SELECT * FROM ${source.sql}) ON ${on}`;
  if (matched.some(({ kind }) => kind === 'update'))
    draft.steps.push({ sql: oneMatchSql(table, source, `${on} AND ${applies}`) });
  else if (matched.length > 0) using = usingOneMatchSql(table, source, on, applies, draft);
  const actions = clauses.map((clause) => clauseSql(clause, table)).join(' ');
  draft.steps.push({ sql: `MERGE INTO ${table.source.sql} USING ${using} ${actions}`, counts: true });
}
