import { fail, refuse } from '../error.ts';
import type {
  Alteration,
  ColumnDeclaration,
  Command,
  Creation,
  ObjectKind,
  Options,
  Parameter,
  Statement,
} from '../../local/duckdb/tree.ts';
import type { Cursor } from './cursor.ts';
import { parseExpr, parseText } from './expressions.ts';
import { parseFields, parseType } from './type-names.ts';

/** Options that change answers. The rest describe a table or its billing. */
const REFUSED_OPTIONS = new Set(['rounding_mode', 'default_rounding_mode', 'is_case_insensitive', 'default_collation']);

function parseOptions(c: Cursor): Options {
  const options: Options = {};
  if (!c.take('OPTIONS')) return options;
  c.group(() => {
    const alias = c.word().toLowerCase();
    if (REFUSED_OPTIONS.has(alias)) refuse(`The option ${alias}`, c.line);
    c.expect('=');
    const value = parseExpr(c);
    if (alias === 'description') options.description = value.kind === 'literal' ? (value.value as string) : undefined;
  });
  return options;
}

function parseObjectKind(c: Cursor, verb: string): ObjectKind {
  const kind = c.takeAny('TABLE FUNCTION', 'TABLE', 'VIEW', 'MATERIALIZED VIEW', 'FUNCTION', 'PROCEDURE', 'SCHEMA');
  if (kind) return kind === 'MATERIALIZED VIEW' ? 'VIEW' : kind;
  if (c.peek().kind !== 'word') c.unexpected();
  const second = ['TABLE', 'INDEX', 'FUNCTION', 'SCHEMA'].includes(c.peek(1).key) ? ` ${c.peek(1).key}` : '';
  return refuse(`${verb} ${c.peek().key}${second}`, c.line);
}

/** Keys are never enforced by BigQuery, so they are read and forgotten. */
function takeKey(c: Cursor): boolean {
  if (c.is('CONSTRAINT') && (c.peek(2).key === 'FOREIGN' || c.peek(1).key === 'IF')) {
    c.next();
    c.take('IF', 'NOT', 'EXISTS');
    c.name();
  }
  const isKey = c.takeAny('PRIMARY KEY', 'FOREIGN KEY');
  if (isKey && c.is('(')) c.names();
  const refers = c.take('REFERENCES') && c.path() && c.names();
  if (!isKey && !refers) return false;
  c.expect('NOT', 'ENFORCED');
  return true;
}

function parseColumn(c: Cursor): ColumnDeclaration {
  const afterField = (): void => {
    c.refuseAny('COLLATE');
    if (c.is('NOT', 'NULL')) refuse('NOT NULL inside a STRUCT or ARRAY', c.line);
    parseOptions(c);
  };
  const column: ColumnDeclaration = { name: c.name(), type: parseType(c, afterField) };
  for (;;) {
    c.refuseAny('COLLATE', 'GENERATED');
    if (c.take('NOT', 'NULL')) column.required = true;
    else if (c.take('DEFAULT')) column.default = c.withText(() => parseExpr(c))[1];
    else if (c.is('OPTIONS')) Object.assign(column, parseOptions(c));
    else if (!takeKey(c)) return column;
  }
}

function parseLayout(c: Cursor): Pick<Command & { kind: 'create table' }, 'partitionBy' | 'clusterBy' | 'options'> {
  c.refuseAny('DEFAULT COLLATE', 'FOR SYSTEM_TIME');
  const partitionBy = c.take('PARTITION', 'BY') ? parseExpr(c) : undefined;
  const clusterBy = c.take('CLUSTER', 'BY') ? c.list(() => c.name()) : undefined;
  c.refuseAny('WITH CONNECTION');
  return { partitionBy, clusterBy, options: parseOptions(c) };
}

