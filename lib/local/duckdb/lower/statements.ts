import { atLine, fail, refuse } from '../../../sql/error.ts';
import type * as Syntax from '../../../sql/syntax/ast.ts';
import { TOO_DEEP } from '../../../sql/syntax/cursor.ts';
import * as parser from '../../../sql/syntax/parse.ts';
import { lineOf, lineStarts } from '../../../sql/syntax/position.ts';
import type { Type } from '../../../sql/types.ts';
import type * as Tree from '../tree.ts';
import {
  lowerAliased,
  lowerExpr,
  lowerFields,
  type Lowering,
  lowerNames,
  lowerPath,
  lowerType,
  operator,
} from './expressions.ts';
import { lowerFrom, lowerQuery } from './queries.ts';

/** Options that change answers. The rest describe a table or its billing. */
const REFUSED_OPTIONS = new Set(['rounding_mode', 'default_rounding_mode', 'is_case_insensitive', 'default_collation']);
const SETTABLE = new Set(['dataset_id', 'dataset_project_id', 'query_label']);

const textOf = (node: Syntax.Span, l: Lowering): string => l.source.slice(node.start, node.end);
const lowerTarget = ({ path, alias }: Syntax.Target): Tree.Target => ({ path: lowerPath(path), alias: alias?.name });
const lowerRow = ({ values }: Syntax.Row, l: Lowering): Tree.Expr[] => values.map((value) => lowerExpr(value, l));
const lowerSet = (set: Syntax.Assignment[], l: Lowering): Tree.Assignment[] =>
  set.map(({ target, value }) => ({ target: lowerExpr(target, l), value: lowerExpr(value, l) }));

function lowerOptions(list: Syntax.Option[], l: Lowering): Tree.Options {
  const options: Tree.Options = {};
  for (const { name, value } of list) {
    if (REFUSED_OPTIONS.has(name)) refuse(`The option ${name}`, l.lineOf(value));
    if (name === 'description') options.description = value.kind === 'literal' ? String(value.value) : undefined;
  }
  return options;
}

/** A DEFAULT is kept as text, and parentheses around it are no part of its span. */
function lowerColumn(column: Syntax.ColumnDeclaration, l: Lowering): Tree.ColumnDeclaration {
  if (column.generated) refuse('GENERATED', l.lineOf(column));
  return {
    name: column.name.name,
    type: lowerType(column.type, l),
    ...(column.required && { required: true }),
    ...(column.default && { default: textOf(column.default, l) }),
    ...lowerOptions(column.options ?? [], l),
  };
}

function lowerAlteration(change: Syntax.Alteration, l: Lowering): Tree.Alteration {
  if (change.kind === 'options') return { kind: 'options', options: lowerOptions(change.options, l) };
  if (change.kind === 'add') return { kind: 'add', column: lowerColumn(change.column, l), lenient: change.lenient };
  if (change.kind === 'rename table') return { kind: 'rename table', to: change.to.parts.at(-1)! };
  if (change.kind === 'constraint') return { kind: 'constraint' };
  if (!('column' in change)) refuse(change.kind === 'collate' ? 'SET DEFAULT COLLATE' : 'A replica', l.lineOf(change));
  const subject = { column: change.column.name, lenient: change.lenient };
  switch (change.kind) {
    case 'column options':
      return { kind: change.kind, ...subject, options: lowerOptions(change.options, l) };
    case 'rename':
      return { kind: change.kind, ...subject, to: change.to.name };
    case 'retype':
      return { kind: change.kind, ...subject, type: lowerType(change.type, l) };
    case 'default':
      return { kind: change.kind, ...subject, default: change.default && textOf(change.default, l) };
    default:
      return { kind: change.kind, ...subject };
  }
}

function lowerParameters(parameters: Syntax.Parameter[], l: Lowering): Tree.Parameter[] {
  return parameters.map(({ name, mode, type, table }) => ({
    name: name.name,
    mode,
    type: type && lowerType(type, l),
    table: Array.isArray(table) ? lowerFields(table, l) : table,
  }));
}

function lowerMergeClause({ when, condition, action }: Syntax.MergeClause, l: Lowering): Tree.MergeClause {
  const head = { when, condition: condition && lowerExpr(condition, l) };
  if (action.kind === 'delete') return { ...head, action };
  if (action.kind === 'update') return { ...head, action: { kind: 'update', set: lowerSet(action.set, l) } };
  const columns = action.columns && lowerNames(action.columns);
  return { ...head, action: { kind: 'insert', columns, values: action.row && lowerRow(action.row, l) } };
}

