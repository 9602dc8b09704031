import type * as ast from '../syntax/ast.ts';
import { conjuncts, someExpr } from '../syntax/walker.ts';
import { assignmentsOf, ColumnFinder, type RowChanger } from './columns.ts';
import { PeriodNames, sidesOf } from './periods.ts';
import { isCurrentDate } from './reads.ts';
import type { Script, Step } from './script.ts';

/** What an UPDATE, DELETE or MERGE does to the rows that are already there. */
export interface RowChange {
  /** It sets a column that an earlier statement filtered on or computed from, which would differ a second time. */
  feedsEarlier: boolean;
  /** It sets rows that other periods set too, so whichever runs last wins. */
  overwrites: boolean;
}

const INEQUALITIES = new Set(['<', '<=', '>', '>=']);

function isOperator<Name extends ast.OperatorName>(expr: ast.Expr, name: Name): expr is ast.Operator & { name: Name } {
  return expr.kind === 'operator' && expr.name === name;
}

const hasTime = (expr: ast.Expr): boolean =>
  someExpr(expr, (inner) => inner.kind === 'parameter' || isCurrentDate(inner));
const varies = (expr: ast.Expr): boolean => hasTime(expr) || someExpr(expr, ({ kind }) => kind === 'name');
const hasSubquery = (expr: ast.Expr): boolean =>
  someExpr(expr, (inner) => inner.kind === 'subquery' || (inner.kind === 'in' && 'query' in inner.among));

/** From which sides a condition holds the target's rows to the period. */
function boundsOf(term: ast.Expr, columns: ColumnFinder, period: PeriodNames): ('below' | 'above')[] {
  if (isOperator(term, 'OR')) {
    return term.args.every((branch) => keepsToPeriod(conjuncts(branch), columns, period)) ? ['below', 'above'] : [];
  }
  const [left, right] = sidesOf(term) ?? [[], []];
  const limits = (tested: ast.Expr[], against: ast.Expr[]): boolean =>
    tested.some((side) => !hasSubquery(side) && columns.columnsIn(side).some(({ of }) => of === 'target')) &&
    against.some((side) => period.followsPeriod(side));
  const isTargetLeft = limits(left, right);
  if (!isTargetLeft && !limits(right, left)) return [];
  if (term.kind !== 'operator' || !INEQUALITIES.has(term.name)) return ['below', 'above'];
  return [term.name.startsWith('<') === isTargetLeft ? 'above' : 'below'];
}

/** Whether the conditions pick the target's rows by the period, as `t.day = @run_date` does. */
function keepsToPeriod(terms: ast.Expr[], columns: ColumnFinder, period: PeriodNames): boolean {
  return new Set(terms.flatMap((term) => boundsOf(term, columns, period))).size === 2;
}

/** Such as `s.updated > t.updated`, which gives the same row whichever period runs first. */
function letsNewerWin(term: ast.Expr, assigned: string[], columns: ColumnFinder): boolean {
  if (isOperator(term, 'OR')) {
    const tests = term.args.filter((branch) => !isOperator(branch, 'IS NULL'));
    return tests.length > 0 && tests.every((test) => letsNewerWin(test, assigned, columns));
  }
  if (term.kind !== 'operator' || !INEQUALITIES.has(term.name)) return false;
  const weighs = (kept: ast.Expr, offered: ast.Expr): boolean => {
    const theirs = columns.columnsIn(offered).flatMap(({ name, of }) => (of === 'source' ? name : []));
    const isOffered = theirs.length > 0 || hasTime(offered);
    return columns
      .targetColumnsIn(kept)
      .some((name) => theirs.includes(name) || (isOffered && assigned.includes(name)));
  };
  const [left, right] = term.args as [ast.Expr, ast.Expr];
  return weighs(left, right) || weighs(right, left);
}

/** Whether it puts in values that owe nothing to the ones that they replace. Sums and constants are alike in any order. */
function setsNewValues(set: ast.Assignment[], terms: ast.Expr[], columns: ColumnFinder): boolean {
  const isNew = ({ target, value }: ast.Assignment): boolean => {
    const used = columns.targetColumnsIn(value);
    return varies(value) && !columns.targetColumnsIn(target).some((name) => used.includes(name));
  };
  const assigned = set.flatMap(({ target }) => columns.targetColumnsIn(target));
  return set.some(isNew) && !terms.some((term) => letsNewerWin(term, assigned, columns));
}

/** The conditions of each part of the statement that replaces rows with others of the same key. */
function replacingConditions(statement: RowChanger, columns: ColumnFinder, isRefilled: boolean): ast.Expr[][] {
  if (statement.kind === 'merge') {
    return statement.clauses.flatMap(({ condition, action }) => {
      const terms = [...conjuncts(statement.on), ...conjuncts(condition)];
      return action.kind === 'update' && setsNewValues(action.set, terms, columns) ? [terms] : [];
    });
  }
  const terms = conjuncts(statement.where);
  const replaces =
    statement.kind === 'update'
      ? setsNewValues(statement.set, terms, columns)
      : isRefilled && hasSubquery(statement.where);
  return replaces ? [terms] : [];
}

/** The expressions whose values decide what the statement does. */
function inputsOf(statement: RowChanger): ast.Expr[] {
  const values = assignmentsOf(statement).map(({ value }) => value);
  if (statement.kind !== 'merge') return [statement.where, ...values];
  return [statement.on, ...statement.clauses.flatMap(({ condition }) => condition ?? []), ...values];
}

export function rowChangesOf(script: Script): Map<Step, RowChange> {
  const changes = new Map<Step, RowChange>();
  const lastInserts = new Map<string, number>();
  for (const { statement, target } of script.steps)
    if (statement.kind === 'insert') lastInserts.set(target!.name, statement.start);
  /** Of each table, the columns that the statements so far depend on. */
  const consulted = new Map<string, Set<string>>();
  let period: PeriodNames | undefined;
  for (const step of script.steps) {
    const { statement } = step;
    if (statement.kind !== 'update' && statement.kind !== 'delete' && statement.kind !== 'merge') continue;
    const table = step.target!.name;
    const columns = new ColumnFinder(statement);
    const earlier = consulted.get(table) ?? new Set();
    consulted.set(table, earlier);
    const assigned = assignmentsOf(statement).flatMap(({ target }) => columns.targetColumnsIn(target));
    const feedsEarlier = assigned.some((name) => earlier.has(name));
    for (const input of inputsOf(statement)) for (const name of columns.targetColumnsIn(input)) earlier.add(name);
    const isRefilled = (lastInserts.get(table) ?? 0) > statement.start;
    const overwrites = replacingConditions(statement, columns, isRefilled).some(
      (terms) => !keepsToPeriod(terms, columns, (period ??= new PeriodNames(script))),
    );
    changes.set(step, { feedsEarlier, overwrites });
  }
  return changes;
}
