import type { Expr } from '../analysis/tree.ts';
import { childrenOf, isScan, walk } from '../analysis/walk.ts';
import { anchored, calculationsIn, difference } from './bounds.ts';
import { assume } from './conditions.ts';
import { clockOf, withoutGuess } from './conversions.ts';
import { keyOf } from './facts.ts';
import { RUN_DATE } from './parameters.ts';
import { isTimes, type Range, type Value } from './ranges.ts';
import type { Frame } from './rows.ts';

// Tells the tests that may keep later periods out from those that can't.

const MAY_SPELL_TIME = new Set(['UNKNOWN', 'STRING', 'INT64']);
const TIME_WORD =
  /(?:^|_)(?:day|week|month|quarter|year|hour|period|time|ts|dt|ds|ymd?|at|run|suffix)(?:_|$)|date(?:_|$|key|time)|timestamp/;

/** `name` is in lower case. */
export const isNameOfTime = (name: string): boolean => TIME_WORD.test(name);

/** Types are often unknown, and a calendar's key may be a number, so a name counts too. `known` are names of times. */
export function mayBeTime(expr: Expr, known: ReadonlySet<string>): boolean {
  if (clockOf(expr.type)) return true;
  const name = (expr.kind === 'column' ? expr.column.name : expr.kind === 'field' ? expr.name : '')?.toLowerCase();
  return !!name && MAY_SPELL_TIME.has(expr.type.kind) && (known.has(name) || isNameOfTime(name));
}

/** `IFNULL(ended, '9999-12-31')` is bounded as `ended` is. */
function withoutDefault(given: Expr): Expr {
  const expr = withoutGuess(given);
  const isDefault = expr.kind === 'call' && /^(?:IFNULL|COALESCE)$/.test(expr.name) && expr.args.length === 2;
  return isDefault && expr.args[1]!.kind === 'literal' ? expr.args[0]! : given;
}

/**
 * The ranges that a test gives, if all it does is to set a first time, as `day > @run_date - 7` does. `isRunTime` tells
 * the variables and columns that only hold the run's time.
 */
export function lowerBoundsOf(test: Expr, frame: Frame, isRunTime: (expr: Expr) => boolean): Range[] | undefined {
  if (test.kind !== 'call' || !/^[<>]=?$/.test(test.name)) return undefined;
  const known = new Map<string, Value>();
  let hasQuery = false;
  walk(test, (node) => {
    if (isScan(node)) return !(hasQuery = true);
    const key = keyOf(node);
    if (key !== undefined && isRunTime(node)) known.set(key, RUN_DATE);
    return key === undefined;
  });
  const values = hasQuery ? [] : [...assume({ ...test, args: test.args.map(withoutDefault) }, known, frame).values()];
  const ranges = values.flatMap((value) => (isTimes(value) ? value.ranges : {}));
  return ranges.length > 0 && ranges.every(({ low, high }: Range) => low && !high) ? ranges : undefined;
}

/** Whether a range that `test` gives begins after the run's period, as that of `day > @run_date` does. */
export function startsLater(test: Expr, { low }: Range): boolean {
  // Where a column's type is unknown, the range of `>` begins at the time that it is compared with.
  const least = test.kind === 'call' && test.name.endsWith('=') ? 1 : 0;
  return (
    (difference(low!, anchored('date')) ?? -1) >= least || calculationsIn(low!).some(({ anchor }) => anchor === 'end')
  );
}

const isNothing = (expr: Expr | undefined): boolean =>
  !expr || (expr.kind === 'literal' && Number(expr.value ?? 0) === 0);

/**
 * Whether a test keeps the rows that have no match: NOT IN and NOT EXISTS do, and so do IS NULL and a count of 0 after a
 * LEFT JOIN. `isTimed` says that it uses the run's time, as an age of 0 days does.
 */
export function findsNone(test: Expr, isTimed: boolean): boolean {
  if (test.kind !== 'call') return false;
  if (test.name === 'NOT') return childrenOf(test.args[0]!).some((child) => isScan(child));
  return test.name === 'IS NULL' || (test.name === '=' && !isTimed && isNothing(test.args[1]));
}

/** The condition of a COUNTIF, or of an IF or a CASE that gives nothing otherwise. It works as a filter does. */
export function filterIn(expr: Expr): Expr | undefined {
  if (expr.kind === 'case')
    return !expr.subject && expr.arms.length === 1 && isNothing(expr.otherwise) ? expr.arms[0]!.when : undefined;
  if (expr.kind === 'aggregate call') return expr.name === 'COUNTIF' ? expr.args[0] : undefined;
  return expr.kind === 'call' && expr.name === 'IF' && isNothing(expr.args[2]) ? expr.args[0] : undefined;
}
