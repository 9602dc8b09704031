import { isName, unquoted } from '../paths.ts';
import { findKey, piecesOf, type Span, type Token } from './tokens.ts';

/** `column = value` in a SET list. Names are in lower case. */
export interface Assignment {
  /** The column, and the fields of it that are named. */
  assigned: string[];
  value: Span;
  /** The target's columns that the value may be computed from. */
  used: string[];
}

/** The names in a span that may be columns of the table called `alias`. */
export function columnsIn(tokens: Token[], { from, to }: Span, alias: string): string[] {
  const columns: string[] = [];
  for (let at = from; at < to; at++) {
    const token = tokens[at];
    if (!isName(token) || tokens[at + 1]?.key === '(') continue;
    const name = unquoted(token).toLowerCase();
    if (name === alias && tokens[at + 1]?.key === '.') continue;
    if (tokens[at - 1]!.key !== '.' || unquoted(tokens[at - 2]!).toLowerCase() === alias) columns.push(name);
  }
  return columns;
}

/** Those of an UPDATE, or of any clauses of a MERGE. */
export function assignmentsIn(tokens: Token[], { from, to }: Span, alias: string): Assignment[] {
  const assignments: Assignment[] = [];
  for (let set = findKey(tokens, from, to, ['SET']); set < to;) {
    const end = findKey(tokens, set, to, ['FROM', 'WHERE', 'WHEN']);
    for (const item of piecesOf(tokens, { from: set + 1, to: end }, [','])) {
      const equals = findKey(tokens, item.from, item.to, ['=']);
      const value = { from: equals + 1, to: item.to };
      const assigned = columnsIn(tokens, { from: item.from, to: equals }, alias);
      assignments.push({ assigned, value, used: columnsIn(tokens, value, alias) });
    }
    set = findKey(tokens, end, to, ['SET']);
  }
  return assignments;
}

/** Whether they compute from a column that they assign, as `n = n + 1` does. */
export function assignsFromItself(assignments: Assignment[]): boolean {
  const assigned = new Set(assignments.flatMap((assignment) => assignment.assigned));
  return assignments.some(({ used }) => used.some((name) => assigned.has(name)));
}
