import { dynamicSqlOf, offsetInScript } from '../sql/effects/dynamic.ts';
import { enclosing } from '../sql/effects/scopes.ts';
import { readScript, referencesOf, type Script, type Step } from '../sql/effects/script.ts';
import type { Call, Span } from '../sql/syntax/ast.ts';
import { type Hole, isHole } from '../sql/template.ts';
import { UserError } from '../user-error.ts';
import type { Edit, PlacedScript, SqlText } from './sql-text.ts';

export interface Preparation {
  pinned: boolean;
  /** The whole text becomes a view. */
  view?: boolean;
}

const OPENING_PARENTHESIS = /(?:\s|(?:--|#).*|\/\*[^]*?\*\/)*\(/y;

const holds = (outer: Span | undefined, inner: Span): boolean =>
  outer !== undefined && outer.start <= inner.start && inner.end <= outer.end;

/** Whether BigQuery keeps the call, to evaluate it later and outside any run. */
function isStored({ statement, stores, scope }: Step, call: Call): boolean {
  if (stores || enclosing(scope, 'procedure')) return true;
  // A new table keeps its column defaults and its expiry, but not what its rows come from.
  if (statement.kind === 'create table' && statement.what !== 'EXTERNAL TABLE') {
    return !holds(statement.query, call) && !holds(statement.source?.asOf, call);
  }
  return (
    statement.kind === 'load data' && ![statement.partitions, ...statement.files].some((part) => holds(part, call))
  );
}

/** `CURRENT_DATE(zone)` becomes `DATE(time, zone)`. */
function pin(sql: string, { path: { start, end }, bare, args }: Call, hole: Hole): Edit {
  if (bare) return { start, end, pieces: ['DATE(', { hole }, ')'] };
  OPENING_PARENTHESIS.lastIndex = end;
  const [opening] = OPENING_PARENTHESIS.exec(sql)!;
  const pieces = [`DATE(${opening.replace(/[^\n]/g, '')}`, { hole }, args.length === 0 ? '' : ', '];
  return { start, end: end + opening.length, pieces };
}

function pins({ sql, steps }: Script, hole: Hole): Edit[] {
  return steps.flatMap((step) =>
    step.currentDates.flatMap((call) => (isStored(step, call) ? [] : pin(sql, call, hole))),
  );
}

function pinsInStrings(script: Script): Edit[] {
  const runNow = script.steps.filter(({ kind, scope }) => kind === 'dynamic' && !enclosing(scope, 'procedure'));
  if (runNow.length === 0) return [];
  return dynamicSqlOf(script, runNow).flatMap((dynamic) => {
    const inner = readScript(dynamic.sql);
    // Where the strings could not be put in their places, any of them may be part of a stored definition.
    if (inner.errors.length > 0 && inner.steps.some(({ stores }) => stores)) return [];
    return pins(inner, 'run_time_in_string').flatMap(({ start, end, pieces }) => {
      const offset = offsetInScript(dynamic, start, end);
      return offset === undefined ? [] : { start: offset, end: offset + end - start, pieces };
    });
  });
}

function parameterEdits({ sql, steps, placeOf }: PlacedScript, { view }: Preparation): Edit[] {
  const edits: Edit[] = [];
  for (const { parameters, stores, scope } of steps) {
    for (const parameter of parameters) {
      const { name: hole, start, end } = parameter;
      if (!isHole(hole)) continue;
      const stored = view ? 'view' : enclosing(scope, 'procedure') ? 'routine' : stores;
      if (stored === 'view' || stored === 'routine') {
        const advice =
          stored === 'view' ? 'Filter where the view is read, or make it a table.' : 'Pass it as an argument.';
        const problem = `A ${stored} outlives its run, so it can't use @${hole}: every run would see the last one's.`;
        throw new UserError(`${problem} ${advice}`, placeOf(parameter));
      }
      edits.push({ start, end, pieces: [/\w/.test(sql.charAt(start - 1)) ? ' ' : '', { hole }] });
    }
  }
  return edits;
}

/** Puts holes for the run's times in place of their parameters and of CURRENT_DATE. */
export function prepare(script: PlacedScript, preparation: Preparation): SqlText {
  const edits = parameterEdits(script, preparation);
  const isPinned = preparation.pinned && !preparation.view && /CURRENT_DATE/i.test(script.sql);
  const pinning = isPinned ? [...pins(script, 'run_time'), ...pinsInStrings(script)] : [];
  return { sql: script.sql, edits: edits.concat(pinning), names: referencesOf(script) };
}
