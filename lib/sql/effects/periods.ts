import type * as ast from '../syntax/ast.ts';
import { impliedName } from '../syntax/expressions.ts';
import { conjuncts, someExpr, Walker } from '../syntax/walker.ts';
import { isCurrentDate } from './reads.ts';
import type { Script, Step } from './script.ts';

// Which of a script's values and rows belong to the run's period.

const TIME_TYPES = new Set(['DATE', 'DATETIME', 'TIMESTAMP']);
const COMPARISONS = new Set(['=', '<', '<=', '>', '>=', 'BETWEEN']);

const lastName = (expr: ast.Expr): string | undefined => impliedName(expr)?.toLowerCase();

function selectedValues({ body }: ast.Query): ast.Expr[] {
  return body.kind === 'select' ? body.items.flatMap((item) => ('value' in item ? item.value : [])) : [];
}

/** The two sides of a comparison or an IN: the value that is tested, and what it is tested against. */
export function sidesOf(condition: ast.Expr): [ast.Expr[], ast.Expr[]] | undefined {
  if (condition.kind === 'operator' && COMPARISONS.has(condition.name)) {
    return [condition.args.slice(0, 1), condition.args.slice(1)];
  }
  if (condition.kind !== 'in') return undefined;
  const { value, among } = condition;
  if ('query' in among) return [[value], selectedValues(among.query)];
  return [[value], 'list' in among ? among.list : [among.array]];
}

/** The columns and variables that follow the period: those set from the run's time or compared with it, and so on. */
export class PeriodNames extends Walker {
  private readonly names = new Set<string>();

  constructor({ steps }: Script) {
    super();
    // Twice, since a name may be used before the clause that tells of it.
    for (const { statement } of [...steps, ...steps]) this.statement(statement);
  }

  followsPeriod(expr: ast.Expr): boolean {
    if (expr.kind === 'subquery') return selectedValues(expr.query).some((value) => this.followsPeriod(value));
    return someExpr(
      expr,
      (inner) => inner.kind === 'parameter' || isCurrentDate(inner) || this.names.has(lastName(inner) ?? ''),
    );
  }

  private add(name: ast.Name | undefined): void {
    if (name) this.names.add(name.name.toLowerCase());
  }

  /** In `DATE(t.created)` it adds `created`, and not `t`. */
  private addColumns(expr: ast.Expr): void {
    const name = lastName(expr);
    if (name !== undefined) this.names.add(name);
    else if (expr.kind === 'cast') this.addColumns(expr.value);
    else if (expr.kind === 'call' && expr.args[0]) this.addColumns(expr.args[0]);
    else if (expr.kind === 'operator') for (const arg of expr.args) this.addColumns(arg);
  }

  override statement(statement: ast.Statement): void {
    super.statement(statement);
    if (statement.kind === 'declare' || statement.kind === 'set') {
      if (statement.value && this.followsPeriod(statement.value)) for (const name of statement.names) this.add(name);
    } else if ('parameters' in statement) {
      // A routine is handed the run's time as an argument.
      for (const { name, type } of statement.parameters)
        if (type?.kind === 'scalar' && TIME_TYPES.has(type.name)) this.add(name);
    }
  }

  override items(items: readonly ast.SelectItem[], windows?: ast.NamedWindow[]): void {
    super.items(items, windows);
    for (const item of items) if ('value' in item && this.followsPeriod(item.value)) this.add(item.alias);
  }

  override expr(expr: ast.Expr): void {
    super.expr(expr);
    const sides = sidesOf(expr)?.flat() ?? [];
    if (sides.some((side) => this.followsPeriod(side))) for (const side of sides) this.addColumns(side);
  }
}

/** Finds the reads of a table that see only the run's own day, and so nothing that an earlier run wrote. */
class OwnDayFinder extends Walker {
  /** The offsets of those tables' names. */
  readonly reads = new Set<number>();
  /** The variables that hold the run's day. */
  private readonly variables = new Set<string>();
  /** The tables whose rows of that day have been deleted, each with the column that was used. */
  private readonly cleared = new Set<string>();
  /** The subqueries that only ask whether there are rows, or how many. */
  private readonly guards = new Set<ast.QueryBody>();

  private isToday(expr: ast.Expr): boolean {
    if (expr.kind === 'parameter') return expr.name === 'run_date' || expr.name === 'period_start';
    return isCurrentDate(expr) || (expr.kind === 'name' && this.variables.has(expr.name.toLowerCase()));
  }

  /** `d.t day`, for rows of `d.t` that must pass `day = @run_date`. */
  private todaysRows(path: ast.Path, where: ast.Expr | undefined): string[] {
    return conjuncts(where).flatMap((term) => {
      if (term.kind !== 'operator' || term.name !== '=') return [];
      const today = term.args.findIndex((side) => this.isToday(side));
      const column = today === -1 ? undefined : lastName(term.args[1 - today]!);
      return column === undefined ? [] : `${path.parts.join('.')} ${column}`;
    });
  }

  override statement(statement: ast.Statement): void {
    super.statement(statement);
    if (statement.kind === 'delete') {
      for (const rows of this.todaysRows(statement.target.path, statement.where)) this.cleared.add(rows);
    } else if (statement.kind === 'declare' || statement.kind === 'set') {
      const holdsToday = statement.value !== undefined && this.isToday(statement.value);
      for (const { name } of statement.names) this.variables[holdsToday ? 'add' : 'delete'](name.toLowerCase());
    }
  }

  override expr(expr: ast.Expr): void {
    if (expr.kind === 'subquery') {
      const [value] = selectedValues(expr.query);
      const counts = value?.kind === 'call' && value.name.toUpperCase() === 'COUNT';
      if (expr.as === 'exists' || counts) this.guards.add(expr.query.body);
    }
    super.expr(expr);
  }

  override select(select: ast.Select): void {
    super.select(select);
    const { from, where } = select;
    if (from?.kind !== 'table') return;
    const isHarmless = (rows: string): boolean => this.guards.has(select) || this.cleared.has(rows);
    if (this.todaysRows(from.path, where).some(isHarmless)) this.reads.add(from.path.start);
  }
}

/** The offsets of the reads that see only the run's day: in a guard, or after the script has deleted that day's rows. */
export function readsOfOwnDay(steps: readonly Step[]): ReadonlySet<number> {
  const finder = new OwnDayFinder();
  for (const { statement } of steps) finder.statement(statement);
  return finder.reads;
}
