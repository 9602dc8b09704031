import { dynamicSqlOf, offsetInScript } from '../sql/scanner/dynamic.ts';
import { type ScannedStatement, scanScript, type Script } from '../sql/scanner/script.ts';
import { enclosing } from '../sql/scanner/statements.ts';
import { type Hole, isHole } from '../sql/template.ts';
import { findKey } from '../sql/scanner/tokens.ts';
import { UserError } from '../user-error.ts';
import type { Edit, PlacedScript } from './sql-text.ts';
import { parameterName } from './vars.ts';

export interface Preparation {
  pinned: boolean;
  /** The whole text becomes a view. */
  view?: boolean;
}

/** The tokens before this index are kept by BigQuery and evaluated later, outside any run. */
function storedUntil({ tokens }: Script, { from, to, head, scope }: ScannedStatement): number {
  if (head.stores || enclosing(scope, 'procedure')) return to;
  if (head.kind !== 'ddl' || head.named[0]?.kind !== 'table') return from;
  // A new table's column defaults and expiry, but not the files that its rows come from.
  return findKey(tokens, from, to, ['AS', 'FROM', 'EXTERNAL']);
}

function pinAt({ sql, tokens }: Script, at: number, hole: Hole): Edit {
  const { start, end } = tokens[at]!;
  const next = tokens[at + 1];
  if (next?.key !== '(') return { start, end, pieces: ['DATE(', { hole }, ')'] };
  const lineEnds = sql.slice(end, next.start).replace(/[^\n]/g, '');
  return { start, end: next.end, pieces: [`DATE(${lineEnds}`, { hole }, tokens[at + 2]?.key === ')' ? '' : ', '] };
}

function pins(script: Script, hole: Hole): Edit[] {
  const edits: Edit[] = [];
  for (const statement of script.statements) {
    for (let at = storedUntil(script, statement); at < statement.to; at++)
      if (script.tokens[at]!.key === 'CURRENT_DATE') edits.push(pinAt(script, at, hole));
  }
  return edits;
}

function pinsInStrings(script: Script): Edit[] {
  const runNow = script.statements.filter(
    ({ head, scope }) => head.kind === 'dynamic' && !enclosing(scope, 'procedure'),
  );
  return dynamicSqlOf(script, runNow).flatMap((dynamic) => {
    const inner = scanScript(dynamic.sql);
    // FORMAT's arguments are not in their places, so any of them may be part of a stored definition.
    if (inner.statements.some(({ head }) => head.stores)) return [];
    return pins(inner, 'run_time_in_string').flatMap(({ start, end, pieces }) => {
      const offset = offsetInScript(dynamic, start, end);
      return offset === undefined ? [] : { start: offset, end: offset + end - start, pieces };
    });
  });
}

function parameterEdits({ sql, tokens, statements, placeAt }: PlacedScript, { view }: Preparation): Edit[] {
  const edits: Edit[] = [];
  for (const { from, to, head, scope } of statements) {
    const stored = view ? 'view' : enclosing(scope, 'procedure') ? 'routine' : head.stores;
    for (let at = from; at < to; at++) {
      const token = tokens[at]!;
      if (token.kind !== 'parameter') continue;
      const hole = parameterName(token);
      if (!isHole(hole)) continue;
      const { start, end } = token;
      if (stored === 'view' || stored === 'routine') {
        const advice =
          stored === 'view' ? 'Filter where the view is read, or make it a table.' : 'Pass it as an argument.';
        const problem = `A ${stored} outlives its run, so it can't use @${hole}: every run would see the last one's.`;
        throw new UserError(`${problem} ${advice}`, placeAt(start));
      }
      edits.push({ start, end, pieces: [/\w/.test(sql.charAt(start - 1)) ? ' ' : '', { hole }] });
    }
  }
  return edits;
}

/** Puts holes for the run's times in place of their parameters and of CURRENT_DATE. */
export function timeEdits(script: PlacedScript, preparation: Preparation): Edit[] {
  const edits = script.sql.includes('@') ? parameterEdits(script, preparation) : [];
  if (!preparation.pinned || preparation.view || !script.hasCurrentDate) return edits;
  return edits.concat(pins(script, 'run_time'), pinsInStrings(script));
}