function parseTable(c: Cursor, creation: Creation): Command {
  const copying = c.takeAny('LIKE', 'COPY', 'CLONE');
  const source = copying && { path: c.path(), withRows: copying !== 'LIKE' };
  const columns = c.is('(') ? c.group(() => (c.is(')') || takeKey(c) ? [] : [parseColumn(c)])).flat() : undefined;
  const layout = parseLayout(c);
  return { kind: 'create table', ...creation, source, columns, ...layout, query: c.take('AS') ? c.query() : undefined };
}

function parseView(c: Cursor, creation: Creation): Command {
  const columns = c.is('(') ? c.group(() => [c.name(), parseOptions(c)] as const).map(([name]) => name) : undefined;
  const { options } = parseLayout(c);
  c.expect('AS');
  return { kind: 'create view', ...creation, columns, options, query: c.query() };
}

function parseParameter(c: Cursor): Parameter {
  const mode = ((c.is('IN') || c.peek(2).kind === 'word') && c.takeAny('IN', 'OUT', 'INOUT')) || 'IN';
  const name = c.name();
  if (c.take('ANY', 'TYPE')) return { name, mode };
  if (c.take('ANY', 'TABLE')) return { name, mode, table: 'ANY' };
  return c.take('TABLE') ? { name, mode, table: parseFields(c) } : { name, mode, type: parseType(c) };
}

function parseFunction(c: Cursor, creation: Creation): Command {
  const parameters = c.group(() => parseParameter(c));
  const returns = c.take('RETURNS') ? parseType(c) : undefined;
  c.takeAny('DETERMINISTIC', 'NOT DETERMINISTIC');
  c.refuseAny('REMOTE', 'WITH CONNECTION');
  const isForeign = c.take('LANGUAGE') && c.name().toUpperCase() !== 'SQL';
  c.refuseAny('WITH CONNECTION');
  parseOptions(c);
  c.expect('AS');
  if (isForeign) parseText(c);
  const { line } = c;
  const body = isForeign
    ? 'foreign'
    : c.parenthesized(() =>
        c.is('SELECT')
          ? fail('The body of a function is an expression: put a query in parentheses', line)
          : parseExpr(c),
      );
  parseOptions(c);
  return { kind: 'create function', ...creation, parameters, returns, body };
}

function parseTableFunction(c: Cursor, creation: Creation): Command {
  const parameters = c.group(() => parseParameter(c));
  const returns = c.take('RETURNS', 'TABLE') ? parseFields(c) : undefined;
  parseOptions(c);
  c.expect('AS');
  return { kind: 'create table function', ...creation, parameters, returns, query: c.query() };
}

function parsePolicy(c: Cursor, ifExists: Creation['ifExists']): Command {
  const name = c.name();
  c.expect('ON');
  const path = c.path();
  if (c.take('GRANT', 'TO')) c.group(() => parseText(c));
  c.expect('FILTER', 'USING');
  return { kind: 'create policy', path, temporary: false, ifExists, name, filter: c.parenthesized(() => parseExpr(c)) };
}

export function parseCreate(c: Cursor, parseStatement: () => Statement): Command {
  const replaces = c.take('OR', 'REPLACE');
  const temporary = !!c.takeAny('TEMP', 'TEMPORARY');
  const what = c.takeAny('ROW ACCESS POLICY') ?? parseObjectKind(c, 'CREATE');
  const keeps = c.take('IF', 'NOT', 'EXISTS');
  if (replaces && keeps) fail('CREATE cannot have both OR REPLACE and IF NOT EXISTS', c.line);
  if (temporary && what !== 'TABLE' && what !== 'FUNCTION') fail(`CREATE TEMP ${what} is not supported`, c.line);
  const ifExists = replaces ? 'replace' : keeps ? 'keep' : 'fail';
  if (what === 'ROW ACCESS POLICY') return parsePolicy(c, ifExists);
  const creation: Creation = { path: c.path(), temporary, ifExists };
  if (what === 'TABLE') return parseTable(c, creation);
  if (what === 'VIEW') return parseView(c, creation);
  if (what === 'FUNCTION') return parseFunction(c, creation);
  if (what === 'TABLE FUNCTION') return parseTableFunction(c, creation);
  if (what === 'SCHEMA') return parseLayout(c) && { kind: 'create schema', ...creation };
  const parameters = c.group(() => parseParameter(c));
  parseOptions(c);
  c.refuseAny('WITH CONNECTION', 'EXTERNAL SECURITY', 'LANGUAGE');
  if (!c.is('BEGIN')) c.unexpected('keyword BEGIN');
  return { kind: 'create procedure', ...creation, parameters, body: parseStatement() };
}

