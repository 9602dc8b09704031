import type { Statement } from '../analysis/statement-tree.ts';
import type { Expr } from '../analysis/tree.ts';
import { tablesIn, termsOf } from '../analysis/walk.ts';
import { type Bounds, isCall } from './periods.ts';
import type { TargetRows } from './target-rows.ts';
import type { Value, Values } from './values.ts';

/**
 * Which rows a condition deletes.
 *
 * - `all`: every row.
 * - `written`: every row that the script writes, it seems, as with `id IS NOT NULL`.
 * - `own`: those of the run's period.
 * - `recent`: those of a few periods around it, which other runs write too.
 * - `expired`: those from some way before it.
 * - `shared`: some that other periods write too: by key, or from the period on.
 * - `earlier`: all up to the period, so that an old run leaves the later ones' rows in place.
 * - `any`: it has nothing to do with the period or with keys, and may well hold for every row.
 */
export type Deleted = 'all' | 'written' | 'own' | 'recent' | 'expired' | 'shared' | 'earlier' | 'any';

const constantOf = (expr: Expr): unknown => (expr.kind === 'literal' ? (expr.value ?? undefined) : undefined);

function isAlwaysTrue(term: Expr): boolean {
  if (isCall(term, 'AND')) return term.args.every(isAlwaysTrue);
  if (isCall(term, 'OR')) return term.args.some(isAlwaysTrue);
  if (isCall(term, 'NOT')) return constantOf(term.args[0]!) === false;
  if (!isCall(term, '=')) return constantOf(term) === true;
  const [left, right] = term.args.map(constantOf);
  return left !== undefined && left === right;
}

/** The values that an INSERT or a MERGE inserts into a column. Empty if they are not known. */
export function valuesGiven(statement: Statement, name: string, values: Values): Value[] {
  const isNamed = (holder: { name: string | undefined }): boolean => holder.name?.toLowerCase() === name;
  let given: Value[] = [];
  if (statement.kind === 'merge') {
    const inserted = statement.clauses.flatMap(({ action, assignments }) => (action === 'insert' ? assignments : []));
    given = inserted.filter(({ column }) => isNamed(column)).map(({ value }) => value);
  } else if (statement.kind === 'insert') {
    const slots = statement.input.columns.map((column) => values.slot(column));
    // If the table's columns are not known, assume that the query's columns have the same names.
    given = statement.columns.some(({ isRest }) => isRest)
      ? [...values.behind(slots)].filter((value) => value.kind === 'slot' && isNamed(value.holder))
      : slots.filter((_, i) => isNamed(statement.columns[i]!));
  }
  return given;
}

/**
 * Whether a test such as `day IS NOT NULL` is true of every row that the script then inserts, because each gets a
 * constant or the period's time.
 */
function holdsForRefill(term: Expr, rows: TargetRows, refills: () => Statement[]): boolean {
  const [tested] = isCall(term, 'NOT') ? term.args : [];
  const column = tested && isCall(tested, 'IS NULL') ? rows.columnAt(tested.args[0]!) : undefined;
  if (column === undefined) return false;
  const { values, periods } = rows.facts;
  const isNeverNull = (origin: Value): boolean => {
    if (origin.kind === 'literal') return origin.value !== null;
    return origin.kind !== 'default' && periods.followsPeriod(origin);
  };
  const isFilled = (one: Statement): boolean => {
    const origins = valuesGiven(one, column, values).flatMap((value) => values.originsOf(value));
    return origins.length > 0 && origins.every(isNeverNull);
  };
  return refills().length > 0 && refills().every(isFilled);
}

/** Whether a condition picks rows by keys from elsewhere, as `id IN (SELECT id FROM d.changes)` does. */
export function matchesKeys(term: Expr, rows: TargetRows): boolean {
  if (isCall(term, 'OR', 'AND'))
    return term.args[term.name === 'OR' ? 'every' : 'some']((arg) => matchesKeys(arg, rows));
  if (isCall(term, 'NOT', '!=') || rows.columnsIn(term).length === 0) return false;
  const tables = tablesIn(term);
  if (tables.length > 0) return tables.some(({ table }) => table.name !== rows.statement.target.table.name);
  return rows.outsideInputsOf(term).some((input) => !rows.facts.periods.isTime(input));
}

/** Whether a condition holds for the rows of all other periods, as `day != @run_date` does. */
function sparesOnlyPeriod(term: Expr, rows: TargetRows): boolean {
  if (isCall(term, 'NOT')) return rows.keepsToPeriod(termsOf(term.args[0]));
  return isCall(term, '!=', 'IS DISTINCT FROM') && term.args.some((arg) => rows.facts.periods.followsPeriod(arg));
}

/** Whether an upper bound leaves nothing between it and the run's period. */
const reachesNow = ({ upToNow, to }: Bounds): boolean => upToNow || (to !== undefined && to >= -1);

function deletedByAll(terms: Expr[], rows: TargetRows, refills: () => Statement[]): Deleted {
  const tests = terms.filter((term) => !isAlwaysTrue(term));
  if (tests.every((test) => holdsForRefill(test, rows, refills))) return tests.length === 0 ? 'all' : 'written';
  if (rows.keepsToPeriod(terms)) return 'own';
  if (rows.keepsNearPeriod(terms)) return 'recent';
  const bounds = rows.boundsOf(terms);
  if (bounds.some(({ below }) => below) || terms.some((term) => matchesKeys(term, rows))) return 'shared';
  if (bounds.some(({ above }) => above)) return bounds.some(reachesNow) ? 'earlier' : 'expired';
  return 'any';
}

/**
 * At least one result for each branch of the condition's OR. `refills` gives the later statements that insert into the
 * table.
 */
export function deletedBy(condition: Expr | undefined, rows: TargetRows, refills: () => Statement[]): Deleted[] {
  if (!condition) return ['all'];
  // Each branch of `day = @run_date OR day = @run_date - 1` is one run's, but together they are not.
  if (rows.keepsNearPeriod([condition]) && !rows.keepsToPeriod([condition])) return ['recent'];
  const goesByTime = (term: Expr): boolean =>
    rows.columnsIn(term).length > 0 && rows.outsideInputsOf(term).length > 0 && !sparesOnlyPeriod(term, rows);
  return termsOf(condition, 'OR').flatMap((branch): Deleted[] => {
    const deleted = deletedByAll(termsOf(branch), rows, refills);
    // A test of the run's time that can't be followed may pick any rows, such as those of the last few periods.
    return deleted === 'any' && termsOf(branch).some(goesByTime) ? [deleted, 'shared'] : [deleted];
  });
}

/**
 * Whether the script deletes the run's own rows by some column, and by the same column also those of all other periods,
 * or of all earlier ones.
 */
export function deletesOtherPeriods(changers: TargetRows[]): boolean {
  const branches = changers.flatMap((rows) => {
    const alternatives = rows.statement.kind === 'delete' ? termsOf(rows.statement.where, 'OR') : [];
    return alternatives.map((branch) => ({ rows, branch, terms: termsOf(branch) }));
  });
  const own = branches.flatMap(({ rows, branch, terms }) =>
    rows.keepsNearPeriod(terms) ? rows.columnsIn(branch) : [],
  );
  return branches.some(({ rows, branch, terms }) => {
    if (terms.length > 1 || !rows.columnsIn(branch).some((column) => own.includes(column))) return false;
    if (sparesOnlyPeriod(branch, rows)) return true;
    return rows.boundsOf(terms).some((bounds) => reachesNow(bounds) && !bounds.below);
  });
}
