import type {
  Body,
  Column,
  Computed,
  Expr,
  JoinScan,
  NamedQuery,
  Scan,
  ScanOf,
  TableScan,
  Variable,
} from '../analysis/tree.ts';
import { childrenOf, isPath, isScan, termsOf } from '../analysis/walk.ts';
import { readAs, relabelled, valuesOf, withValues } from './exposed-columns.ts';
import {
  besidePeriod,
  computedFrom,
  CONSTANT,
  DATA,
  exposedReads,
  type Exposure,
  groupKeyOf,
  isOfPeriod,
  crossedIn,
  matchedBy,
  movesWithRun,
  NO_READS,
  OF_PERIOD,
  ONE_ROW,
  oneOfValues,
  paired,
  passing,
  RUN_TIME,
  stacked,
  tested,
  together,
  type Trace,
} from './exposure.ts';
import { declaredAs } from './facts.ts';
import type { Frame } from './rows.ts';
import { filterIn, findsNone, lowerBoundsOf, mayBeTime, startsLater } from './time-tests.ts';

// Works out a query's exposure, from its tables upwards.

/** What a query takes from outside itself. */
export interface Inputs {
  table(scan: TableScan): Exposure;
  variable(variable: Variable): Trace;
  /** The lower-case names of columns that are known to hold times. */
  times: ReadonlySet<string>;
}

/** The rows that a subquery is evaluated for. `used` gathers the values that it takes from them. */
interface Enclosing {
  rows: Exposure;
  outer: Enclosing | undefined;
  used: Trace[];
}

/** The other aggregates, such as MAX and ANY_VALUE, pick values, as a query that leaves one row for each key does. */
const ADDS_UP = /^(?:COUNT|SUM|AVG|APPROX_|STDDEV|VAR|CORR|COVAR|PERCENTILE_|HLL_|KLL_)/;

/** One use of a statement, a view or a routine's body. */
export class QueryExposure {
  private readonly frame: Frame;
  private readonly inputs: Inputs;
  /** Its routine's arguments, and the variables of WITH expressions. */
  private readonly given = new Map<Column, Trace>();
  private readonly named = new Map<NamedQuery | Scan, Exposure>();
  /** The open reads whose rows an outer join has kept without a match. */
  private unmatched = NO_READS;
  private views: QueryExposure | undefined;

  constructor(frame: Frame, inputs: Inputs) {
    this.frame = frame;
    this.inputs = inputs;
  }

  private path(expr: Expr, rows: Exposure, outer: Enclosing | undefined): Trace {
    let root = expr;
    while (root.kind === 'field') root = root.of;
    const { column } = root as Expr & { kind: 'column' };
    const dated = (value: Trace): Trace => (mayBeTime(expr, this.inputs.times) ? { ...value, isDated: true } : value);
    const own = rows.values.get(column) ?? this.given.get(column);
    if (own) return dated(own);
    for (let level = outer; level; level = level.outer) {
      if (!level.rows.values.has(column)) continue;
      const value = dated(level.rows.values.get(column)!);
      level.used.push(value);
      // A key from outside bounds nothing that the subquery adds up. A time does, and may itself be bounded further up.
      const isTimed = movesWithRun(value) || (value.isDated && value.isData && value.from.size === 0);
      return { ...value, copies: NO_READS, isTimed, isTied: false };
    }
    return dated(DATA);
  }

  /** `isTest` is for IN and EXISTS, which only look a row up. */
  private subquery(query: Scan, isTest: boolean, rows: Exposure, outer: Enclosing | undefined): Trace {
    const used: Trace[] = [];
    const inner = this.rowsOf(query, { rows, outer, used });
    const value = oneOfValues(valuesOf(inner, query.columns));
    const sums = together([inner.sums, isTest ? NO_READS : value.sums]);
    const copies = exposedReads(relabelled(inner, query.columns, query.columns));
    const isTied = inner.isTied || value.isTied;
    return computedFrom([{ ...value, copies, sums, isTied }, ...used]);
  }

  private inside(body: Body<unknown>, args: (Expr | Scan)[], rows: Exposure, outer?: Enclosing): QueryExposure {
    const inside = new QueryExposure(this.frame.ofViews(), this.inputs);
    body.parameters.forEach((parameter, index) => {
      const arg = args[index];
      if (!arg) return;
      if ('id' in parameter) {
        // As for a subquery, a key from outside bounds nothing.
        const value = isScan(arg) ? DATA : this.valueOf(arg, rows, outer);
        inside.given.set(parameter, { ...value, isTimed: movesWithRun(value), isTied: false });
      } else if (isScan(arg))
        inside.named.set(parameter, relabelled(this.rowsOf(arg, outer), arg.columns, parameter.columns));
    });
    return inside;
  }

