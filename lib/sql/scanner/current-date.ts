import { RESERVED } from '../paths.ts';
import type { Head } from './targets.ts';
import { afterType, type Span, type Token, wordSet } from './tokens.ts';

/** The items after these are names, and after the next set expressions. */
const LISTS_NAMES = wordSet('DECLARE SET INTO FROM JOIN DROP RENAME FOR');
const LISTS_EXPRESSIONS = wordSet('SELECT BY USING |>');
const BRACKETS_NAMES = wordSet('USING EXCEPT INSERT SET');
const ENDS_OPERAND = wordSet(') ] END NULL TRUE FALSE');
/** The words that are not reserved, and yet come before an expression. */
const LEADS_EXPRESSION = wordSet('WHILE UNTIL ELSEIF ASSERT VALUE MAX MIN EXTEND AGGREGATE');

/** One level of brackets. */
interface Level {
  /** The key before its opening bracket. */
  lead: string;
  /** Where its list of names starts, while it is in one. */
  namesFrom: number | undefined;
}

/** It follows a whole expression as its alias, or a word such as COLUMN. */
function followsOperand({ kind, key }: Token): boolean {
  if (kind === 'word') return RESERVED.has(key) ? ENDS_OPERAND.has(key) : !LEADS_EXPRESSION.has(key);
  return kind !== 'symbol' || ENDS_OPERAND.has(key);
}

function standsForName(tokens: Token[], at: number, { lead, namesFrom }: Level): boolean {
  const before = tokens[at - 1];
  const after = `${tokens[at + 1]?.key}${tokens[at + 2]?.key}`;
  if (after.startsWith('(')) return false;
  if (after.startsWith('.') || ['=>', '->', 'AS('].includes(after)) return true;
  if (before?.key === 'AS') return lead !== 'WITH';
  return at === namesFrom || (before?.key === ',' ? namesFrom !== undefined : !!before && followsOperand(before));
}

/**
 * Leaves the key CURRENT_DATE on the calls of that function only. Wherever an expression may stand, GoogleSQL reads
 * the bare word as a call, even if a column has that name. Elsewhere it names a column, a field, an alias or a table.
 */
export function markCurrentDate(tokens: Token[], { from, to }: Span, head: Head): void {
  const afterTarget = head.named[0]?.next ?? from;
  const levels: Level[] = [{ lead: '', namesFrom: undefined }];
  for (let at = from, typesUntil = 0; at < to; at++) {
    const token = tokens[at]!;
    const { key } = token;
    const level = levels.at(-1)!;
    const before = tokens[at - 1]?.key ?? '';
    if (key === 'CURRENT_DATE') {
      if (at < Math.max(afterTarget, typesUntil) || standsForName(tokens, at, level)) token.key = '';
    } else if (before === '.' && tokens[at - 2]?.key === 'SAFE' && token.text.toUpperCase() === 'CURRENT_DATE') {
      if (tokens[at + 1]?.key === '(') token.key = 'CURRENT_DATE';
    } else if (key === '(' || key === '[') {
      const lead = level.lead === 'UNPIVOT' || before === 'NULLS' ? 'UNPIVOT' : before;
      const declares = at === afterTarget && (head.kind === 'ddl' || head.kind === 'dml');
      const names = declares || lead === 'UNPIVOT' || (BRACKETS_NAMES.has(lead) && head.kind !== 'dynamic');
      levels.push({ lead, namesFrom: names ? at + 1 : undefined });
    } else if (key === ')' || key === ']') {
      if (levels.length > 1) levels.pop();
    } else if (key === '<' && (before === 'STRUCT' || before === 'TABLE') && at >= typesUntil) {
      typesUntil = afterType(tokens, at);
    } else if (LISTS_NAMES.has(key) && before !== 'DISTINCT' && level.lead !== 'EXTRACT') level.namesFrom = at + 1;
    else if (LISTS_EXPRESSIONS.has(key)) level.namesFrom = undefined;
  }
}
