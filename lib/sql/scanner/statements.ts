import { closerOf, findKey, type Token, wordSet } from './tokens.ts';

/** A list of statements: the script, or one inside a compound statement. */
export interface Scope {
  kind: 'script' | 'block' | 'branch' | 'loop' | 'handler' | 'procedure';
  parent?: Scope;
  /** A block that has an EXCEPTION handler, which may cut it short. */
  handled?: boolean;
  /** The index of the first token of the compound statement. Its branches share it. */
  opener: number;
}

/** Tokens [from, to), with no semicolon. `control` is a piece of a compound statement, such as `IF x THEN`. */
export interface Statement {
  from: number;
  to: number;
  control: boolean;
  scope: Scope;
}

const DDL_MODIFIERS = wordSet('OR REPLACE TEMP TEMPORARY');

function procedureHeadEnd(tokens: Token[], from: number, end: number): number | undefined {
  let at = from + 1;
  while (DDL_MODIFIERS.has(tokens[at]?.key ?? '')) at++;
  if (tokens[at]?.key !== 'PROCEDURE') return undefined;
  const begin = findKey(tokens, findKey(tokens, at, end, ['(']), end, ['BEGIN']);
  return begin < end ? begin + 1 : undefined;
}

type Step = { to: number; opens?: Scope['kind']; closes?: boolean };

/** The piece of control flow at `at`, if one is there. `end` is the next semicolon. */
function controlAt(tokens: Token[], at: number, end: number): Step | undefined {
  const through = (key: string): number => Math.min(end, findKey(tokens, at + 1, end, [key]) + 1);
  switch (tokens[at]!.key) {
    case 'BEGIN':
      return at + 1 === end || tokens[at + 1]!.key === 'TRANSACTION' ? undefined : { to: at + 1, opens: 'block' };
    case 'IF':
    case 'CASE':
      return { to: through('THEN'), opens: 'branch' };
    case 'ELSEIF':
    case 'WHEN':
      return { to: through('THEN'), closes: true, opens: 'branch' };
    case 'ELSE':
      return { to: at + 1, closes: true, opens: 'branch' };
    case 'EXCEPTION':
      return { to: through('THEN'), closes: true, opens: 'handler' };
    case 'LOOP':
    case 'REPEAT':
      return { to: at + 1, opens: 'loop' };
    case 'WHILE':
      return { to: through('DO'), opens: 'loop' };
    case 'FOR':
      return { to: Math.min(end, closerOf(tokens, findKey(tokens, at, end, ['('])) + 2), opens: 'loop' };
    case 'UNTIL':
    case 'END':
      return { to: end, closes: true };
    case 'CREATE': {
      const to = procedureHeadEnd(tokens, at, end);
      return to === undefined ? undefined : { to, opens: 'procedure' };
    }
    default:
      return undefined;
  }
}

/** A script's statements, flat and in order. */
export function splitStatements(tokens: Token[]): Statement[] {
  const statements: Statement[] = [];
  let scope: Scope = { kind: 'script', opener: 0 };
  for (let from = 0, end = 0; from < tokens.length; from = ++end) {
    while (end < tokens.length && tokens[end]!.key !== ';') end++;
    while (from < end) {
      const labelled = from + 2 < end && tokens[from + 1]!.key === ':';
      const step = controlAt(tokens, labelled ? from + 2 : from, end);
      let opener = from;
      if (step?.closes && scope.parent) {
        opener = scope.opener;
        if (step.opens === 'handler') scope.handled = true;
        // A procedure's own handler is still part of the procedure.
        const stays = step.opens === 'handler' && scope.kind === 'procedure';
        const leavesBoth = !step.opens && scope.parent.kind === 'procedure' && scope.parent.opener === opener;
        if (!stays) scope = leavesBoth ? scope.parent.parent! : scope.parent;
      }
      const to = step?.to ?? end;
      statements.push({ from, to, control: step !== undefined && step.opens !== 'procedure', scope });
      if (step?.opens) scope = { kind: step.opens, parent: scope, opener };
      from = to;
    }
  }
  return statements;
}

/** The nearest scope of this kind, starting with `scope` itself. */
export function enclosing(scope: Scope, kind: Scope['kind']): Scope | undefined {
  let found: Scope | undefined = scope;
  while (found && found.kind !== kind) found = found.parent;
  return found;
}

export function isWithin(scope: Scope | undefined, outer: Scope): boolean {
  while (scope && scope !== outer) scope = scope.parent;
  return scope === outer;
}

/** Whether a statement in `earlier` has surely succeeded by the time a later one in `later` runs. */
export function surelyPrecedes(earlier: Scope, later: Scope | undefined): boolean {
  let reach = earlier;
  while (reach.kind === 'block' && !reach.handled) reach = reach.parent!;
  return reach.kind === 'script' || isWithin(later, reach);
}
