import { assignmentsIn, columnsIn } from '../../sql/scanner/assignments.ts';
import { isName, unquoted } from '../../sql/paths.ts';
import type { ScannedStatement, Script } from '../../sql/scanner/script.ts';
import { findKey, piecesOf, type Span, type Token, wordSet } from '../../sql/scanner/tokens.ts';

const ENDS_PHRASE = wordSet(', ; AND OR SELECT FROM JOIN WHERE ON USING SET WHEN THEN GROUP ORDER UNION VALUES');
const TIME_TYPES = wordSet('DATE DATETIME TIMESTAMP');

function nameAt(tokens: Token[], at: number): string | undefined {
  const token = tokens[at];
  return isName(token) && !['.', '('].includes(tokens[at + 1]?.key ?? '') ? unquoted(token).toLowerCase() : undefined;
}

function isTime(tokens: Token[], at: number, periodNames: Set<string>): boolean {
  const { kind, key } = tokens[at]!;
  return kind === 'parameter' || key === 'CURRENT_DATE' || periodNames.has(nameAt(tokens, at) ?? '');
}

function some({ from, to }: Span, test: (at: number) => boolean): boolean {
  for (let at = from; at < to; at++) if (test(at)) return true;
  return false;
}

/** The columns and variables that follow the period: those set from its time or compared with it, and so on. */
function periodNamesOf({ tokens, statements }: Script): Set<string> {
  const names = new Set<string>();
  const parameters = statements.filter(({ head }) => head.stores === 'routine');
  for (const { from, to } of parameters)
    for (let at = from + 1; at < to; at++)
      if (TIME_TYPES.has(tokens[at]!.key) && isName(tokens[at - 1])) names.add(unquoted(tokens[at - 1]!).toLowerCase());
  // Twice, since a select list stands before the WHERE that tells of its columns.
  for (let pass = 0; pass < 2; pass++) {
    for (let from = 0, to = 0; from < tokens.length; from = ++to) {
      while (to < tokens.length && !ENDS_PHRASE.has(tokens[to]!.key)) to++;
      if (!some({ from, to }, (at) => isTime(tokens, at, names))) continue;
      for (let at = from; at < to; at++) {
        const name = nameAt(tokens, at);
        if (name !== undefined && name !== 'declare') names.add(name);
      }
    }
  }
  return names;
}

/** Whether the statement picks its target's rows by the period, as `t.day = @run_date` does. */
function keepsToPeriod(tokens: Token[], { from, to, head }: ScannedStatement, periodNames: Set<string>): boolean {
  const start = findKey(tokens, head.body, to, [tokens[from]!.key === 'MERGE' ? 'ON' : 'WHERE']);
  const alone = findKey(tokens, head.body, start, ['FROM', 'USING']) === start;
  const isTarget = (at: number): boolean =>
    tokens[at + 1]?.key === '.' && unquoted(tokens[at]!).toLowerCase() === head.alias;
  const conditions = piecesOf(tokens, { from: start + 1, to: findKey(tokens, start, to, ['WHEN']) }, ['AND']);
  return conditions.some((condition) => {
    // What a subquery filters is not the target.
    let end = condition.from;
    while (end < condition.to && tokens[end]!.key !== 'SELECT') end++;
    const outer = { from: condition.from, to: end };
    return (alone || some(outer, isTarget)) && some(outer, (at) => isTime(tokens, at, periodNames));
  });
}

/** Such as `s.updated > t.updated`, which lets the newer row win in any order. */
function comparesAge(tokens: Token[], condition: Span): boolean {
  const isAngle = (at: number): boolean => tokens[at]?.key === '<' || tokens[at]?.key === '>';
  return piecesOf(tokens, condition, ['AND']).some(
    (piece) =>
      some(piece, (at) => isAngle(at) && !isAngle(at - 1) && !isAngle(at + 1)) &&
      tokens.slice(piece.from, piece.to).filter(({ key }) => key === '.').length > 1,
  );
}

/** Whether it puts in values that owe nothing to the ones that they replace. Sums and constants come out alike in any order. */
function setsValues(tokens: Token[], clause: Span, alias: string): boolean {
  const varies = (at: number): boolean =>
    tokens[at]!.kind === 'parameter' || tokens[at]!.key === 'CURRENT_DATE' || nameAt(tokens, at) !== undefined;
  return assignmentsIn(tokens, clause, alias).some(
    ({ assigned, used, value }) => !assigned.some((name) => used.includes(name)) && some(value, varies),
  );
}

function replacesByKey({ tokens, statements }: Script, { from, to, head }: ScannedStatement): boolean {
  const body = { from: head.body, to };
  const alias = head.alias ?? '';
  switch (tokens[from]!.key) {
    case 'UPDATE':
      return (
        setsValues(tokens, body, alias) && !comparesAge(tokens, { from: findKey(tokens, from, to, ['WHERE']), to })
      );
    case 'MERGE':
      return piecesOf(tokens, body, ['WHEN']).some(
        (clause) =>
          setsValues(tokens, clause, alias) &&
          !comparesAge(tokens, { from: clause.from, to: findKey(tokens, clause.from, clause.to, ['THEN']) }),
      );
    case 'DELETE': {
      const refills = (later: ScannedStatement): boolean =>
        later.from > from && tokens[later.from]!.key === 'INSERT' && later.head.named[0]?.name === head.named[0]!.name;
      return some(body, (at) => tokens[at]!.key === 'SELECT') && statements.some(refills);
    }
    default:
      return false;
  }
}

interface RowChange {
  /** It sets a column that an earlier statement went by, so a second time that statement would do something else. */
  shifts: boolean;
  /** It sets rows that other periods set too, so whichever runs last wins. */
  overwrites: boolean;
}

/** Tells, in order, what a script's DML statements do to rows that are already there. */
export function rowChanges(script: Script): (statement: ScannedStatement) => RowChange | undefined {
  const { tokens } = script;
  const consulted = new Map<string, Set<string>>();
  let periodNames: Set<string> | undefined;
  return (statement) => {
    const { to, head } = statement;
    const { alias, named } = head;
    if (alias === undefined || !named[0]) return undefined;
    const body = { from: head.body, to };
    const earlier = consulted.get(named[0].name) ?? new Set();
    consulted.set(named[0].name, earlier);
    const assignments = assignmentsIn(tokens, body, alias);
    const shifts = assignments.some(({ assigned }) => assigned.some((name) => earlier.has(name)));
    const conditions = columnsIn(tokens, { from: findKey(tokens, body.from, to, ['WHERE', 'ON']), to }, alias);
    for (const name of [...conditions, ...assignments.flatMap(({ used }) => used)]) earlier.add(name);
    const overwrites =
      replacesByKey(script, statement) && !keepsToPeriod(tokens, statement, (periodNames ??= periodNamesOf(script)));
    return { shifts, overwrites };
  };
}
