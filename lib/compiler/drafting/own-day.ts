import type { ScannedStatement, Script } from '../../sql/scanner/script.ts';
import { isWrite, type Named } from '../../sql/scanner/targets.ts';
import { closerOf, findKey, type Token } from '../../sql/scanner/tokens.ts';

/** The index after `@run_date`, `CURRENT_DATE(...)` or a variable that holds one, if that stands at `at`. */
function afterToday(tokens: Token[], at: number, variables: Set<string>): number | undefined {
  const token = tokens[at];
  if (token?.key === 'CURRENT_DATE') return tokens[at + 1]?.key === '(' ? closerOf(tokens, at + 1) + 1 : at + 1;
  return token && (/^@(run_date|period_start)$/i.test(token.text) || variables.has(token.key)) ? at + 1 : undefined;
}

function variablesForToday({ tokens, statements }: Script): Set<string> {
  const variables = new Set<string>();
  for (const { from, to } of statements) {
    const { key } = tokens[from]!;
    if (key !== 'DECLARE' && key !== 'SET') continue;
    const value = findKey(tokens, from, to, ['DEFAULT', '=']) + 1;
    if (afterToday(tokens, value, variables) === to) variables.add(tokens[from + 1]!.key);
    else if (key === 'SET') variables.delete(tokens[from + 1]?.key ?? '');
  }
  return variables;
}

/** The column in `WHERE day = @run_date`, if every row that is taken from this table must pass that. */
function todayColumn(tokens: Token[], { next }: Named, to: number, variables: Set<string>): string | undefined {
  const close = findKey(tokens, next, to, [')', 'UNION', 'GROUP', 'ORDER', 'LIMIT']);
  if (findKey(tokens, next, close, ['OR', 'BETWEEN', 'JOIN', ',']) < close) return undefined;
  for (let at = findKey(tokens, next, close, ['WHERE']); at < close;) {
    const end = findKey(tokens, at + 1, close, ['AND']);
    const equals = at + (tokens[at + 2]?.key === '.' ? 4 : 2);
    if (tokens[equals]?.key === '=' && afterToday(tokens, equals + 1, variables) === end)
      return tokens[equals - 1]!.text;
    at = end;
  }
  return undefined;
}

/** In `EXISTS (SELECT ...)` or `(SELECT COUNT(*) ...)`. */
function isGuard(tokens: Token[], { first }: Named): boolean {
  let select = first;
  while (select > 0 && tokens[select]!.key !== 'SELECT') select--;
  return (
    tokens[select - 1]?.key === '(' && (tokens[select - 2]?.key === 'EXISTS' || tokens[select + 1]?.key === 'COUNT')
  );
}

/** Tells, in order, the reads that see only the run's own day: a guard, or rows of a day that the script has cleared. */
export function ownDayReads(script: Script): (reference: Named, statement: ScannedStatement) => boolean {
  const { tokens } = script;
  const variables = variablesForToday(script);
  const cleared = new Set<string>();
  return (reference, { from, to }) => {
    const column = todayColumn(tokens, reference, to, variables);
    if (column === undefined) return false;
    const rows = `${reference.name} ${column.toLowerCase()}`;
    if (!isWrite(reference)) return cleared.has(rows) || isGuard(tokens, reference);
    if (tokens[from]!.key === 'DELETE') cleared.add(rows);
    return false;
  };
}
