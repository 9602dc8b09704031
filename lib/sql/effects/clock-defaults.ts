// A column's DEFAULT is evaluated when a row is written, so it can't be pinned. One that takes a day from the clock
// gives today to the rows of any period.
import type * as ast from '../syntax/ast.ts';
import { MENTIONS_CLOCK } from './clock.ts';
import { decidingClock } from './deciding-clock.ts';
import { resolve } from './resolved.ts';
import { readScript, type Script, type Step } from './script.ts';

export interface DayDefault {
  /** As written. */
  table: string;
  column: string;
}

function defaultsIn(statement: ast.Statement): { name: ast.Name; default?: ast.Expr | undefined }[] {
  if (statement.kind === 'create table') return statement.columns ?? [];
  if (statement.kind !== 'alter') return [];
  return statement.alterations.flatMap((change) => {
    if (change.kind === 'add') return change.column;
    return change.kind === 'default' ? { name: change.column, default: change.default } : [];
  });
}

const takesDay = (sql: string): boolean =>
  MENTIONS_CLOCK.test(sql) && decidingClock(resolve(readScript(`SELECT ${sql}`)), new Set()) !== undefined;

/** The columns to which a script gives such a default. */
export function dayDefaultsOf({ sql, steps }: Script): DayDefault[] {
  return steps.flatMap(({ statement, target }) =>
    defaultsIn(statement).flatMap(({ name, default: value }) =>
      target && value && takesDay(sql.slice(value.start, value.end)) ? { table: target.name, column: name.name } : [],
    ),
  );
}

const NAMES_LOAD = /(?:^|_)(?:load|insert|ingest|etl|creat|updat|process|log)/i;
const NAMES_DAY = /(?:^|_)(?:day|date|dt|ds)(?:_|$)/i;

/**
 * Whether a statement leaves its rows' day to a column's default. A column such as `load_date` only says when they were
 * written, if they have a day of their own or are a log's.
 */
export function usesDefault({ statement, references }: Step, column: string): boolean {
  const isColumn = ({ name }: ast.Name): boolean => name.toLowerCase() === column.toLowerCase();
  const isAudit = (columns: ast.Name[] = []): boolean =>
    NAMES_LOAD.test(column) &&
    ((/log/i.test(column) && references.length === 1) ||
      columns.some((one) => !isColumn(one) && NAMES_DAY.test(one.name)));
  const leaves = (columns: ast.Name[] | undefined, rows: ast.Row[]): boolean => {
    const at = columns?.findIndex(isColumn);
    const isLeft = (value: ast.Expr, i: number): boolean => value.kind === 'default' && i === (at ?? i);
    return !isAudit(columns) && (at === -1 || rows.some(({ values }) => values.some(isLeft)));
  };
  if (statement.kind === 'insert')
    return leaves(statement.columns, Array.isArray(statement.input) ? statement.input : []);
  if (statement.kind !== 'merge') return false;
  return statement.clauses.some(
    ({ action }) => action.kind === 'insert' && leaves(action.columns, action.row ? [action.row] : []),
  );
}
