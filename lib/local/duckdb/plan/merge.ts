import type { MergeClause, StatementOf } from '../../../sql/analysis/statement-tree.ts';
import { nodesOf, walk } from '../../../sql/analysis/walk.ts';
import { physicalName } from '../catalog.ts';
import { newName, type Rows } from '../emit/emitter.ts';
import { filtered, itemSql, selectSql } from '../emit/rows.ts';
import { Target } from './dml.ts';
import type { Draft } from './plan.ts';

interface Clause extends Pick<MergeClause, 'when' | 'action'> {
  condition: string;
  /** The assignments of an UPDATE, or the values of an INSERT. */
  list: string;
}

function emitClause({ when, condition, action, assignments }: MergeClause, target: Target, { emitter }: Draft): Clause {
  let list = '';
  if (action === 'update') list = target.assignmentsSql(assignments);
  if (action === 'insert') {
    const values = assignments.map(({ column, value }) => target.valueFor(column, value));
    list = target.rowSql(
      assignments.map(({ column }) => column),
      values,
    );
  }
  return { when, action, condition: condition ? emitter.expr(condition).sql : 'true', list };
}

function clauseSql({ when, action, condition, list }: Clause, target: Target): string {
  const actions = {
    delete: 'DELETE',
    update: `UPDATE SET ${list}`,
    insert: `INSERT ${target.columnsSql} VALUES (${list})`,
  };
  return `WHEN ${when} AND ${condition} THEN ${actions[action]}`;
}

/** BigQuery lets several rows delete the same one and DuckDB does not, so only the best match of each is kept. */
function usingOneMatchSql(target: Target, source: Rows, on: string, applies: string, { emitter }: Draft): string {
  const [row, matchedRow] = [target.rowId, newName(emitter)];
  return `(SELECT source.*, ${row} AS ${matchedRow} FROM ${itemSql(source)} source LEFT JOIN ${target.sql} ON ${on}
    QUALIFY ${row} IS NULL OR row_number() OVER (PARTITION BY ${row} ORDER BY ${applies} IS NOT TRUE) = 1) ON ${row} = ${matchedRow}`;
}

function mayReadTarget(merge: StatementOf<'merge'>): boolean {
  let found = false;
  for (const root of nodesOf(merge)) {
    walk(
      root,
      (node) => {
        found ||=
          node.kind === 'table' && (node.table.name === merge.target.table.name || node.table.name.endsWith('*'));
      },
      { bodies: true },
    );
  }
  return found;
}

export function planMerge(merge: StatementOf<'merge'>, draft: Draft): void {
  const { emitter, steps } = draft;
  const target = new Target(merge.target, draft);
  const source = emitter.scan(merge.source);
  const on = emitter.expr(merge.on);
  const clauses = merge.clauses.map((clause) => emitClause(clause, target, draft));

  const [deletion, insertion] = ['delete', 'insert'].map((action) =>
    clauses.find((clause) => clause.action === action),
  );
  const isSwap = on.value === false && clauses.length === 2 && deletion?.when === 'NOT MATCHED BY SOURCE' && insertion;
  // Replacing rows needs no join, unless the new rows are read from the table itself.
  if (isSwap && !mayReadTarget(merge)) {
    const rows = selectSql([insertion.list], filtered(source, insertion.condition));
    steps.push(
      { sql: `DELETE FROM ${target.sql} WHERE ${deletion.condition}`, counts: true },
      { sql: `INSERT INTO ${physicalName(target.key)} ${target.columnsSql} ${rows}`, counts: true },
    );
    return;
  }

  const matched = clauses.filter(({ when }) => when === 'MATCHED');
  const applies = `(${matched.map(({ condition }) => condition).join(' OR ')})`;
  let using = `${itemSql(source)} ON ${on.sql}`;
  if (matched.some(({ action }) => action === 'update'))
    steps.push({ sql: target.oneMatchSql(source, `${on.sql} AND ${applies}`) });
  else if (matched.length > 0) using = usingOneMatchSql(target, source, on.sql, applies, draft);
  const actions = clauses.map((clause) => clauseSql(clause, target)).join(' ');
  steps.push({ sql: `MERGE INTO ${target.sql} USING ${using} ${actions}`, counts: true });
}
