import { fail, refuse } from '../error.ts';
import { sameName, type Type } from '../types.ts';
import type { Command, Control, Expr, Statement } from '../../local/duckdb/tree.ts';
import { Cursor } from './cursor.ts';
import { parseAlter, parseCreate, parseDrop } from './ddl.ts';
import { parseDelete, parseInsert, parseMerge, parseUpdate } from './dml.ts';
import { operator, parseAliased, parseExpr, parseText } from './expressions.ts';
import { parseQuery } from './queries.ts';
import { parseType } from './type-names.ts';

/** What surrounds a statement, which decides whether BREAK or a bare RAISE may stand there. */
interface Setting {
  labels: { name: string; isLoop: boolean }[];
  inLoop?: boolean;
  inHandler?: boolean;
}

type Parse = (c: Cursor, setting: Setting, label?: string) => Command | Control;

const CLOSERS = ['END', 'ELSE', 'ELSEIF', 'WHEN', 'UNTIL', 'EXCEPTION'];

function parseStatements(c: Cursor, setting: Setting, mayDeclare = false): Statement[] {
  const statements: Statement[] = [];
  while (c.peek().kind !== 'end' && !CLOSERS.includes(c.peek().key)) {
    const statement = c.nested(() => parseStatement(c, setting));
    if (statement.kind !== 'declare') mayDeclare = false;
    else if (!mayDeclare)
      fail('Variable declarations are allowed only at the start of a block or script', statement.line);
    statements.push(statement);
    if (c.peek().kind !== 'end') c.expect(';');
  }
  return statements;
}

function parseStatement(c: Cursor, setting: Setting): Statement {
  const { line } = c;
  const [statement, text] = c.withText((): Command | Control => {
    if (c.is('(') || c.startsQuery()) return { kind: 'query', query: c.query() };
    c.refuseAny('EXPORT DATA', 'EXPORT MODEL', 'LOAD DATA', 'GRANT', 'REVOKE', 'UNDROP');
    const label = c.isName() && c.peek(1).key === ':' ? c.name() : undefined;
    if (label) c.next();
    const { key } = c.peek();
    const takesLabel = ['BEGIN', 'LOOP', 'WHILE', 'REPEAT', 'FOR'].includes(key);
    if (!Object.hasOwn(STATEMENTS, key) || (label && !takesLabel)) c.unexpected('a statement');
    c.next();
    const labels = label ? [...setting.labels, { name: label, isLoop: key !== 'BEGIN' }] : setting.labels;
    const parsed = STATEMENTS[key]!(c, { ...setting, labels }, label);
    if (label && c.isName() && !sameName(c.name(), label)) fail(`Mismatched end label; expected ${label}`, c.line);
    return parsed;
  });
  return { ...statement, line, text };
}

function parseBegin(c: Cursor, setting: Setting, label?: string): Control {
  if (c.take('TRANSACTION') || c.is(';') || c.peek().kind === 'end') return { kind: 'begin' };
  const body = parseStatements(c, setting, true);
  const handles = c.take('EXCEPTION', 'WHEN', 'ERROR', 'THEN');
  const handler = handles ? parseStatements(c, { ...setting, inHandler: true }) : undefined;
  c.expect('END');
  return { kind: 'block', label, body, handler };
}

function parseBranches(c: Cursor, setting: Setting, opener: 'IF' | 'CASE'): Control {
  const subject = opener === 'CASE' && !c.is('WHEN') ? parseExpr(c) : undefined;
  if (opener === 'CASE') c.expect('WHEN');
  const arms = [];
  do {
    const value = parseExpr(c);
    c.expect('THEN');
    arms.push({ when: subject ? operator('=', value.line, subject, value) : value, body: parseStatements(c, setting) });
  } while (c.take(opener === 'IF' ? 'ELSEIF' : 'WHEN'));
  const otherwise = c.take('ELSE') ? parseStatements(c, setting) : [];
  c.expect('END', opener);
  return { kind: 'if', arms, otherwise };
}

function parseLoopBody(c: Cursor, setting: Setting, opener: string[], closer: string[]): Statement[] {
  c.expect(...opener);
  const body = parseStatements(c, { ...setting, inLoop: true });
  c.expect(...closer);
  return body;
}

function parseRepeat(c: Cursor, setting: Setting, label?: string): Control {
  const body = parseLoopBody(c, setting, [], ['UNTIL']);
  const until = parseExpr(c);
  c.expect('END', 'REPEAT');
  return { kind: 'loop', label, until, body };
}

function parseFor(c: Cursor, setting: Setting, label?: string): Control {
  const name = c.name();
  c.expect('IN');
  const query = c.parenthesized(c.query);
  return { kind: 'for', label, name, query, body: parseLoopBody(c, setting, ['DO'], ['END', 'FOR']) };
}

