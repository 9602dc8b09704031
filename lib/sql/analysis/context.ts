import { didYouMean } from '../../near-miss.ts';
import { Refusal, SqlError } from '../error.ts';
import type * as ast from '../syntax/ast.ts';
import { UNKNOWN, type Type } from '../types.ts';
import type { Catalog, Environment, Routine } from './catalog.ts';
import type { Scope } from './scope.ts';
import type { Column, Expr, NamedQuery, Scan } from './tree.ts';

export interface Problem {
  message: string;
  /** Always in the text that was given. A problem inside a view or routine is placed where that is used. */
  span: ast.Span;
}

/** A resolved query. */
export interface Relation {
  scan: Scan;
  /** Each row is the value of its one column, as after SELECT AS STRUCT. */
  isValueTable: boolean;
  /**
   * The expression that each column selects. A literal there still coerces as a literal in a set operation or an
   * INSERT.
   */
  selected?: (Expr | undefined)[];
}

/**
 * `start` receives the rows of a UNION's earlier inputs before its last input is resolved, since that may read them.
 */
export interface Recursion {
  query: NamedQuery;
  start(base: Relation): void;
}

/** The state of one analysis. */
export interface Context {
  environment: Environment;
  /** The environment's catalog, overlaid with whatever the script has made so far. */
  catalog: Catalog;
  problems: Problem[];
  unknown: Set<string>;
  /** The views and routines being resolved, outermost first. */
  expanding: string[];
  /** The bodies of views and routines, with their first problems, by name and argument types. */
  bodies: Map<string, { body: unknown; problem: string | undefined }>;
  /** Routines whose definitions have problems, which are not reported again at each call. */
  broken: Set<Routine>;
  /** A name without a dataset may be that of a temporary table which the analyser has not seen made. */
  mayHaveUnseenTables: boolean;
  /** Likewise for variables, after a DECLARE that could not be parsed. */
  mayHaveUnseenVariables: boolean;
  /** Whether the statement is in a branch, which may be written for an older or a newer shape of a table. */
  isConditional: boolean;
  /** Whether it is resolved in order to be run. If so, what BigQuery refuses only at run time is a problem too. */
  isAboutToRun: boolean;
  /** How much more work it may do. Functions that call each other can otherwise take exponential time. */
  fuel: number;
  /** Expressions and queries hold each other; these let their files call each other with no cycle of imports. */
  expr(syntax: ast.Expr, scope: Scope): Expr;
  unnested(syntax: ast.Expr, scope: Scope): Expr;
  query(syntax: ast.Query, scope: Scope, recursion?: Recursion): Relation;
}

/** Ends the analysis of a statement that is past a limit. */
export class TooComplex extends Error {}

export function spend(context: Context, amount: number): void {
  context.fuel -= amount;
  if (context.fuel < 0) throw new TooComplex('This statement is too complex to analyse');
}

/** Passing a column on costs much less than resolving an expression. */
export const spendOnColumns = (context: Context, { columns }: Scan): void => spend(context, 1 + (columns.length >> 3));

let columnCount = 0;

export const newColumn = (name: string | undefined, type: Type): Column => ({ id: ++columnCount, name, type });

export const newParameter = (name: string, type: Type): Column => ({ ...newColumn(name, type), isParameter: true });

export const newRest = (): Column => ({ id: ++columnCount, name: undefined, type: UNKNOWN, isRest: true });

/** A new column that holds what `column` does. */
export const copyOf = (column: Column): Column => (column.isRest ? newRest() : newColumn(column.name, column.type));

export const hasRest = (columns: readonly Column[]): boolean => columns.some((column) => column.isRest);

export const reference = (column: Column, span: ast.Span): Expr => ({
  kind: 'column',
  span,
  type: column.type,
  column,
});

export function unknownValue(span: ast.Span, parts: Expr[] = [], type = UNKNOWN): Expr {
  return { kind: 'unknown', span, type, parts };
}

export function unknownRows(span: ast.Span, what: string, parts: (Expr | Scan)[] = []): Relation {
  return { scan: { kind: 'unknown rows', span, columns: [newRest()], what, parts }, isValueTable: false };
}

/** Reports a problem. Returns undefined, so that a failing function can `return report(…)`. */
export function report(context: Context, { start, end }: ast.Span, message: string): undefined {
  context.problems.push({ message, span: { start, end } });
}

/** Reports a problem, and gives a value that causes no further one. */
export function invalid(context: Context, span: ast.Span, message: string, parts: Expr[] = []): Expr {
  report(context, span, message);
  return unknownValue(span, parts);
}

/** Past this many problems nobody reads the suggestions, and each costs a search. */
const MAX_SUGGESTIONS = 200;

/** What to add to a message about `word`: `. Did you mean ...?`, or nothing. */
export function suggestion(context: Context, word: string, candidates: readonly (string | undefined)[]): string {
  // Any letter is one slip away from any other.
  if (word.length < 2 || context.problems.length > MAX_SUGGESTIONS) return '';
  const names = candidates.filter((name) => name !== undefined && name !== word) as string[];
  const question = didYouMean(word, names);
  return question && `.${question}`;
}

/**
 * Runs something that may throw a SqlError, such as a look-up in the catalog. If it does, reports it and returns null.
 */
export function reporting<T>(context: Context, span: ast.Span, work: () => T): T | null {
  try {
    return work();
  } catch (error) {
    if (!(error instanceof SqlError) || error instanceof Refusal) throw error;
    report(context, span, error.message);
    return null;
  }
}
