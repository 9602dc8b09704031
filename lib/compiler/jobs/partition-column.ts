import type * as ast from '../../sql/syntax/ast.ts';
import { impliedName } from '../../sql/syntax/expressions.ts';
import type { Period } from '../../time/calendar.ts';

/** From the finest to the coarsest. */
const UNITS = ['minutes', 'hour', 'day', 'week', 'month', 'quarter', 'year'];
const DATE_FUNCTIONS = new Set(['DATE', 'CURRENT_DATE', 'DATE_ADD', 'DATE_SUB', 'PARSE_DATE']);

/** How finely an expression can tell times apart, where its form shows that. */
function unitOf(expr: ast.Expr): string | undefined {
  if (expr.kind === 'parameter') return expr.name === 'run_date' ? 'day' : undefined;
  if (expr.kind === 'cast' || expr.kind === 'typed') {
    return expr.type.kind === 'scalar' && expr.type.name === 'DATE' ? 'day' : undefined;
  }
  if (expr.kind !== 'call') return undefined;
  const name = expr.name.toUpperCase();
  const part = name.endsWith('_TRUNC') ? expr.args[1] : undefined;
  const unit = part?.kind === 'name' || part?.kind === 'call' ? part.name.toLowerCase().replace('iso', '') : '';
  if (UNITS.includes(unit)) return unit;
  return DATE_FUNCTIONS.has(name) ? 'day' : undefined;
}

function firstSelect(body: ast.QueryBody): ast.Select | undefined {
  if (body.kind === 'query') return body.pipes ? undefined : firstSelect(body.body);
  if (body.kind === 'set') return firstSelect(body.inputs[0]!);
  return body.kind === 'select' ? body : undefined;
}

/** The unit of a query's column and the expression that shows it, if that unit is coarser than the period. */
export function coarserColumn(
  query: ast.Query,
  column: string,
  period: Period,
): { unit: string; at: ast.Span } | undefined {
  const item = firstSelect(query)?.items.find(
    (one): one is ast.Aliased =>
      'value' in one && (one.alias?.name ?? impliedName(one.value))?.toLowerCase() === column.toLowerCase(),
  );
  const unit = item && unitOf(item.value);
  // Firings may well be a day or more apart.
  if (!unit || (period.unit === 'since_last' && unit === 'day')) return undefined;
  const isHours = period.unit === 'since_last' || (period.unit === 'minutes' && period.minutes % 60 === 0);
  return UNITS.indexOf(unit) > UNITS.indexOf(isHours ? 'hour' : period.unit) ? { unit, at: item.value } : undefined;
}