  /**
   * One for each term of a condition. A term that only sets a first time bounds nothing, unless it `mayBeNegated` and
   * picks later periods, whose rows could then be taken away.
   */
  private testsIn(condition: Expr | undefined, rows: Exposure, outer?: Enclosing, mayBeNegated = false): Trace[] {
    const isRunTime = (expr: Expr): boolean => {
      const { isTimed, isData } = this.valueOf(expr, rows, outer);
      return isTimed && !isData;
    };
    // After a LEFT JOIN, `day = @run_date OR day IS NULL` keeps the rows of the list that have no match.
    const keepsUnmatched = (term: Expr): boolean => {
      if (term.kind !== 'call' || term.name !== 'IS NULL') return false;
      const { isData, copies, from } = this.valueOf(term.args[0]!, rows, outer);
      return isData && copies.size + from.size === 0 && [...rows.loose].some((read) => this.unmatched.has(read));
    };
    const testOf = (term: Expr): Trace => {
      if (term.kind === 'call' && (term.name === 'OR' || term.name === 'AND')) {
        const value = oneOfValues(term.args.map(testOf));
        return term.name === 'OR' && term.args.some(keepsUnmatched) ? { ...value, isTied: false } : value;
      }
      const value = this.computed(term, rows, outer);
      if (!mayBeNegated && findsNone(term, value.isTimed)) return { ...value, isTied: false };
      const isPlain =
        value.isTimed && !childrenOf(term).some((side) => !isScan(side) && this.isMixed(side, rows, outer));
      const ranges = isPlain ? lowerBoundsOf(term, this.frame, isRunTime) : undefined;
      if (!ranges || (mayBeNegated && ranges.some((range) => startsLater(term, range)))) return tested(value);
      return mayBeNegated ? value : CONSTANT;
    };
    return termsOf(condition).map(testOf);
  }

  /** Whether it is a column that was computed from both a table and the run's time, as an age is. */
  private isMixed(expr: Expr, rows: Exposure, outer: Enclosing | undefined): boolean {
    const value = isPath(expr) ? this.valueOf(expr, rows, outer) : CONSTANT;
    return value.isData && value.isTimed;
  }

  private computed(expr: Expr, rows: Exposure, outer: Enclosing | undefined): Trace {
    this.frame.spend();
    if (isPath(expr)) return this.path(expr, rows, outer);
    const declared = declaredAs(expr);
    if (declared) return this.computed(declared, rows, outer);
    if (expr.kind === 'parameter') return expr.name === 'incremental' ? CONSTANT : RUN_TIME;
    if (expr.kind === 'variable') return this.inputs.variable(expr.variable);
    if (expr.kind === 'call' && expr.name.startsWith('CURRENT_'))
      return this.frame.isPinned(expr) ? RUN_TIME : CONSTANT;
    if (expr.kind === 'let')
      for (const { column, value } of expr.variables) this.given.set(column, this.valueOf(value, rows, outer));
    const filter = filterIn(expr);
    const isTest = expr.kind !== 'subquery' || expr.as === 'exists';
    const parts = childrenOf(expr).flatMap((child) => {
      if (isScan(child)) return this.subquery(child, isTest, rows, outer);
      return child === filter ? this.testsIn(filter, rows, outer, true) : this.valueOf(child, rows, outer);
    });
    if (expr.kind === 'routine call' && expr.body)
      parts.push(this.inside(expr.body, expr.args, rows, outer).valueOf(expr.body.value, ONE_ROW));
    const value = computedFrom(parts);
    if (expr.kind !== 'aggregate call' && expr.kind !== 'window call') return value;
    const isLoose = ADDS_UP.test(expr.name) && !value.isTied;
    return { ...value, isData: true, sums: isLoose ? together([value.sums, rows.loose]) : value.sums };
  }

  valueOf(expr: Expr, rows: Exposure, outer?: Enclosing): Trace {
    const value = this.computed(expr, rows, outer);
    const mayTest = expr.kind === 'case' ? !!expr.subject : expr.kind === 'routine call' && !expr.body;
    if (mayTest || (expr.type.kind === 'BOOL' && !isPath(expr))) return tested(value);
    return !value.isDated && mayBeTime(expr, this.inputs.times) ? { ...value, isDated: true } : value;
  }

  filtered(rows: Exposure, condition: Expr | undefined, outer?: Enclosing): Exposure {
    if (!condition) return rows;
    const tests = this.testsIn(condition, rows, outer);
    const keys = rows.crossed.size === 0 ? [] : termsOf(condition).map((term) => this.keyIn(term, rows, outer));
    return passing(matchedBy(rows, oneOfValues(keys)), tests);
  }

