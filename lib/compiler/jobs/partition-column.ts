import { resolve } from '../../sql/effects/resolved.ts';
import type { Circumstances } from '../../sql/effects/row-changes.ts';
import type { Script } from '../../sql/effects/script.ts';
import { isCoarser, type Unit, unitOf } from '../../sql/effects/time-units.ts';
import type { Span } from '../../sql/syntax/ast.ts';
import { sameName } from '../../sql/types.ts';
import type { Period } from '../../time/calendar.ts';
import { MINUTE } from '../../time/duration.ts';

/**
 * The coarsest unit of time that can tell runs apart. For `since_last` it is a day, since firings may be that far
 * apart.
 */
function unitOfPeriod(period: Period): Unit {
  if (period.unit === 'minutes') return period.minutes % 60 === 0 ? 'hour' : 'instant';
  return period.unit === 'since_last' ? 'day' : period.unit;
}

export const circumstancesOf = (period: Period): Circumstances => ({
  period: unitOfPeriod(period),
  length: period.unit === 'minutes' ? period.minutes * MINUTE : undefined,
});

/** The unit of a SELECT's column and the expression that shows it, if that unit is coarser than the period. */
export function coarserColumn(script: Script, name: string, period: Period): { unit: Unit; at: Span } | undefined {
  const own = unitOfPeriod(period);
  // A column can be coarser than a day only if the SQL has one of these words, so most files skip the analysis.
  if (isCoarser(own, 'hour') && !/\b(?:ISO)?(?:WEEK|MONTH|QUARTER|YEAR)\s*[(),]/i.test(script.sql)) return undefined;
  const { statements, values } = resolve(script);
  const last = statements.at(-1);
  const column = last?.kind === 'query' && last.query.columns.find((one) => sameName(one.name, name));
  if (!column) return undefined;
  const slot = values.slot(column);
  const unit = unitOf(slot, values);
  const [origin] = values.originsOf(slot);
  return origin && origin.kind !== 'slot' && isCoarser(unit, own) ? { unit, at: origin.span } : undefined;
}
