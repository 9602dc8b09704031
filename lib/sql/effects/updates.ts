import type { Assignment } from '../analysis/statement-tree.ts';
import type { Expr } from '../analysis/tree.ts';
import { termsOf } from '../analysis/walk.ts';
import { isCall } from './periods.ts';
import type { TargetRows } from './target-rows.ts';

/**
 * What an update does to a row that other periods update too.
 *
 * - `settles`: the result is the same in any order and however often, as with GREATEST or a constant.
 * - `adds`: the same in any order, if each period runs once.
 * - `overwrites`: the period that runs last wins.
 * - `builds`: the result depends on what earlier periods left.
 */
export type Outcome = 'settles' | 'adds' | 'overwrites' | 'builds';

const SETTLING = ['GREATEST', 'LEAST', 'OR', 'AND', '|', '&'];
const ADDING = ['+', 'SAFE_ADD'];

export const nameOf = ({ column }: Assignment): string => column.name?.toLowerCase() ?? '*';

const unconverted = (expr: Expr): Expr => (expr.kind === 'cast' && expr.isImplicit ? expr.value : expr);

function isArithmetic(given: Expr): boolean {
  const expr = unconverted(given);
  return expr.kind === 'call' && /^[-+*/]$|_(?:ADD|SUB|DIFF)$/.test(expr.name);
}

/** A comparison that keeps the newer of two rows. */
interface Contest {
  /** The target's columns that are compared. */
  columns: string[];
  /** Two periods may offer the same value. */
  mayTie: boolean;
  holdsInTie: boolean;
}

/** Whether two periods may tie in the contest, and yet give `column` different values. */
const leavesOpen = ({ columns, mayTie }: Contest, column: string): boolean => mayTie && !columns.includes(column);

/** One SET list, with the conditions under which it applies. */
export class Update {
  private readonly rows: TargetRows;
  private readonly assignments: Assignment[];
  private readonly terms: Expr[];
  /** The assignments to each column, by lower-case name. */
  private readonly assigned: Map<string, Assignment[]>;

  constructor(rows: TargetRows, assignments: Assignment[], terms: Expr[]) {
    this.rows = rows;
    this.assignments = assignments;
    this.terms = terms;
    this.assigned = new Map();
    for (const one of assignments) this.assigned.set(nameOf(one), [...(this.assigned.get(nameOf(one)) ?? []), one]);
  }

  private readsAssigned(expr: Expr): boolean {
    return this.rows.columnsIn(expr).some((name) => this.assigned.has(name));
  }

  /**
   * The condition as one that keeps the newer row, as `s.updated > t.updated` does where `updated` is set to
   * `s.updated`. Apart from ties, the result is then the same in any order.
   */
  private contestIn(term: Expr): Contest | undefined {
    if (isCall(term, 'OR')) {
      const tests = termsOf(term, 'OR').filter((branch) => !isCall(branch, 'IS NULL'));
      return tests.length === 1 ? this.contestIn(tests[0]!) : undefined;
    }
    // With a margin, as in `s.price > t.price * 0.5`, the winner depends on the order.
    if (!isCall(term, '<', '<=', '>', '>=') || term.args.some(isArithmetic)) return undefined;
    const { rows } = this;
    const { periods, unit } = rows.facts;
    const weighs = (kept: Expr, offered: Expr): Contest | undefined => {
      const inputs = rows.outsideInputsOf(offered);
      const isOffered = ({ value }: Assignment): boolean =>
        rows.outsideInputsOf(value).some((input) => inputs.includes(input)) ||
        (periods.followsPeriod(offered) && periods.followsPeriod(value) && rows.outsideInputsOf(value).length > 0);
      const columns = rows.columnsIn(kept).filter((name) => this.assigned.get(name)?.some(isOffered));
      if (columns.length === 0) return undefined;
      return { columns, mayTie: !periods.differsByRun(offered, unit), holdsInTie: term.name.endsWith('=') };
    };
    const [left, right] = term.args as [Expr, Expr];
    return weighs(left, right) ?? weighs(right, left);
  }