function parseJump(c: Cursor, setting: Setting, kind: 'break' | 'continue'): Control {
  const { line } = c;
  const label = c.isName() ? c.name() : undefined;
  const target = setting.labels.findLast(({ name }) => sameName(name, label));
  if (label && !target) fail(`Invalid label: ${label}`, line);
  if (target ? kind === 'continue' && !target.isLoop : !setting.inLoop) {
    fail(`${kind.toUpperCase()} is only allowed inside of a loop body`, line);
  }
  return { kind, label: target?.name };
}

function parseDeclare(c: Cursor): Control {
  const names = c.list(() => c.name());
  const type = c.is('DEFAULT') ? undefined : parseType(c);
  return { kind: 'declare', names, type, value: c.take('DEFAULT') ? parseExpr(c) : undefined };
}

function parseSet(c: Cursor): Control {
  if (c.peek().kind === 'parameter') {
    const { text, line } = c.next();
    if (!['@@dataset_id', '@@dataset_project_id', '@@query_label'].includes(text.toLowerCase()))
      refuse(`SET ${text}`, line);
    c.expect('=');
    return { kind: 'set', names: [text], value: parseExpr(c) };
  }
  const names = c.is('(') ? c.names() : [c.name()];
  c.expect('=');
  return { kind: 'set', names, value: parseExpr(c) };
}

function parseRaise(c: Cursor, setting: Setting): Control {
  if (c.take('USING', 'MESSAGE', '=')) return { kind: 'raise', message: parseExpr(c) };
  if (!setting.inHandler) fail('Cannot re-raise an existing exception outside of an exception handler', c.line);
  return { kind: 'raise' };
}

function parseExecute(c: Cursor): Control {
  c.expect('IMMEDIATE');
  const sql = parseExpr(c);
  const into = c.take('INTO') ? c.list(() => c.name()) : [];
  return { kind: 'execute', sql, into, using: c.take('USING') ? c.list(() => parseAliased(c)) : [] };
}

function parseEndOfTransaction(c: Cursor, kind: 'commit' | 'rollback'): Control {
  c.take('TRANSACTION');
  return { kind };
}

/** By first keyword, called after it. */
const STATEMENTS: Record<string, Parse> = {
  INSERT: parseInsert,
  UPDATE: parseUpdate,
  DELETE: parseDelete,
  MERGE: parseMerge,
  TRUNCATE: (c) => c.expectAny('TABLE') && { kind: 'truncate', target: { path: c.path() } },
  CREATE: (c) => parseCreate(c, () => parseStatement(c, { labels: [] })),
  DROP: parseDrop,
  ALTER: parseAlter,
  DECLARE: parseDeclare,
  SET: parseSet,
  BEGIN: parseBegin,
  COMMIT: (c) => parseEndOfTransaction(c, 'commit'),
  ROLLBACK: (c) => parseEndOfTransaction(c, 'rollback'),
  IF: (c, setting) => parseBranches(c, setting, 'IF'),
  CASE: (c, setting) => parseBranches(c, setting, 'CASE'),
  LOOP: (c, setting, label) => ({ kind: 'loop', label, body: parseLoopBody(c, setting, [], ['END', 'LOOP']) }),
  WHILE: (c, setting, label) => ({
    kind: 'loop',
    label,
    while: parseExpr(c),
    body: parseLoopBody(c, setting, ['DO'], ['END', 'WHILE']),
  }),
  REPEAT: parseRepeat,
  FOR: parseFor,
  BREAK: (c, setting) => parseJump(c, setting, 'break'),
  LEAVE: (c, setting) => parseJump(c, setting, 'break'),
  CONTINUE: (c, setting) => parseJump(c, setting, 'continue'),
  ITERATE: (c, setting) => parseJump(c, setting, 'continue'),
  RETURN: () => ({ kind: 'return' }),
  RAISE: parseRaise,
  ASSERT: (c) => ({ kind: 'assert', condition: parseExpr(c), description: c.take('AS') ? parseText(c) : undefined }),
  CALL: (c) => ({ kind: 'call', path: c.path(), args: c.group(() => parseExpr(c)) }),
  EXECUTE: parseExecute,
};

function parseAll<T>(source: string, parse: (c: Cursor) => T): T {
  const c = new Cursor(source, parseQuery);
  const result = parse(c);
  return c.peek().kind === 'end' ? result : c.unexpected();
}

export const parseScript = (source: string): Statement[] =>
  parseAll(source, (c) => parseStatements(c, { labels: [] }, true));

export const parseExprText = (source: string): Expr => parseAll(source, parseExpr);

export const parseTypeText = (source: string): Type => parseAll(source, parseType);
