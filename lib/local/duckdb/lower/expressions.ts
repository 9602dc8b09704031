import { fail, refuse } from '../../../sql/error.ts';
import type * as Syntax from '../../../sql/syntax/ast.ts';
import { arrayOf, structOf, type Field, type ScalarKind, type Type } from '../../../sql/types.ts';
import type { Aliased, Call, Candidates, Expr, FrameBound, Ordering, Query, Window } from '../tree.ts';

/** Turns the syntax tree into the binder's narrower one, and refuses by name what that cannot hold. */
export interface Lowering {
  source: string;
  lineOf(node: Syntax.Span): number;
  query(query: Syntax.Query): Query;
}

/** `x = NULL` and its like can only give NULL, and BigQuery takes them for mistakes. */
const TAKES_NULL = /^(?:AND|OR|BETWEEN|EXTRACT|IS .*)$/;

export const operator = (name: string, line: number, ...args: Expr[]): Expr => ({ kind: 'call', name, args, line });
export const lowerPath = ({ parts }: Syntax.Path): string[] => parts.join('.').split('.');
export const lowerNames = (names: Syntax.Name[]): string[] => names.map(({ name }) => name);

export function lowerFields(fields: Syntax.FieldDeclaration[], l: Lowering): Field[] {
  return fields.map((field) => {
    if (field.required) refuse('NOT NULL inside a STRUCT or ARRAY', l.lineOf(field));
    return { name: field.name?.name, type: lowerType(field.type, l) };
  });
}

export function lowerType(type: Syntax.TypeName, l: Lowering): Type {
  if (type.collate) refuse('COLLATE', l.lineOf(type));
  if (type.kind === 'struct') return structOf(lowerFields(type.fields, l));
  if (type.kind !== 'scalar') {
    return type.kind === 'array' ? arrayOf(lowerType(type.element, l)) : refuse('The type RANGE', l.lineOf(type));
  }
  if (type.name === 'GEOGRAPHY') refuse('The type GEOGRAPHY', l.lineOf(type));
  const kind = type.name as ScalarKind;
  return type.limits ? { kind, limits: type.limits } : { kind };
}

export const lowerAliased = (items: Syntax.Aliased[], l: Lowering): Aliased[] =>
  items.map(({ value, alias }) => ({ value: lowerExpr(value, l), alias: alias?.name }));

export function lowerOrderBy(orderBy: Syntax.Ordering[], l: Lowering): Ordering[] {
  return orderBy.map(({ value, collate, descending, nulls }) =>
    collate ? refuse('COLLATE', l.lineOf(collate)) : { value: lowerExpr(value, l), descending, nulls },
  );
}

export function lowerWindow({ base, partitionBy, orderBy, frame }: Syntax.Window, l: Lowering): Window {
  const bound = ({ side, offset }: Syntax.FrameBound): FrameBound => ({ side, offset: offset && lowerExpr(offset, l) });
  return {
    base: base?.name,
    partitionBy: partitionBy.map((key) => lowerExpr(key, l)),
    orderBy: lowerOrderBy(orderBy, l),
    frame: frame && { unit: frame.unit, start: bound(frame.from), end: bound(frame.to) },
  };
}

export function lowerCall(call: Syntax.Call, l: Lowering): Call {
  const { name, safe, distinct, nulls, having } = call;
  const line = l.lineOf(call);
  if (call.args[0] && call.args[0].start < call.path.start) refuse('A chained function call', line);
  if (call.args.some(({ kind }) => kind === 'model' || kind === 'connection') || call.clamped) refuse(name, line);
  if (call.args.some(({ kind }) => kind === 'lambda')) refuse(`${name} with a lambda`, line);
  if (call.where ?? call.groupBy) refuse(`${call.where ? 'WHERE' : 'GROUP'} inside an aggregate`, line);
  return {
    kind: 'call',
    line,
    name,
    args: call.args.map((arg) => lowerExpr(arg, l)),
    named: call.named?.map((arg) => ({ alias: arg.name, value: lowerExpr(arg.value, l) })),
    safe,
    distinct,
    nulls,
    having: having && { extreme: having.extreme, value: lowerExpr(having.value, l) },
    orderBy: call.orderBy && lowerOrderBy(call.orderBy, l),
    limit: call.limit && lowerExpr(call.limit, l),
    over: call.over && lowerWindow(call.over, l),
  };
}

