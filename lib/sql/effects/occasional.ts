// Finds the tables that a script replaces only in some periods, as `IF EXTRACT(DAY FROM @run_date) = 1 THEN` does.
// Running the newest period again would not put back what an old one has replaced.
import type { Statement, StatementOf } from '../analysis/statement-tree.ts';
import { statementsIn } from '../analysis/walk.ts';
import type * as ast from '../syntax/ast.ts';
import { pinnedClocks } from './clock.ts';
import { Periods } from './periods.ts';
import { resolve } from './resolved.ts';
import type { Script } from './script.ts';
import { tableWrittenBy, timedStatements } from './timed.ts';
import { eachStatement } from './values.ts';

type Ending = 'replaces' | 'returns' | 'goes on';

/** Those of `replacing` that some periods do not reach, each with whether its table's rows depend on the run's time. */
export function occasionalReplacements(script: Script, replacing: Set<ast.Statement>): Map<ast.Statement, boolean> {
  const found = new Map<ast.Statement, boolean>();
  if (replacing.size === 0 || !script.steps.some(({ statement }) => statement.kind === 'if')) return found;
  const resolved = resolve(script);
  const { statements, values } = resolved;
  const periods = new Periods(resolved);

  function goesByCalendar({ subject, arms }: StatementOf<'if'>): boolean {
    const inputs = [...values.behind([...arms.map(({ when }) => when), ...(subject ? [subject] : [])])];
    const readsRows = inputs.some((one) => one.kind === 'subquery' || values.storedAt(one));
    return !readsRows && inputs.some((one) => periods.isTime(one) && (one.kind === 'slot' || one.type.kind !== 'BOOL'));
  }

  function endingOf(list: Statement[], isReplacement: (statement: Statement) => boolean): Ending {
    for (const statement of list) {
      if (statement.syntax.kind === 'return') return 'returns';
      if (statement.kind === 'block' || (statement.kind === 'if' && goesByCalendar(statement))) {
        const bodies =
          statement.kind === 'if' ? [...statement.arms.map(({ body }) => body), statement.otherwise] : [statement.body];
        const endings = bodies.map((body) => endingOf(body, isReplacement));
        if (endings.includes('returns')) return 'returns';
        if (!endings.includes('goes on')) return 'replaces';
      } else if ([statement, ...eachStatement(statementsIn(statement))].some(isReplacement)) return 'replaces';
    }
    return 'goes on';
  }

  const all = [...eachStatement(statements)].filter(({ kind }) => kind !== 'if');
  const timed = timedStatements(all, pinnedClocks(script));
  const timedTables = new Set([...timed].map(tableWrittenBy));
  const replacements = all.filter((one) => replacing.has(one.syntax));
  for (const table of new Set(replacements.map(tableWrittenBy))) {
    const own = new Set(replacements.filter((one) => tableWrittenBy(one) === table));
    if (table === undefined || endingOf(statements, (one) => own.has(one)) === 'replaces') continue;
    for (const { syntax } of own) found.set(syntax, timedTables.has(table));
  }
  return found;
}