  /**
   * Whether `expr` is the column itself, or combines it once with other values by one of `operators`, as `n + s.n`
   * does.
   */
  private folds(given: Expr, column: string, operators: string[]): boolean {
    const expr = unconverted(given);
    if (this.rows.columnAt(expr) === column) return true;
    if (expr.kind !== 'call') return false;
    const [own, ...others] = expr.args.filter((arg) => this.readsAssigned(arg));
    if (!own || others.length > 0 || !this.folds(own, column, operators)) return false;
    if (operators.includes(expr.name)) return true;
    if (own !== expr.args[0]) return false;
    if (expr.name === '-') return operators === ADDING;
    // `IFNULL(n, 0) + x` starts a sum. By itself, IFNULL keeps whichever value came first.
    return /^(?:IFNULL|COALESCE)$/.test(expr.name) && expr !== unconverted(this.assigned.get(column)![0]!.value);
  }

  /** The outcome of an IF, CASE or COALESCE that chooses between a new value and the existing one. */
  private outcomeOfChoice(tests: Expr[], results: Expr[], column: string): Outcome {
    const isKept = (result: Expr): boolean => this.rows.columnAt(result) === column;
    if (results.some((result) => !isKept(result) && this.readsAssigned(result))) return 'builds';
    const contests = tests.flatMap((test) => this.contestIn(test) ?? []);
    if (tests.length > 0 && contests.length === tests.length) {
      const inTie = results.find((_, at) => contests[at]?.holdsInTie ?? true);
      const isOpen = contests.some((contest) => leavesOpen(contest, column));
      return isOpen && !(inTie && isKept(inTie)) ? 'overwrites' : 'settles';
    }
    return tests.some((test) => this.readsAssigned(test)) ? 'builds' : 'overwrites';
  }

  private outcomeOf(assignment: Assignment, isContested: (column: string) => boolean): Outcome {
    const column = nameOf(assignment);
    const value = unconverted(assignment.value);
    if (!this.readsAssigned(value)) {
      const varies = this.rows.outsideInputsOf(value).length > 0 || this.rows.columnsIn(value).length > 0;
      return varies || isContested(column) ? 'overwrites' : 'settles';
    }
    if (this.folds(value, column, SETTLING)) return 'settles';
    if (this.folds(value, column, ADDING)) return 'adds';
    if (isCall(value, 'IF')) return this.outcomeOfChoice(value.args.slice(0, 1), value.args.slice(1), column);
    if (isCall(value, 'COALESCE', 'IFNULL') && !this.readsAssigned(value.args[0]!))
      return this.outcomeOfChoice([], value.args, column);
    if (value.kind !== 'case' || value.subject) return 'builds';
    const results = value.arms.map(({ result }) => result).concat(value.otherwise ?? []);
    return this.outcomeOfChoice(
      value.arms.map(({ when }) => when),
      results,
      column,
    );
  }

  /**
   * Whether the update takes rows out of the state that selects them, as when it sets `valid_to` where `valid_to IS
   * NULL`.
   */
  private closesRows(): boolean {
    const isState = (term: Expr): boolean =>
      this.readsAssigned(term) && (this.rows.outsideInputsOf(term).length === 0 || isCall(term, '<', '<=', '>', '>='));
    return this.terms.some(isState);
  }

  /**
   * `isContested` is true for a column that the script sets to another value elsewhere. `isRefilled` means that an
   * INSERT follows.
   */
  outcomes(isContested: (column: string) => boolean, isRefilled: boolean): Outcome[] {
    if (this.rows.keepsToPeriod(this.terms)) return [];
    const outcomes = this.assignments.map((assignment) => this.outcomeOf(assignment, isContested));
    const contests = this.terms.flatMap((term) => this.contestIn(term) ?? []);
    if (contests.length > 0) {
      if (outcomes.some((outcome) => outcome === 'adds' || outcome === 'builds')) return ['builds'];
      const goesToLast = (assignment: Assignment, at: number): boolean =>
        outcomes[at] === 'overwrites' && contests.every((one) => one.holdsInTie && leavesOpen(one, nameOf(assignment)));
      return this.assignments.some(goesToLast) ? ['overwrites'] : [];
    }
    const matters = isRefilled || outcomes.some((outcome) => outcome !== 'settles');
    return matters && this.closesRows() ? ['builds'] : outcomes;
  }
}