function lowerKind(what: Syntax.ObjectKind, verb: string): Tree.ObjectKind {
  if (what === 'EXTERNAL TABLE' || what === 'SNAPSHOT TABLE' || what === 'MODEL') refuse(`${verb} ${what}`);
  return what === 'MATERIALIZED VIEW' ? 'VIEW' : what;
}

function lowerCreate(s: Syntax.Statement & Syntax.Creation, l: Lowering): Tree.Command {
  const creation = { path: lowerPath(s.path), temporary: s.temporary, ifExists: s.ifExists };
  const options = lowerOptions(s.options, l);
  if ('collate' in s && s.collate) refuse('DEFAULT COLLATE');
  switch (s.kind) {
    case 'create table':
      lowerKind(s.what, 'CREATE');
      if (s.source?.asOf ?? s.connection) refuse(s.connection ? 'WITH CONNECTION' : 'FOR SYSTEM_TIME');
      return {
        kind: s.kind,
        ...creation,
        columns: s.columns?.map((column) => lowerColumn(column, l)),
        source: s.source && { path: lowerPath(s.source.path), withRows: s.source.how !== 'LIKE' },
        partitionBy: s.partitionBy && lowerExpr(s.partitionBy, l),
        clusterBy: s.clusterBy && lowerNames(s.clusterBy),
        options,
        query: s.query && l.query(s.query),
      };
    case 'create view': {
      const columns = s.columns?.map(({ name }) => name.name);
      return { kind: s.kind, ...creation, columns, options, query: l.query(s.query ?? refuse('A replica')) };
    }
    case 'create function': {
      if (s.aggregate || s.language === 'REMOTE') refuse(s.aggregate ? 'CREATE AGGREGATE FUNCTION' : 'REMOTE');
      const signature = { parameters: lowerParameters(s.parameters, l), returns: s.returns && lowerType(s.returns, l) };
      return { kind: s.kind, ...creation, ...signature, body: s.body ? lowerExpr(s.body, l) : 'foreign' };
    }
    case 'create table function': {
      const signature = {
        parameters: lowerParameters(s.parameters, l),
        returns: s.returns && lowerFields(s.returns, l),
      };
      return { kind: s.kind, ...creation, ...signature, query: l.query(s.query) };
    }
    case 'create procedure': {
      const body = lowerStatement(s.body ?? refuse('A procedure with LANGUAGE'), l);
      return { kind: s.kind, ...creation, parameters: lowerParameters(s.parameters, l), body };
    }
    case 'create schema':
      return s.external ? refuse('CREATE EXTERNAL SCHEMA') : { kind: s.kind, ...creation };
    case 'create policy':
      return { kind: s.kind, ...creation, name: s.name.name, filter: lowerExpr(s.filter, l) };
    default:
      return refuse('CREATE MODEL');
  }
}

