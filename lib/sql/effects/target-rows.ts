import type { StatementOf } from '../analysis/statement-tree.ts';
import type { Expr } from '../analysis/tree.ts';
import { isScan, walk } from '../analysis/walk.ts';
import type { Span } from '../syntax/ast.ts';
import { isClock } from './clock.ts';
import type { Offsets } from './offsets.ts';
import type { Bounds, Periods } from './periods.ts';
import { isCoarser, type Unit } from './time-units.ts';
import type { Value, Values } from './values.ts';

export type RowChanger = StatementOf<'update' | 'delete' | 'truncate' | 'merge'>;

/** What is known of a whole script. */
export interface ScriptFacts {
  values: Values;
  periods: Periods;
  pinned: ReadonlySet<Span>;
  /** The unit by which its runs differ. Rows that are selected by a coarser unit belong to several runs. */
  unit: Unit;
}

/** Answers questions about the rows and columns of one statement's target. Names are in lower case. */
export class TargetRows {
  readonly statement: RowChanger;
  readonly facts: ScriptFacts;

  constructor(statement: RowChanger, facts: ScriptFacts) {
    this.statement = statement;
    this.facts = facts;
  }

  private nameOf(value: Value): string | undefined {
    const stored = this.facts.values.storedAt(value);
    return stored?.scan === this.statement.target ? stored.name : undefined;
  }

  /** The name of the target's column, if `expr` is exactly that column. */
  columnAt(expr: Expr): string | undefined {
    if (expr.kind === 'cast' && expr.isImplicit) return this.columnAt(expr.value);
    const [only, ...others] = this.facts.values.sourcesOf(expr) ?? [];
    return only && others.length === 0 ? this.nameOf(only) : undefined;
  }

  /** The target's columns that `expr` reads, in its subqueries too. */
  columnsIn(expr: Expr): string[] {
    const names: string[] = [];
    walk(expr, (node) => {
      if (isScan(node) || !/^(?:column|field|unknown)$/.test(node.kind)) return true;
      const slots = this.facts.values.sourcesOf(node);
      if (!slots?.every(({ kind }) => kind === 'slot')) return true;
      for (const slot of slots) names.push(...[this.nameOf(slot) ?? []].flat());
      return false;
    });
    return names;
  }

  /** Like `columnsIn`, but an ambiguous name counts whenever one of its possible meanings is a column of the target. */
  possibleColumnsIn(expr: Expr): string[] {
    const names: string[] = [];
    walk(expr, (node) => {
      const name = node.kind === 'column' || node.kind === 'field' ? this.nameOf(node) : undefined;
      if (name !== undefined) names.push(name);
      return name === undefined;
    });
    return names;
  }

  /** What `expr` is computed from, other than constants, the live clock and the target's columns. */
  outsideInputsOf(expr: Expr): Value[] {
    const { values, pinned } = this.facts;
    const found = values.behind([expr], (value) => value.kind === 'slot' && this.nameOf(value) !== undefined);
    return [...found].filter((value) => {
      if (value.kind === 'slot') return this.nameOf(value) === undefined && !values.sourcesOf(value)?.length;
      if (value.kind === 'unknown') return value.parts.length === 0;
      if (value.kind === 'subquery' || value.kind === 'aggregate call' || value.kind === 'window call') return true;
      return value.kind === 'parameter' || (isClock(value) && pinned.has(value.span));
    });
  }

  boundsOf(terms: Expr[]): Bounds[] {
    return [...this.facts.periods.boundsOf(terms, this.statement.target.columns).values()];
  }

  /** Whether the conditions pick rows that only this run writes, as `t.day = @run_date` does. */
  keepsToPeriod(terms: Expr[]): boolean {
    const bounds = this.boundsOf(terms);
    return this.tellRuns(bounds, (one) => this.facts.periods.endsBeforeNext(one));
  }

  /** The column by which the conditions pick one period's rows, and where that period lies. Of several, the nearest. */
  periodIn(terms: Expr[]): (Offsets & { column: string }) | undefined {
    if (!this.keepsToPeriod(terms)) return undefined;
    const { periods } = this.facts;
    const held = [...periods.boundsOf(terms, this.statement.target.columns)].flatMap(([slot, { from, to }]) =>
      from === undefined || to === undefined || periods.overlapsNext({ from, to })
        ? []
        : { column: this.nameOf(slot)!, from, to },
    );
    return held.sort((a, b) => Math.abs(a.from) - Math.abs(b.from))[0];
  }

  /** Whether they pick the rows of a few periods around the run's, as its last three days are, or only its own. */
  keepsNearPeriod(terms: Expr[]): boolean {
    return this.tellRuns(this.boundsOf(terms));
  }

  /** `counts` chooses the columns that may tell runs apart. Any may give the year that a day of the month is in. */
  private tellRuns(bounds: Bounds[], counts: (bounds: Bounds) => boolean = () => true): boolean {
    const closed = bounds.filter(({ below, above }) => below && above);
    const isFine = (one: Bounds): boolean => counts(one) && !isCoarser(one.unit ?? 'instant', this.facts.unit);
    return closed.some(({ isDated }) => isDated) && closed.some(isFine);
  }
}
