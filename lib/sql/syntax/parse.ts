import type { Expr, Script, SyntaxProblem, TypeName } from './ast.ts';
import { Cursor, type Grammar, ParseError } from './cursor.ts';
import { parseExpr } from './expressions.ts';
import { parseQuery } from './queries.ts';
import { parseTopLevel } from './statements.ts';
import { parseType } from './types.ts';

const GRAMMAR: Grammar = { expr: parseExpr, query: parseQuery };

/** Takes any text, and never throws. */
export function parseScript(source: string): Script {
  const c = new Cursor(source, GRAMMAR);
  return { statements: parseTopLevel(c), errors: c.errors };
}

export type Parsed<T> = { value: T; error?: undefined } | { value?: undefined; error: SyntaxProblem };

function parseWhole<T>(source: string, parse: (c: Cursor) => T): Parsed<T> {
  const c = new Cursor(source, GRAMMAR);
  try {
    const value = parse(c);
    return c.atEnd ? { value } : c.unexpected();
  } catch (error) {
    if (error instanceof ParseError) return { error: error.problem };
    throw error;
  }
}

export const parseExpression = (source: string): Parsed<Expr> => parseWhole(source, parseExpr);

export const parseTypeName = (source: string): Parsed<TypeName> => parseWhole(source, parseType);