function lowerCandidates(among: Syntax.Candidates, l: Lowering): Candidates {
  if ('list' in among) return { list: among.list.map((item) => lowerExpr(item, l)) };
  return 'array' in among ? { array: lowerExpr(among.array, l) } : { query: l.query(among.query) };
}

export function lowerExpr(expr: Syntax.Expr, l: Lowering): Expr {
  const line = l.lineOf(expr);
  const lower = (child: Syntax.Expr): Expr => lowerExpr(child, l);
  const optional = (child: Syntax.Expr | undefined): Expr | undefined => child && lowerExpr(child, l);
  switch (expr.kind) {
    case 'call':
      return lowerCall(expr, l);
    case 'operator':
      if (!TAKES_NULL.test(expr.name) && expr.args.some(({ kind }) => kind === 'null')) {
        fail(`Operands of ${expr.name.replace('unary ', '')} cannot be literal NULL`, line);
      }
      return { kind: 'call', name: expr.name, args: expr.args.map(lower), line };
    case 'literal': {
      const value = expr.type === 'BYTES' ? Buffer.from(expr.value) : expr.value;
      const digits = expr.type === 'FLOAT64' ? expr.digits : undefined;
      return { kind: 'literal', type: { kind: expr.type }, value, digits, line };
    }
    case 'null':
    case 'default':
    case 'star':
      return { kind: expr.kind, line };
    case 'name':
    case 'parameter':
    case 'system':
      return { kind: expr.kind, name: expr.name, line };
    case 'table':
      return { kind: 'table', path: lowerPath(expr.path), line };
    case 'field':
      return { kind: 'field', of: lower(expr.of), name: expr.name, line };
    case 'index':
      return { kind: 'index', of: lower(expr.of), index: lower(expr.index), base: expr.base, safe: expr.safe, line };
    case 'cast': {
      const [format, zone] = [optional(expr.format), optional(expr.zone)];
      return {
        kind: 'cast',
        value: lower(expr.value),
        type: lowerType(expr.type, l),
        safe: expr.safe,
        format,
        zone,
        line,
      };
    }
    case 'typed':
      return { kind: 'typed', type: lowerType(expr.type, l), text: expr.text, line };
    case 'interval':
      return { kind: 'interval', amount: lower(expr.amount), part: expr.part, to: expr.to, line };
    case 'case': {
      const arms = expr.arms.map(({ when, result }) => ({ when: lower(when), result: lower(result) }));
      return { kind: 'case', subject: optional(expr.subject), arms, otherwise: optional(expr.otherwise), line };
    }
    case 'in':
      return { kind: 'in', value: lower(expr.value), among: lowerCandidates(expr.among, l), line };
    case 'like': {
      const { all, negated } = expr;
      return { kind: 'like', value: lower(expr.value), among: lowerCandidates(expr.among, l), all, negated, line };
    }
    case 'array':
      return { kind: 'array', element: expr.element && lowerType(expr.element, l), items: expr.items.map(lower), line };
    case 'struct': {
      const type = expr.type && lowerType(expr.type, l);
      return { kind: 'struct', type, fields: lowerAliased(expr.fields, l), bare: expr.bare, line };
    }
    case 'subquery':
      return { kind: 'subquery', as: expr.as, query: l.query(expr.query), line };
    case 'with':
      return { kind: 'with', variables: lowerAliased(expr.variables, l), result: lower(expr.result), line };
    default:
      return refuse(`A ${expr.kind} as an argument`, line);
  }
}

/** The dotted name that an expression spells, if it is one. */
export function pathOf(expr: Expr): string[] | undefined {
  if (expr.kind === 'name') return [expr.name];
  const head = expr.kind === 'field' && pathOf(expr.of);
  return head ? [...head, expr.name] : undefined;
}

/** The name that a column or field takes from its expression. */
export const impliedName = (expr: Expr): string | undefined =>
  expr.kind === 'name' || expr.kind === 'field' ? expr.name : undefined;
