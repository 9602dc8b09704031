import { findKey, type Token } from '../../sql/scanner/tokens.ts';
import type { Period } from '../../time/calendar.ts';

const GRAINS = ['minutes', 'hour', 'day', 'week', 'month', 'quarter', 'year'];

/** How finely the expression in tokens [from, to) can tell times apart, where its form shows that. */
function grainOf(tokens: Token[], from: number, to: number): string | undefined {
  const { key, text } = tokens[from]!;
  if (key.endsWith('_TRUNC')) {
    const unit = tokens[findKey(tokens, from + 2, to, [',']) + 1]?.key.toLowerCase().replace('iso', '') ?? '';
    if (GRAINS.includes(unit)) return unit;
  }
  const isDate =
    ['DATE', 'CURRENT_DATE', 'DATE_ADD', 'DATE_SUB', 'PARSE_DATE'].includes(key) || text.toLowerCase() === '@run_date';
  const castsToDate = key.endsWith('CAST') && tokens[to - 2]!.key === 'DATE';
  const plain = findKey(tokens, from, to, ['+', '-']) === to;
  return plain && (isDate || castsToDate) ? 'day' : undefined;
}

/** The grain of a query's column and the token that shows it, if that is coarser than the period. */
export function coarserColumn(
  tokens: Token[],
  from: number,
  to: number,
  column: string,
  period: Period,
): { grain: string; token: Token } | undefined {
  const select = findKey(tokens, from, to, ['SELECT']);
  const end = findKey(tokens, select, to, ['FROM', 'UNION']);
  for (let item = select + (tokens[select + 1]?.key === 'DISTINCT' ? 2 : 1); item < end;) {
    const next = findKey(tokens, item, end, [',']);
    if (next - item > 1 && tokens[next - 1]!.text.replaceAll('`', '').toLowerCase() === column.toLowerCase()) {
      const grain = grainOf(tokens, item, tokens[next - 2]!.key === 'AS' ? next - 2 : next - 1);
      const hours = period.unit === 'minutes' && period.minutes % 60 === 0;
      const own = period.unit === 'since_last' || hours ? 'hour' : period.unit;
      const unknown = period.unit === 'since_last' && grain === 'day';
      return grain && !unknown && GRAINS.indexOf(grain) > GRAINS.indexOf(own)
        ? { grain, token: tokens[item]! }
        : undefined;
    }
    item = next + 1;
  }
  return undefined;
}