function lowerByKind(s: Syntax.Statement, l: Lowering): Tree.Command | Tree.Control {
  const optional = (expr: Syntax.Expr | undefined): Tree.Expr | undefined => expr && lowerExpr(expr, l);
  const all = (body: Syntax.Statement[]): Tree.Statement[] => body.map((one) => lowerStatement(one, l));
  switch (s.kind) {
    case 'query':
      return { kind: s.kind, query: l.query(s.query) };
    case 'insert': {
      const input = Array.isArray(s.input) ? s.input.map((row) => lowerRow(row, l)) : l.query(s.input);
      return { kind: s.kind, target: lowerTarget(s.target), columns: s.columns && lowerNames(s.columns), input };
    }
    case 'update': {
      const [set, from] = [lowerSet(s.set, l), s.from && lowerFrom(s.from, l)];
      return { kind: s.kind, target: lowerTarget(s.target), set, from, where: lowerExpr(s.where, l) };
    }
    case 'delete':
      return { kind: s.kind, target: lowerTarget(s.target), where: lowerExpr(s.where, l) };
    case 'truncate':
      return s.where ? refuse('TRUNCATE with WHERE') : { kind: s.kind, target: lowerTarget(s.target) };
    case 'merge': {
      const [source, on] = [lowerFrom(s.source, l), lowerExpr(s.on, l)];
      const clauses = s.clauses.map((clause) => lowerMergeClause(clause, l));
      return { kind: s.kind, target: lowerTarget(s.target), source, on, clauses };
    }
    case 'drop policy':
      return { kind: s.kind, path: lowerPath(s.path), name: s.name?.name, lenient: s.lenient };
    case 'drop':
      return {
        kind: s.kind,
        what: lowerKind(s.what, 'DROP'),
        path: lowerPath(s.path),
        lenient: s.lenient,
        cascade: s.cascade,
      };
    case 'alter': {
      const alterations = s.alterations.map((change) => lowerAlteration(change, l));
      return {
        kind: s.kind,
        what: lowerKind(s.what, 'ALTER'),
        path: lowerPath(s.path),
        lenient: s.lenient,
        alterations,
      };
    }
    case 'index':
    case 'administer':
    case 'opaque':
      return refuse(s.verb);
    case 'grant':
      return refuse(s.revoke ? 'REVOKE' : 'GRANT');
    case 'export':
      return refuse(`EXPORT ${s.what}`);
    case 'export data':
    case 'load data':
      return refuse(s.kind.toUpperCase());
    case 'declare':
      return {
        kind: s.kind,
        names: lowerNames(s.names),
        type: s.type && lowerType(s.type, l),
        value: optional(s.value),
      };
    case 'set':
      return { kind: 'set', names: lowerNames(s.names), value: lowerExpr(s.value, l) };
    case 'set system':
      if (!SETTABLE.has(s.name)) refuse(`SET @@${s.name}`);
      return { kind: 'set', names: [`@@${s.name}`], value: lowerExpr(s.value, l) };
    case 'block':
      return { kind: s.kind, label: s.label, body: all(s.body), handler: s.handler && all(s.handler) };
    case 'if': {
      const subject = optional(s.subject);
      const arms = s.arms.map(({ when, body }) => {
        const value = lowerExpr(when, l);
        return { when: subject ? operator('=', value.line, subject, value) : value, body: all(body) };
      });
      return { kind: s.kind, arms, otherwise: all(s.otherwise) };
    }
    case 'loop':
      return { kind: s.kind, label: s.label, while: optional(s.while), until: optional(s.until), body: all(s.body) };
    case 'for':
      return { kind: s.kind, label: s.label, name: s.name.name, query: l.query(s.query), body: all(s.body) };
    case 'break':
    case 'continue':
      return { kind: s.kind, label: s.label };
    case 'return':
    case 'begin':
    case 'commit':
    case 'rollback':
      return { kind: s.kind };
    case 'raise':
      return { kind: s.kind, message: optional(s.message) };
    case 'assert':
      return { kind: s.kind, condition: lowerExpr(s.condition, l), description: s.description };
    case 'call':
      if (s.named) refuse('A named argument of a procedure');
      return { kind: s.kind, path: lowerPath(s.path), args: s.args.map((arg) => lowerExpr(arg, l)) };
    case 'execute':
      return { kind: s.kind, sql: lowerExpr(s.sql, l), into: lowerNames(s.into), using: lowerAliased(s.using, l) };
    default:
      return lowerCreate(s, l);
  }
}

function lowerStatement(statement: Syntax.Statement, l: Lowering): Tree.Statement {
  const line = l.lineOf(statement);
  return { ...atLine(line, () => lowerByKind(statement, l)), line, text: textOf(statement, l) };
}

function loweringOf(source: string, error: Syntax.SyntaxProblem | undefined): Lowering {
  const starts = lineStarts(source);
  const l: Lowering = { source, lineOf: ({ start }) => lineOf(starts, start), query: (query) => lowerQuery(query, l) };
  if (error?.message === TOO_DEEP) refuse('Such deep nesting', l.lineOf(error));
  return error ? fail(error.message, l.lineOf(error)) : l;
}

export function parseScript(source: string): Tree.Statement[] {
  const { statements, errors } = parser.parseScript(source);
  const l = loweringOf(source, errors[0]);
  return statements.map((statement) => lowerStatement(statement, l));
}

export function parseExprText(source: string): Tree.Expr {
  const { value, error } = parser.parseExpression(source);
  const l = loweringOf(source, error);
  return lowerExpr(value!, l);
}

export function parseTypeText(source: string): Type {
  const { value, error } = parser.parseTypeName(source);
  const l = loweringOf(source, error);
  return lowerType(value!, l);
}
