import type { Command, Creation, Parameter, StatementOf } from './ast.ts';
import { type Cursor, fail } from './cursor.ts';
import { parseExpr, parseText } from './expressions.ts';
import { parseConnection } from './table-definitions.ts';
import { wordSet } from './tokens.ts';
import { parseFields, parseOptions, parseType } from './types.ts';

type Definition<Kind extends Command['kind']> = Omit<StatementOf<Kind>, 'start' | 'end'>;

const AFTER_TYPE = wordSet(', ) < ( TYPE NOT');

function parseParameter(c: Cursor): Parameter {
  const { start } = c.token;
  // OUT and INOUT are not reserved, so they may be the parameter's own name.
  const hasMode = c.is('IN') || !AFTER_TYPE.has(c.peek(2).key);
  const mode = (hasMode && c.takeAny('IN', 'OUT', 'INOUT')) || 'IN';
  const parameter: Parameter = { name: c.name(), mode, start, end: start };
  if (c.takeAll('ANY', 'TABLE')) parameter.table = 'ANY';
  else if (c.take('TABLE')) parameter.table = parseFields(c);
  else if (!c.takeAll('ANY', 'TYPE')) parameter.type = parseType(c);
  if (c.takeAll('NOT', 'AGGREGATE')) parameter.notAggregate = true;
  parameter.end = c.end;
  return parameter;
}

function parseFunctionBody(c: Cursor, routine: Definition<'create function'>): void {
  if (routine.language !== 'SQL') {
    routine.code = parseText(c);
    return;
  }
  c.expect('(');
  if (c.is('SELECT')) fail('The body of a function is an expression: put a query in parentheses', c.token);
  routine.body = parseExpr(c);
  c.expect(')');
}

export function parseFunction(c: Cursor, creation: Creation, aggregate: boolean): Command {
  const parameters = c.group(parseParameter);
  const returns = c.take('RETURNS') ? parseType(c) : undefined;
  const routine: Definition<'create function'> = {
    kind: 'create function',
    ...creation,
    aggregate,
    parameters,
    returns,
    language: 'SQL',
  };
  const determinism = c.takeAny('DETERMINISTIC', 'NOT DETERMINISTIC');
  if (determinism) routine.deterministic = determinism === 'DETERMINISTIC';
  if (c.take('LANGUAGE')) routine.language = c.name().name.toUpperCase();
  if (c.take('REMOTE')) routine.language = 'REMOTE';
  parseConnection(c);
  routine.options = parseOptions(c);
  if (routine.language === 'SQL' || c.is('AS')) {
    c.expect('AS');
    parseFunctionBody(c, routine);
  }
  if (routine.options.length === 0) routine.options = parseOptions(c);
  return routine;
}

export function parseTableFunction(c: Cursor, creation: Creation): Command {
  const parameters = c.group(parseParameter);
  const returns = c.takeAll('RETURNS', 'TABLE') ? parseFields(c) : undefined;
  const options = parseOptions(c);
  c.expect('AS');
  return { kind: 'create table function', ...creation, options, parameters, returns, query: c.query() };
}

/** All of a procedure but a body in SQL, which is to follow if `hasBody`. */
export function parseProcedureHead(c: Cursor): Pick<Definition<'create procedure'>, 'parameters' | 'options'> & {
  hasBody: boolean;
} {
  const parameters = c.group(parseParameter);
  if (c.takeAll('EXTERNAL', 'SECURITY')) c.expectAny('INVOKER', 'DEFINER');
  parseConnection(c);
  const options = parseOptions(c);
  const hasBody = !c.take('LANGUAGE');
  if (hasBody && !c.is('BEGIN')) c.unexpected('keyword BEGIN');
  if (!hasBody) c.name();
  if (!hasBody && c.take('AS')) parseText(c);
  return { parameters, options, hasBody };
}