  /** What a term compares with another table's values or with the run's time, if it does. */
  private keyIn(term: Expr, rows: Exposure, outer: Enclosing | undefined): Trace {
    const value = this.computed(term, rows, outer);
    const sides = childrenOf(term).filter((side) => isScan(side) || this.valueOf(side, rows, outer).isData);
    return !findsNone(term, value.isTimed) && (sides.length > 1 || value.isTimed || value.isTied) ? value : CONSTANT;
  }

  /** The value of `expr` as a column of `rows`. */
  columnOf(expr: Expr, rows: Exposure, outer?: Enclosing): Trace {
    const value = this.valueOf(expr, rows, outer);
    return isOfPeriod(rows) && !value.isTied ? { ...value, copies: NO_READS, isTied: true } : value;
  }

  private computing(list: Computed[], rows: Exposure, outer: Enclosing | undefined): [Column, Trace][] {
    return list.map(({ column, value }) => [column, this.columnOf(value, rows, outer)]);
  }

  /** The rows, after an operation that may use `values` to pick among them. */
  private pickedBy(rows: Exposure, values: Trace[]): Exposure {
    const tests = values.filter(({ isTimed }) => isTimed).map(tested);
    return tests.some(({ isTied }) => isTied) ? passing(rows, tests) : rows;
  }

  private grouped(input: Exposure, keys: [Column, Trace][], calls: [Column, Trace][]): Exposure {
    const rows = {
      ...input,
      values: new Map([...keys.map(([column, key]) => [column, groupKeyOf(input, key)] as const), ...calls]),
    };
    // An IF around a summed value takes the place of a filter.
    const groups = !input.isTied && calls.some(([, { isTied }]) => isTied) ? besidePeriod(rows) : rows;
    if (keys.some(([, { isData }]) => isData)) return groups;
    const bounded = oneOfValues(calls.flatMap(([, value]) => (value.isTimed ? value : [])));
    return { ...matchedBy(groups, bounded), loose: NO_READS, isTied: false };
  }

  private pivot(scan: ScanOf<'pivot'>, input: Exposure, outer: Enclosing | undefined): Exposure {
    const picked = this.pickedBy(input, [this.valueOf(scan.subject, input, outer)]);
    const cells = scan.cells.map(({ column, aggregate }) => ({ column, value: aggregate }));
    return this.grouped(picked, this.computing(scan.keys, picked, outer), this.computing(cells, picked, outer));
  }

  private join({ type, left, right, on }: JoinScan, outer: Enclosing | undefined): Exposure {
    const first = this.rowsOf(left, outer);
    const second = right.kind === 'unnest' ? this.unnest(right, first, outer) : this.rowsOf(right, outer);
    // An array that is computed from the run's time is empty for some rows, as the days from a signup to the run are.
    const pairs = this.pickedBy(paired(first, second), right.kind === 'unnest' ? valuesOf(second, right.columns) : []);
    if (!on && right.kind !== 'unnest') return { ...pairs, crossed: together([first, second].map(crossedIn)) };
    const kept = type === 'FULL' ? [first, second] : type === 'LEFT' ? [first] : type === 'RIGHT' ? [second] : [];
    const inner = this.filtered(pairs, on, outer);
    const matched = { ...inner, crossed: together([inner, ...kept].map(({ crossed }) => crossed)) };
    const loose = together(kept.map((side) => side.loose));
    this.unmatched = together([this.unmatched, loose]);
    if (loose.size === 0 || !matched.isTied) return matched;
    // A side whose rows are kept without a match is not picked by the period.
    const values = new Map(matched.values);
    for (const side of kept)
      for (const [key, { isTied }] of side.values) values.set(key, { ...values.get(key)!, isTied });
    return { ...matched, loose, values };
  }

  private unnest({ array, columns }: ScanOf<'unnest'>, left: Exposure, outer: Enclosing | undefined): Exposure {
    const value = this.valueOf(array, left, outer);
    const rows = left === ONE_ROW ? { ...ONE_ROW, loose: value.copies, isTied: value.isTied } : ONE_ROW;
    return withValues(rows, columns, () => value);
  }

  private set({ operator, inputs, columns }: ScanOf<'set'>, outer: Enclosing | undefined): Exposure {
    const branches = inputs.map((input) => relabelled(this.rowsOf(input, outer), input.columns, columns));
    if (operator.startsWith('UNION')) return stacked(branches);
    // The other inputs are looked up, as with IN.
    const tests = branches.map((branch, at): Trace => {
      const value = oneOfValues([...branch.values.values()]);
      const isTied = value.isTied && (at === 0 || operator.startsWith('INTERSECT'));
      return { ...value, copies: exposedReads(branch), sums: NO_READS, isTimed: false, isTied };
    });
    return passing(branches[0]!, [computedFrom(tests)]);
  }