export function parseDrop(c: Cursor): Command {
  if (c.take('ALL', 'ROW', 'ACCESS', 'POLICIES', 'ON')) return { kind: 'drop policy', path: c.path(), lenient: true };
  const what = c.takeAny('ROW ACCESS POLICY') ?? parseObjectKind(c, 'DROP');
  const lenient = c.take('IF', 'EXISTS');
  if (what !== 'ROW ACCESS POLICY') {
    const path = c.path();
    return { kind: 'drop', what, path, lenient, cascade: c.takeAny('CASCADE', 'RESTRICT') === 'CASCADE' };
  }
  const name = c.name();
  c.expect('ON');
  return { kind: 'drop policy', path: c.path(), name, lenient };
}

function parseColumnAlteration(c: Cursor, verb: 'DROP COLUMN' | 'RENAME COLUMN' | 'ALTER COLUMN'): Alteration {
  const subject = { lenient: c.take('IF', 'EXISTS'), column: c.name() };
  if (verb === 'DROP COLUMN') return { kind: 'drop', ...subject };
  if (verb === 'RENAME COLUMN') return c.expectAny('TO') && { kind: 'rename', ...subject, to: c.name() };
  if (c.take('DROP', 'NOT', 'NULL')) return { kind: 'nullable', ...subject };
  if (c.take('DROP', 'DEFAULT')) return { kind: 'default', ...subject, default: undefined };
  c.expect('SET');
  if (c.take('DEFAULT')) return { kind: 'default', ...subject, default: c.withText(() => parseExpr(c))[1] };
  if (c.take('DATA', 'TYPE')) return { kind: 'retype', ...subject, type: parseType(c) };
  if (!c.is('OPTIONS')) c.unexpected('OPTIONS, DEFAULT or DATA TYPE');
  return { kind: 'column options', ...subject, options: parseOptions(c) };
}

function parseAlteration(c: Cursor): Alteration {
  c.refuseAny('SET DEFAULT COLLATE', 'ADD REPLICA', 'DROP REPLICA');
  if (c.is('SET', 'OPTIONS')) return c.next() && { kind: 'options', options: parseOptions(c) };
  if (c.take('ADD', 'COLUMN')) return { kind: 'add', lenient: c.take('IF', 'NOT', 'EXISTS'), column: parseColumn(c) };
  if (c.take('RENAME', 'TO')) return { kind: 'rename table', to: c.path().at(-1)! };
  const verb = c.takeAny('DROP COLUMN', 'RENAME COLUMN', 'ALTER COLUMN');
  if (verb) return parseColumnAlteration(c, verb);
  const dropped = c.takeAny('DROP PRIMARY KEY', 'DROP CONSTRAINT');
  if (dropped) c.take('IF', 'EXISTS');
  if (dropped === 'DROP CONSTRAINT') c.name();
  if (!dropped && !(c.take('ADD') && takeKey(c))) c.unexpected();
  return { kind: 'constraint' };
}

export function parseAlter(c: Cursor): Command {
  const what = parseObjectKind(c, 'ALTER');
  const lenient = c.take('IF', 'EXISTS');
  return { kind: 'alter', what, lenient, path: c.path(), alterations: c.list(() => parseAlteration(c)) };
}
