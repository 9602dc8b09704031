import type { TableColumn } from '../analysis/catalog.ts';
import type { Script } from '../effects/script.ts';
import type * as ast from '../syntax/ast.ts';
import { impliedName } from '../syntax/expressions.ts';
import { conjuncts } from '../syntax/walker.ts';
import { sameName, UNKNOWN } from '../types.ts';
import type { Facts } from './facts.ts';
import { RUN_DATE } from './parameters.ts';

// A shortcut for the commonest job: one SELECT with `WHERE day = @run_date`. Its syntax tells us all that we need, and
// analysing thousands of them would take as long again as parsing them.

export interface OwnDayQuery {
  /** What is true of the rows that it reads from each of its tables. */
  wanted: Facts;
  /** What is true of its result. */
  result: Facts;
  columns: TableColumn[];
}

const isRunDate = (expr: ast.Expr): boolean => expr.kind === 'parameter' && expr.name === 'run_date';

function subtractedFrom(expr: ast.Expr): ast.Expr | undefined {
  if (expr.kind === 'operator') return expr.name === '-' ? expr.args[0] : undefined;
  return expr.kind === 'call' && sameName(expr.name, 'DATE_SUB') ? expr.args[0] : undefined;
}

function dayColumnOf(where: ast.Expr | undefined): string | undefined {
  for (const term of conjuncts(where)) {
    const [left, right] = term.kind === 'operator' && term.name === '=' ? term.args : [];
    if (left?.kind === 'name' && isRunDate(right!)) return left.name.toLowerCase();
  }
  return undefined;
}

/** The offsets of the tables' names, if the tables are all joined USING `column`. */
function tablesSharing(from: ast.From | undefined, column: string): number[] | undefined {
  if (from?.kind === 'table') return [from.path.start];
  if (from?.kind !== 'join' || (from.type !== 'INNER' && from.type !== 'LEFT')) return undefined;
  const { left, right, using } = from;
  if (right.kind !== 'table' || !using?.some(({ name }) => sameName(name, column))) return undefined;
  return tablesSharing(left, column)?.concat(right.path.start);
}

/** Undefined unless the script is one plain SELECT that reads only the run's day of each table that it names. */
export function ownDayQueryOf({ steps: [step, second], errors }: Script): OwnDayQuery | undefined {
  if (step?.statement.kind !== 'query' || second || errors.length > 0) return undefined;
  const { body, pipes, with: named } = step.statement.query;
  if (body.kind !== 'select' || body.as || pipes?.length || named) return undefined;
  const day = dayColumnOf(body.where);
  const tables = day === undefined ? undefined : tablesSharing(body.from, day);
  if (!tables || !step.references.every(({ start }) => tables.includes(start))) return undefined;
  const query = { wanted: new Map([[day!, RUN_DATE]]), result: new Map(), columns: [] as TableColumn[] };
  const isDay = (expr: ast.Expr | undefined): boolean =>
    !!expr && (isRunDate(expr) || (expr.kind === 'name' && sameName(expr.name, day)));
  for (const item of body.items) {
    const name = 'value' in item ? (item.alias?.name ?? impliedName(item.value)) : undefined;
    if (name === undefined || !('value' in item)) return undefined;
    query.columns.push({ name, type: UNKNOWN });
    const { value } = item;
    if (isDay(value)) query.result.set(name.toLowerCase(), RUN_DATE);
    // An earlier day tells a row's period too, which only the full analysis finds.
    else if (isDay(subtractedFrom(value))) return undefined;
  }
  return query;
}