  /** Once for each view or CTE, however often it is used. */
  private body(key: NamedQuery | Scan, query: Scan | undefined, columns: Column[], outer?: Enclosing): Exposure {
    if (!this.named.has(key)) {
      // This is what a recursive query finds when it reads itself.
      this.named.set(key, ONE_ROW);
      if (query) this.named.set(key, relabelled(this.rowsOf(query, outer), query.columns, columns));
    }
    return this.named.get(key)!;
  }

  private table(scan: TableScan, outer: Enclosing | undefined): Exposure {
    const { view, columns, systemTime } = scan;
    if (systemTime && this.valueOf(systemTime, ONE_ROW, outer).isTimed) return this.unknown(columns);
    if (!view) return readAs(this.inputs.table(scan), columns);
    const views = (this.views ??= new QueryExposure(this.frame.ofViews(), this.inputs));
    views.views = views;
    return relabelled(views.body(view, view, view.columns), view.columns, columns);
  }

  /** Rows that may have been picked by the period in a way that can't be seen. */
  private unknown(columns: Column[]): Exposure {
    return withValues({ ...ONE_ROW, isTied: true }, columns, () => OF_PERIOD);
  }

  /** A model, or a function whose text is not known. Any of its columns may come from any of its arguments. */
  private opaque(scan: Scan, outer: Enclosing | undefined): Exposure {
    const parts = childrenOf(scan);
    const rows = parts.filter(isScan).reduce((all, part) => paired(all, this.rowsOf(part, outer)), ONE_ROW);
    const args = parts.flatMap((part) => (isScan(part) ? valuesOf(rows, part.columns) : []));
    if (parts.some((part) => !isScan(part) && this.valueOf(part, rows, outer).isTimed))
      return this.unknown(scan.columns);
    const value = oneOfValues([DATA, ...args]);
    return withValues(rows, scan.columns, () => value);
  }

  private above(scan: Extract<Scan, { input: Scan }>, outer: Enclosing | undefined): Exposure {
    const input = this.rowsOf(scan.input, outer);
    const adding = (values: [Column, Trace][]): Exposure => ({
      ...input,
      values: new Map([...input.values, ...values]),
    });
    const valueOf = (expr: Expr): Trace => this.valueOf(expr, input, outer);
    switch (scan.kind) {
      case 'filter':
        return this.filtered(input, scan.condition, outer);
      case 'project':
        return adding(this.computing(scan.computed, input, outer));
      case 'window':
        return adding(this.computing(scan.calls, input, outer));
      case 'aggregate':
        return this.grouped(
          input,
          this.computing(scan.keys, input, outer),
          this.computing(scan.aggregates, input, outer),
        );
      case 'pivot':
        return this.pivot(scan, input, outer);
      case 'unpivot':
        return adding(
          scan.values.map((column, at) => [column, oneOfValues(scan.groups.map(({ values }) => valueOf(values[at]!)))]),
        );
      case 'limit': {
        let sorted = scan.input;
        while (sorted.kind === 'project') sorted = sorted.input;
        return this.pickedBy(input, sorted.kind === 'sort' ? sorted.keys.map(({ value }) => valueOf(value)) : []);
      }
      default:
        return input;
    }
  }

  rowsOf(scan: Scan, outer?: Enclosing): Exposure {
    this.frame.spend();
    if ('input' in scan) return this.above(scan, outer);
    switch (scan.kind) {
      case 'table':
        return this.table(scan, outer);
      case 'named query': {
        const { source } = scan;
        return relabelled(this.body(source, source.query, source.columns, outer), source.columns, scan.columns);
      }
      case 'join':
        return this.join(scan, outer);
      case 'set':
        return this.set(scan, outer);
      case 'unnest':
        return this.unnest(scan, ONE_ROW, outer);
      case 'single row':
        return ONE_ROW;
      case 'values':
        return stacked(
          scan.rows.map((row) => withValues(ONE_ROW, scan.columns, (at) => this.valueOf(row[at]!, ONE_ROW, outer))),
        );
      default: {
        if (scan.kind !== 'table function' || !scan.body) return this.opaque(scan, outer);
        const { value } = scan.body;
        return relabelled(this.inside(scan.body, scan.args, ONE_ROW, outer).rowsOf(value), value.columns, scan.columns);
      }
    }
  }
}
