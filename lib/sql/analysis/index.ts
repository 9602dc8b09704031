import type * as ast from '../syntax/ast.ts';
import type { Type } from '../types.ts';
import type { Environment, Routine, Table } from './catalog.ts';
import type { Statement } from './statement-tree.ts';
import type { Expr } from './tree.ts';

// The analyser's entry points. None throws for a mistake in the SQL: each gives every problem that it finds, and a
// tree in which what could not be resolved is `unknown`.

export interface Problem {
  message: string;
  /** Always in the text that was given. A problem inside a view or routine is placed where that is used. */
  span: ast.Span;
}

export interface Analysis<Tree> {
  tree: Tree;
  /** In the order of the text. */
  problems: Problem[];
  /** The names of the tables and routines that the catalog did not know, so that their uses were not checked. */
  unknown: string[];
}

export interface ScriptAnalysis extends Analysis<Statement[]> {
  /** The lasting tables and views that the script creates or alters, as it leaves them; undefined if it drops one. */
  tables: Map<string, Table | undefined>;
  /** Likewise, its lasting routines. */
  routines: Map<string, Routine | undefined>;
}

/** Resolves every branch of a script, keeping track of its variables and of what it creates, alters and drops. */
export type AnalyseScript = (statements: ast.Statement[], environment: Environment) => ScriptAnalysis;

/**
 * Resolves one statement that is about to run. An interpreter walks the syntax of IF, loops and blocks itself, since
 * what their statements mean depends on what has run before.
 */
export type AnalyseStatement = (statement: ast.Statement, environment: Environment) => Analysis<Statement>;

/** Resolves a condition, a column's DEFAULT or the like, coerced to `type` if one is given. */
export type AnalyseExpression = (expr: ast.Expr, environment: Environment, type?: Type) => Analysis<Expr>;
