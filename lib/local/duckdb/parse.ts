import { declaredType } from '../../sql/analysis/declared-types.ts';
import { fail, refuse } from '../../sql/error.ts';
import type * as ast from '../../sql/syntax/ast.ts';
import { TOO_DEEP } from '../../sql/syntax/cursor.ts';
import { parseExpression, parseScript, parseTypeName, type Parsed } from '../../sql/syntax/parse.ts';
import { lineOf, lineStarts } from '../../sql/syntax/position.ts';
import type { Type } from '../../sql/types.ts';

// The parser for SQL that is about to run, where the first syntax error is thrown.

/** The text that some spans point into. */
export class Source {
  private readonly text: string;
  private readonly starts: number[];

  constructor(text: string) {
    this.text = text;
    this.starts = lineStarts(text);
  }

  lineAt(offset: number): number {
    return lineOf(this.starts, offset);
  }

  textOf({ start, end }: ast.Span): string {
    return this.text.slice(start, end);
  }
}

export interface Script {
  source: Source;
  statements: ast.Statement[];
}

function reject({ message, start }: ast.SyntaxProblem, text: string): never {
  const line = new Source(text).lineAt(start);
  return message === TOO_DEEP ? refuse('Such deep nesting', line) : fail(message, line);
}

export function parseScriptText(text: string): Script {
  const { statements, errors } = parseScript(text);
  return errors[0] ? reject(errors[0], text) : { source: new Source(text), statements };
}

function valueOf<T>(parsed: Parsed<T>, text: string): T {
  return parsed.error ? reject(parsed.error, text) : parsed.value;
}

export const parseExpressionText = (text: string): ast.Expr => valueOf(parseExpression(text), text);

/** The type that a declaration names, unless it says something that a `Type` cannot hold. */
export function supportedType(syntax: ast.TypeName): Type {
  if (syntax.collate) refuse('COLLATE');
  if (syntax.kind === 'array') supportedType(syntax.element);
  for (const field of syntax.kind === 'struct' ? syntax.fields : []) {
    if (field.required) refuse('NOT NULL inside a STRUCT or ARRAY');
    supportedType(field.type);
  }
  return declaredType(syntax);
}

export const parseTypeText = (text: string): Type => supportedType(valueOf(parseTypeName(text), text));
